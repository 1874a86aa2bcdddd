"""`kenyon inspect`."""

from pathlib import Path
from typing import Annotated

import typer

from kenyon.cli import options


def inspect(
    path: Annotated[
        Path, typer.Argument(metavar="ENTRY", help="An entry's JSON file, with its weights beside it.")
    ],
    seed: Annotated[int | None, typer.Option(metavar="N", help="By default the entry's first.")] = None,
    data: options.Data = None,
    agent: Annotated[
        str | None, typer.Option(metavar="FILE.py:Class", help="The entry's agent, if it is not registered.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default a folder beside the entry.")
    ] = None,
) -> None:
    """Draw what a trained network does."""
    from kenyon.leaderboard.store import read_entry

    entry = read_entry(path)

    from kenyon.analysis.inspection import figures, record, trained_network
    from kenyon.leaderboard.reports.figures import save_figure

    out = out or path.with_name(f"{path.stem}_inspect")
    for name, figure in figures(record(*trained_network(entry, path.parent, seed, data, agent))).items():
        save_figure(figure, out / name)
        typer.echo(out / f"{name}.png")
