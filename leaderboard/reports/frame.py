"""Entries as a pandas table."""

import json
import os
import warnings
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from kenyon.leaderboard.ranking import Row, Table, rank
from kenyon.leaderboard.schema import SceneRun
from kenyon.leaderboard.store import PUBLISHED, read_entries

_LEADING = [
    "env",
    "table",
    "rank",
    "tied",
    "agent",
    "variant",
    "seeds",
    "unranked",
    "superseded",
    "test_size",
]


def load_entries(folder: str | os.PathLike[str] | None = None) -> pd.DataFrame:
    """One row for each entry in and under `folder`, in the board's order; by default the published ones.

    A metric has three columns: its mean, and the ends of its 95 % interval as `_low` and `_high`.
    Settings are the columns `agent.NAME` and `env.NAME`. A file that is refused gives a warning.
    An agent's `summary()` gives the columns `summary.NAME`, as means over the seeds.
    An older version of an agent has a row too, with `superseded` true and no rank.
    """
    entries, problems = read_entries(PUBLISHED if folder is None else Path(folder).expanduser())
    for problem in problems:
        warnings.warn(problem, stacklevel=2)
    return as_frame(rank(entries, all_versions=True))


def as_frame(tables: Sequence[Table]) -> pd.DataFrame:
    """The rows of `tables`, with the columns that `load_entries` describes."""
    rows = [(table, row) for table in tables for row in table.rows]
    parts = [
        pd.DataFrame([_standing(table, row) for table, row in rows], columns=_LEADING),
        pd.DataFrame([_figures(row) for _, row in rows]),
        pd.DataFrame([_settings(row) for _, row in rows]),
    ]
    frame = pd.concat(parts, axis=1)
    # Someone's metric may be called "rank", which must not displace the real one.
    return frame.loc[:, ~frame.columns.duplicated()].astype({"rank": "Int64", "test_size": "Int64"})


def _standing(table: Table, row: Row) -> list[object]:
    entry = row.entry
    standing = [entry.env.id, table.title, row.rank, row.tied, entry.agent.name, row.variant]
    return [*standing, len(entry.seeds), row.unranked or None, row.superseded, entry.test_size]


def _figures(row: Row) -> dict[str, object]:
    figures: dict[str, object] = {}
    for name, metric in row.entry.estimates().items():
        low, high = metric.ci95 or (float("nan"), float("nan"))
        figures |= {name: metric.mean, f"{name}_low": low, f"{name}_high": high}
    summaries = pd.DataFrame([run.summary for run in row.entry.runs], dtype=float)
    figures |= summaries.mean().add_prefix("summary.").to_dict()
    if isinstance(row.entry.runs[0], SceneRun):
        figures["hit_max_interval"] = row.entry.hit_max_interval
    return figures


def _settings(row: Row) -> dict[str, object]:
    """Lists become JSON text, so that every column can be grouped by."""
    entry = row.entry
    settings = {
        f"{owner}.{key}": json.dumps(value) if isinstance(value, list | dict) else value
        for owner, params in (("env", entry.env.params), ("agent", entry.agent.params))
        for key, value in params.items()
    }
    about = {"data": entry.env.data, "other_data": entry.env.other_data, "version": entry.agent.version}
    return {**about, "code": entry.agent.code, "date": entry.provenance.date, **settings}
