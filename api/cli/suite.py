"""`kenyon suite`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from kenyon.analysis.suites import named_suites, overall_table, report_of
from kenyon.cli import options
from kenyon.data.errors import UserError, unknown_name


def suite(
    name: Annotated[str, typer.Argument(metavar="NAME|FILE.toml", help="See `kenyon list` for the names.")],
    data: options.Data = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default results/NAME.")] = None,
    seeds: Annotated[str | None, typer.Option(metavar="N", help="In place of the suite's own.")] = None,
    settings: options.Set = None,
    env_settings: options.EnvSet = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="AGENT", help="Run only this agent. Repeatable.")
    ] = None,
    agent: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE.py:Class", help="Run your agent, among the published ones. Repeatable."),
    ] = None,
    report: Annotated[bool, typer.Option(help="Write tables and figures into DIR/report.")] = True,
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
    """Make many entries, then their tables and figures."""
    from kenyon.evaluation.running.options import Options
    from kenyon.evaluation.running.runner import Runner
    from kenyon.evaluation.running.tensorboard import TensorBoardLog
    from kenyon.evaluation.suite import Overrides, suite_items
    from kenyon.evaluation.sweep import run_suite
    from kenyon.leaderboard.ranking import rank
    from kenyon.leaderboard.reports.terminal import print_grid, print_tables
    from kenyon.leaderboard.store import PUBLISHED, read_entries

    path = _file_of(name)
    out = out or Path("results", path.stem)
    overrides = Overrides(
        options.parsed_seeds(seeds) if seeds else None,
        options.assignments(settings),
        options.assignments(env_settings, data),
        only or (),
        agent or (),
    )
    with options.training(out):
        items = suite_items(path, overrides)
        how = Options(out, jobs, scheduler, device, threads, fresh, reuse, weights)
        runner = Runner(
            how, progress=True, on_experience=TensorBoardLog(tensorboard) if tensorboard else None
        )
        outcome = run_suite(items, runner)

    tables = rank(outcome.entries, read_entries(PUBLISHED)[0] if agent else ())
    overall = overall_table(name, tables) if tables else None
    if agent and tables and not only and not any(row.published for table in tables for row in table.rows):
        runner.display.note("No published entry shares these tables. --only AGENT runs a rival beside yours.")
    if report and outcome.entries:
        import pandas as pd

        from kenyon.leaderboard.reports.export import save_board
        from kenyon.leaderboard.reports.tables import save_table

        if outcome.tuning:
            save_table(pd.DataFrame(outcome.tuning), out / "report" / "tuning")
        # A named suite's own report needs all of its entries.
        if name in named_suites() and not (outcome.failed or outcome.without_data or only or agent):
            report_of(name)(outcome.entries, out / "report")
        else:
            save_board(tables, out / "report")
            if overall is not None:
                save_table(overall, out / "report" / "overall")
        runner.display.note(f"Tables and figures: {out / 'report'}")
    if as_json:
        typer.echo(json.dumps([entry.model_dump(mode="json") for entry in outcome.entries]))
    elif tables:
        print_tables(tables)
        if overall is not None:
            typer.secho("\nOverall: the mean of the ranking metrics", bold=True)
            print_grid(list(overall.columns), overall.to_numpy().tolist(), left=range(overall.shape[1]))
    for env, reason in outcome.without_data.items():
        typer.echo(f"Error: {env} was left out. {reason}", err=True)
    options.exit_if_failed(outcome.failed, traceback)
    if outcome.without_data:
        raise typer.Exit(2)


def _file_of(name: str) -> Path:
    if name in named_suites():
        return named_suites()[name]
    if Path(name).is_file():
        return Path(name)
    if name.lower().endswith(".toml"):
        raise UserError(f"There is no file {name}.")
    raise unknown_name("suite", name, named_suites())
