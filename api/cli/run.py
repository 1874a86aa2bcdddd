"""`kenyon run`."""

from pathlib import Path
from typing import Annotated

import typer

from kenyon.cli import options


def run(
    env: Annotated[str, typer.Argument(metavar="ENV", help="Such as kenyon/SplitDigits-v0.")],
    agent: options.AgentName,
    seeds: Annotated[str, typer.Option(metavar="N", help="A count, or a list such as 3,4,7.")] = "5",
    settings: options.Set = None,
    env_settings: options.EnvSet = None,
    data: options.Data = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the entry goes.")] = Path("results"),
    as_json: options.Json = False,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    device: options.Device = "cpu",
    threads: options.Threads = 1,
    fresh: options.Fresh = False,
    reuse: options.Reuse = False,
    weights: options.Weights = True,
    tensorboard: options.TensorBoard = None,
    traceback: options.Traceback = False,
) -> None:
    """Evaluate one agent on one environment, and save the entry."""
    from kenyon.evaluation.running.options import Options
    from kenyon.evaluation.running.plan import Request
    from kenyon.evaluation.running.runner import Runner
    from kenyon.evaluation.running.tensorboard import TensorBoardLog
    from kenyon.leaderboard.ranking import rank
    from kenyon.leaderboard.reports.terminal import print_tables

    agent_params, env_params = options.assignments(settings), options.assignments(env_settings, data)
    request = Request(env, agent, options.parsed_seeds(seeds), agent_params, env_params)
    with options.training(out):
        how = Options(out, jobs, scheduler, device, threads, fresh, reuse, weights)
        runner = Runner(
            how, progress=True, on_experience=TensorBoardLog(tensorboard) if tensorboard else None
        )
        [result] = runner.run([runner.plan(request)])
    options.exit_if_failed([result] if result.failures else [], traceback)
    entry = result.entry_or_raise()
    if as_json:
        typer.echo(entry.model_dump_json())
    else:
        print_tables(rank([entry]))
    if result.path:
        runner.display.note(f"Entry: {result.path}")
