"""The board's tables and figures as files for a paper."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from kenyon.leaderboard.columns import COLUMNS
from kenyon.leaderboard.ranking import Table
from kenyon.leaderboard.reports.figures import accuracy_against_memory, plain, save_figure
from kenyon.leaderboard.reports.tables import save_table
from kenyon.leaderboard.text import MISSING


def save_board(tables: Sequence[Table], folder: Path) -> None:
    """Writes each table, and its figure of score against memory, in three formats each."""
    for table in tables:
        stem = folder / (f"{table.name}_validation" if table.is_validation else table.name)
        save_table(ranking_frame(table), stem)
        figure = accuracy_against_memory(table.entries)
        figure.axes[0].set_title(plain(table.title, 80), loc="left")
        save_figure(figure, stem)


def ranking_frame(table: Table) -> pd.DataFrame:
    """The table as the board shows it, with every cell as text."""
    frame = pd.DataFrame(
        {
            "Rank": row.place or MISSING,
            "Agent": row.agent,
            "Settings": row.variant,
            **{column.heading: column.cell(row.entry) for column in COLUMNS[table.task]},
            "Unranked because": row.unranked,
        }
        for row in table.rows
    )
    return frame.loc[:, (frame != "").any()]
