"""`kenyon verify`."""

from pathlib import Path
from typing import Annotated

import typer

from kenyon.cli import options

_DIFFERENCES_SHOWN = 10


def verify(
    path: Annotated[Path, typer.Argument(metavar="ENTRY", help="An entry's JSON file.")],
    data: options.Data = None,
    agent: Annotated[
        str | None, typer.Option(metavar="file.py:Class", help="The code, if the agent is not registered.")
    ] = None,
    settings: options.Set = None,
    env_settings: options.EnvSet = None,
    seeds: Annotated[int | None, typer.Option(metavar="N", help="Run only the first N seeds.")] = None,
    tolerance: Annotated[
        float,
        typer.Option(min=0, max=1, metavar="X", help="Allow this much, for another machine's rounding."),
    ] = 0.0,
    jobs: options.Jobs = 1,
    device: options.Device = "cpu",
    threads: options.Threads = 1,
    traceback: options.Traceback = False,
) -> None:
    """Run an entry again; exit with 1 if a figure differs."""
    from kenyon.evaluation.running.options import Options
    from kenyon.evaluation.running.runner import Runner
    from kenyon.evaluation.verify import differences, first_seeds, notes, plan_again
    from kenyon.leaderboard.store import read_entry
    from kenyon.leaderboard.text import printable, shortened

    stated = read_entry(path)
    agent_params, env_params = options.assignments(settings), options.assignments(env_settings, data)
    with options.training(None):
        runner = Runner(Options(jobs=jobs, device=device, threads=threads), progress=True)
        plan = plan_again(stated, runner, agent=agent, agent_params=agent_params, env_params=env_params)
        [result] = runner.run([plan if seeds is None else first_seeds(plan, seeds)])
    options.exit_if_failed([result] if result.failures else [], traceback)

    again = result.entry_or_raise()
    found = differences(stated, again, tolerance)
    for line in [*(f"Note: {note}" for note in notes(stated, again)), *found[:_DIFFERENCES_SHOWN]]:
        typer.echo(printable(shortened(line, 300)))
    if found:
        if not tolerance:
            typer.echo("Another processor or library can round differently, and training magnifies that.")
            typer.echo("If the entry comes from another machine, judge it with --tolerance.")
        typer.secho(f"Not verified: {len(found)} figure(s) differ.", fg="red")
        raise typer.Exit(1)
    extent = f"{len(again.seeds)} of {len(stated.seeds)} seeds" + f", within {tolerance}" * bool(tolerance)
    typer.secho(f"Verified: every figure but the time repeats on {extent}.", fg="green")
