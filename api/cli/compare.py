"""`kenyon compare`."""

import json
from pathlib import Path
from typing import Annotated

import typer


def compare(
    names: Annotated[
        list[str],
        typer.Argument(
            metavar="ENTRY ENTRY...",
            help="Entry files, or names of agents published on the same task. The first is the reference.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the table and figures.")] = Path(
        "results/compare"
    ),
    as_json: Annotated[bool, typer.Option("--json", help="Print the differences as JSON.")] = False,
) -> None:
    """Compare entries, paired by seed and test sample, and draw their curves."""
    from kenyon.leaderboard.comparison import differences, find_entries
    from kenyon.leaderboard.labels import labels
    from kenyon.leaderboard.reports.terminal import print_differences
    from kenyon.leaderboard.text import VALIDATION_NOTE

    entries = find_entries(names)
    found = differences(entries)

    from kenyon.leaderboard.reports.comparison_figures import save_comparison

    save_comparison(entries, found, out)
    reference = labels(entries)[0]
    if as_json:
        records = [
            {"agent": d.agent, "metric": d.metric.name, **d.paired.model_dump(), "verdict": d.verdict}
            for d in found
        ]
        typer.echo(
            json.dumps({"reference": reference, "test_size": entries[0].test_size, "differences": records})
        )
    else:
        print_differences(found, reference, entries[0].test_size)
    if entries[0].is_validation:
        typer.secho(VALIDATION_NOTE, fg="yellow", err=True)
    typer.echo(f"Wrote the table and figures to {out}", err=True)
