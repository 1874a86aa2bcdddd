"""The report of the `scenes-ablations` suite: what each part of `plastic-plus` and `fly-filter` buys."""

from pathlib import Path

import pandas as pd

from kenyon.analysis.scene_results import result_cells
from kenyon.analysis.suites.selection import entries_of, variant_of
from kenyon.leaderboard.reports.tables import save_table
from kenyon.leaderboard.schema import Entry


def report(entries: list[Entry], out: Path) -> None:
    entries = entries_of("scenes-ablations", entries)
    for agent in {entry.agent.name for entry in entries}:
        rows = [
            {"Settings": variant_of(entry) or "defaults"} | result_cells(entry)
            for entry in entries
            if entry.agent.name == agent
        ]
        save_table(pd.DataFrame(rows).drop(columns="CPU time a seed"), out / agent)
