"""The report of the `classes-tuning` suite: each agent's candidates by validation accuracy."""

from pathlib import Path

import pandas as pd

from kenyon.leaderboard.labels import variants
from kenyon.leaderboard.reports.tables import format_score, save_table
from kenyon.leaderboard.schema import Entry


def report(entries: list[Entry], out: Path) -> None:
    candidates = [entry for entry in entries if entry.is_validation and entry.task == "classes"]
    candidates.sort(key=lambda entry: (entry.agent.name, -entry.score.mean))
    rows = [
        {"Agent": entry.agent.name, "Settings": settings, "Validation accuracy": format_score(entry)}
        for entry, settings in zip(candidates, variants(candidates), strict=True)
    ]
    if rows:
        save_table(pd.DataFrame(rows), out / "candidates")
