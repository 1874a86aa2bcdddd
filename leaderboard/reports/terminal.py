"""Tables for the terminal. Columns are padded by hand: laying out a few hundred rows with Rich is slow."""

import itertools
from collections.abc import Sequence

import typer

from kenyon.leaderboard.columns import COLUMNS
from kenyon.leaderboard.comparison import HEADER, Difference
from kenyon.leaderboard.ranking import SEEDS_FOR_A_RANK, Row, Table
from kenyon.leaderboard.references import references_for
from kenyon.leaderboard.text import MISSING, VALIDATION_NOTE, shortened

_FEW_SEED_ROWS = 5


def print_tables(tables: Sequence[Table], *, brief: bool = False) -> None:
    """With `brief`, only the main tables are printed, each with the best of its few-seed runs."""
    named_only = [table for table in tables if brief and not table.is_main and tables[0].is_main]
    printed = tables[: len(tables) - len(named_only)]
    for table in printed:
        _print_table(table, _best_rows(table) if brief else table.rows)
    if named_only:
        typer.secho("Other tables (--all prints them)", bold=True)
        for table in named_only:
            typer.echo(f"  {table.title}: {len(table.rows)} {'entry' if len(table.rows) == 1 else 'entries'}")
        typer.echo()
    typer.secho("± is a 95 % interval over seeds.", dim=True)
    rows = [row for table in printed for row in table.rows]
    if any(row.tied for row in rows):
        typer.secho("= marks a tie: seed by seed, the difference could be zero.", dim=True)
    if any(row.entry.hit_max_interval for row in rows):
        typer.secho("≥ marks a run that passed the longest interval on offer.", dim=True)


def print_differences(differences: Sequence[Difference], reference: str) -> None:
    for agent, of_agent in itertools.groupby(differences, key=lambda difference: difference.agent):
        heading, *lines = _aligned([HEADER[1:], *(d.cells[1:] for d in of_agent)], left=(0, 3, 5))
        typer.secho(f"{agent} against {reference}", bold=True)
        typer.secho(heading, underline=True)
        typer.echo("\n".join(lines) + "\n")
    typer.secho("± is a 95 % interval of the difference, paired by seed.", dim=True)


def _aligned(rows: Sequence[Sequence[str]], left: Sequence[int]) -> list[str]:
    """Lines of padded cells: flush left in the columns of `left`, flush right in the others."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if index in left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]


def _best_rows(table: Table) -> list[Row]:
    few = [index for index, row in enumerate(table.rows) if len(row.entry.seeds) < SEEDS_FOR_A_RANK]
    hidden = set(few[_FEW_SEED_ROWS:])
    return [row for index, row in enumerate(table.rows) if index not in hidden]


def _print_table(table: Table, rows: list[Row]) -> None:
    typer.secho(table.title, bold=True)
    if table.is_validation:
        typer.secho(VALIDATION_NOTE, fg="yellow")
    typer.secho(", ".join(f"{key}={shortened(text, 30)}" for key, text in table.settings.items()), dim=True)
    columns = COLUMNS[table.task]
    # What can be long goes last, where it wraps without breaking the columns.
    notes = ["; ".join(filter(None, [r.variant, r.unranked and f"unranked: {r.unranked}"])) for r in rows]
    header = ["Rank", "Agent", *(column.heading for column in columns), "Notes" if any(notes) else ""]
    cells = [
        [row.place or MISSING, shortened(row.agent, 48), *(c.cell(row.entry) for c in columns), note]
        for row, note in zip(rows, notes, strict=True)
    ]
    heading, *lines = _aligned([header, *cells], left=(0, 1, 2, len(header) - 1))
    typer.secho(heading, underline=True)
    typer.echo("\n".join(lines))
    if hidden := len(table.rows) - len(rows):
        typer.secho(f"… and {hidden} more with fewer than {SEEDS_FOR_A_RANK} seeds (--all)", dim=True)
    if references := references_for(table.env):
        typer.secho(". ".join(reference.label for reference in references) + ".", dim=True)
    typer.echo()
