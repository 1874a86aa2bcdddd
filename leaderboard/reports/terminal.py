"""Tables for the terminal."""

import itertools
from collections.abc import Sequence

from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from kenyon.leaderboard.comparison import HEADER, Difference
from kenyon.leaderboard.ranking import Row, Table, references_of
from kenyon.leaderboard.schema import SEEDS_FOR_A_RANK
from kenyon.leaderboard.text import MISSING, format_cell, printable, shortened

_FEW_SEED_ROWS = 5
# Wider than any table, so that Rich never cuts a figure short. The terminal wraps what is too long.
_WIDTH = 10_000


def print_tables(tables: Sequence[Table], *, brief: bool = False) -> None:
    """With `brief`, only the main tables are printed, each with the best of its few-seed runs."""
    named_only = [table for table in tables if brief and not table.is_main and tables[0].is_main]
    printed = tables[: len(tables) - len(named_only)]
    for table in printed:
        _print_table(table, _brief_rows(table) if brief else table.rows)
    if named_only:
        _print_line("Other tables (--all prints them)", "bold")
        for table in named_only:
            count = len(table.rows)
            _print_line(f"  {table.title}: {count} {'entry' if count == 1 else 'entries'}")
        _print_line("")
    on_test_set = any(table.test_size for table in printed)
    _print_line(f"± is a 95 % interval over seeds{' and test samples' * on_test_set}.", "dim")
    for note in dict.fromkeys(note for table in printed for note in table.key):
        _print_line(note, "dim")


def print_differences(differences: Sequence[Difference], reference: str, test_size: int | None) -> None:
    for agent, of_agent in itertools.groupby(differences, key=lambda difference: difference.agent):
        _print_line(f"{agent} against {reference}", "bold")
        print_grid(HEADER[1:], [difference.cells[1:] for difference in of_agent], left=(0, 3, 5))
        _print_line("")
    samples = f" For accuracies it counts the {test_size:,} test samples too." if test_size else ""
    _print_line(f"± is a 95 % interval of the difference, paired by seed.{samples}", "dim")


def _print_line(text: str, style: str | None = None) -> None:
    Console().out(text, style=style, highlight=False)


def print_grid(header: Sequence[str], rows: Sequence[Sequence[str]], left: Sequence[int]) -> None:
    """Flush left in the columns of `left`, and flush right in the others. No cell is read as markup."""
    grid = Grid(box=None, pad_edge=False, header_style="underline")
    for index, heading in enumerate(header):
        grid.add_column(Text(heading), justify="left" if index in left else "right", no_wrap=True)
    for row in rows:
        grid.add_row(*map(Text, row))
    console = Console(width=_WIDTH)
    with console.capture() as capture:
        console.print(grid)
    print("\n".join(line.rstrip() for line in capture.get().splitlines()))


def _brief_rows(table: Table) -> list[Row]:
    few = [index for index, row in enumerate(table.rows) if len(row.entry.seeds) < SEEDS_FOR_A_RANK]
    hidden = set(few[_FEW_SEED_ROWS:])
    return [row for index, row in enumerate(table.rows) if index not in hidden]


def _notes(row: Row) -> str:
    notes = ["published" * row.published, row.variant, row.unranked and f"unranked: {row.unranked}"]
    return "; ".join(filter(None, notes))


def _print_table(table: Table, rows: list[Row]) -> None:
    _print_line(table.title, "bold")
    for warning in table.warnings:
        _print_line(warning, "yellow")
    facts = [f"{table.test_size:,} test samples"] if table.test_size else []
    if facts := facts + [f"{key}={shortened(text, 30)}" for key, text in table.settings.items()]:
        _print_line(", ".join(facts), "dim")
    columns = table.columns
    # What can be long goes last, where it wraps without breaking the columns.
    notes = [_notes(row) for row in rows]
    header = ["Rank", "Agent", *(printable(info.heading) for info in columns), "Notes" if any(notes) else ""]
    cells = [
        [row.place or MISSING, shortened(row.agent, 48), *(format_cell(row.entry, c) for c in columns), note]
        for row, note in zip(rows, notes, strict=True)
    ]
    print_grid(header, cells, left=(0, 1, 2, len(header) - 1))
    if hidden := len(table.rows) - len(rows):
        _print_line(f"… and {hidden} more with fewer than {SEEDS_FOR_A_RANK} seeds (--all)", "dim")
    if table.left_out:
        _print_line(table.left_out_note, "yellow")
    if references := references_of(table.entries):
        _print_line(printable(". ".join(reference.label for reference in references) + "."), "dim")
    _print_line("")
