"""`kenyon suite`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from kenyon.analysis.suites import named_suites, report_of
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
    report: Annotated[bool, typer.Option(help="Write tables and figures into DIR/report.")] = True,
    as_json: options.Json = False,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    device: options.Device = "cpu",
    threads: options.Threads = 1,
    fresh: options.Fresh = False,
    reuse: options.Reuse = False,
    weights: options.Weights = True,
    traceback: options.Traceback = False,
) -> None:
    """Make many entries, then their tables and figures."""
    from kenyon.evaluation.running.options import Options
    from kenyon.evaluation.running.runner import Runner
    from kenyon.evaluation.suite import Overrides, suite_items
    from kenyon.evaluation.sweep import run_suite
    from kenyon.leaderboard.ranking import rank
    from kenyon.leaderboard.reports.terminal import print_tables

    path = _file_of(name)
    out = out or Path("results", path.stem)
    overrides = Overrides(
        options.parsed_seeds(seeds) if seeds else None,
        options.assignments(settings),
        options.assignments(env_settings, data),
        only or (),
    )
    with options.training(out):
        items = suite_items(path, overrides)
        runner = Runner(Options(out, jobs, scheduler, device, threads, fresh, reuse, weights), progress=True)
        outcome = run_suite(items, runner)

    tables = rank(outcome.entries)
    if report and outcome.entries:
        import pandas as pd

        from kenyon.leaderboard.reports.export import save_board
        from kenyon.leaderboard.reports.tables import save_table

        if outcome.tuning:
            save_table(pd.DataFrame(outcome.tuning), out / "report" / "tuning")
        # A named suite's own report needs all of its entries.
        if name in named_suites() and not outcome.failed and not only:
            report_of(name)(outcome.entries, out / "report")
        else:
            save_board(tables, out / "report")
        runner.display.note(f"Tables and figures: {out / 'report'}")
    if as_json:
        typer.echo(json.dumps([entry.model_dump(mode="json") for entry in outcome.entries]))
    elif tables:
        print_tables(tables)
    options.exit_if_failed(outcome.failed, traceback)


def _file_of(name: str) -> Path:
    if name in named_suites():
        return named_suites()[name]
    if Path(name).is_file():
        return Path(name)
    if name.lower().endswith(".toml"):
        raise UserError(f"There is no file {name}.")
    raise unknown_name("suite", name, named_suites())
