"""The report of the `classes` suite: for each environment a ranking, and accuracy against memory."""

from dataclasses import replace
from pathlib import Path

from kenyon.analysis.suites.selection import entries_of, variant_of
from kenyon.leaderboard.ranking import rank
from kenyon.leaderboard.reports.export import ranking_frame
from kenyon.leaderboard.reports.figures import accuracy_against_memory, save_figure
from kenyon.leaderboard.reports.tables import save_table
from kenyon.leaderboard.schema import Entry

STEMS = {"kenyon/SplitCIFAR100-v0": "cifar100", "kenyon/SplitDigits-v0": "digits"}


def report(entries: list[Entry], out: Path) -> None:
    for table in rank(entries_of("classes", entries)):
        stem = STEMS[table.entries[0].env.id]
        rows = [replace(row, variant=variant_of(row.entry)) for row in table.rows]
        save_table(ranking_frame(replace(table, rows=rows)), out / stem)
        names = [f"{row.agent} ({row.variant})" if row.variant else row.agent for row in rows]
        save_figure(accuracy_against_memory(table.entries, names), out / f"{stem}-memory")
