"""The board's tables and figures as files for a paper."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from kenyon.leaderboard.ranking import Table
from kenyon.leaderboard.reports.figures import accuracy_against_memory, as_label, save_figure
from kenyon.leaderboard.reports.tables import save_table, without_empty_columns
from kenyon.leaderboard.text import MISSING, format_cell


def save_board(tables: Sequence[Table], folder: Path) -> None:
    """Writes each table, and its figure of score against memory, in three formats each."""
    for table in tables:
        marks = "_other-data" * table.env.other_data + "_validation" * table.is_validation
        stem = folder / (table.name + marks)
        save_table(ranking_frame(table), stem)
        figure = accuracy_against_memory(table.entries)
        figure.axes[0].set_title(as_label(table.title, 80), loc="left")
        save_figure(figure, stem)


def ranking_frame(table: Table) -> pd.DataFrame:
    """The table as the board shows it, with every cell as text, less the columns that are empty."""
    columns, size = table.columns, f"{table.test_size:,}" if table.test_size else ""
    headings = [info.heading for info in columns]
    header, cells = ["Rank", "Agent", "Settings", *headings, "Test samples", "Unranked because"], []
    for row in table.rows:
        figures = [format_cell(row.entry, info) for info in columns]
        cells.append([row.place or MISSING, row.agent, row.variant, *figures, size, row.unranked])
    return without_empty_columns(pd.DataFrame(cells, columns=header))
