"""Entries beside a reference, with paired differences."""

from collections.abc import Mapping

import pandas as pd

from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.statistics import paired_difference
from kenyon.leaderboard.text import MISSING, format_bytes, format_metric, format_score


def difference(entry: Entry, reference: Entry, digits: int = 3) -> str:
    """In the ranking metric, paired by seed and by test sample."""
    paired = None if entry is reference else paired_difference(entry, reference, entry.headline)
    return format_metric(paired, digits, signed=True) if paired else MISSING


def against(reference: Entry, heading: str, rows: Mapping[str, Entry]) -> pd.DataFrame:
    """Each entry's accuracy and memory, with its difference from `reference` under `heading`."""
    return pd.DataFrame(
        {
            "Model": name,
            "Final accuracy": format_score(entry),
            heading: difference(entry, reference),
            "Memory": format_bytes(entry.memory_bytes),
        }
        for name, entry in rows.items()
    )
