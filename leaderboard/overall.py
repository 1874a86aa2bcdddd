"""One row for each agent across several benchmarks, and its overall score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kenyon.leaderboard.ranking import Row, Table
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.statistics import Metric, estimate, on_seeds, summarise
from kenyon.leaderboard.text import format_settings

# It may differ between an agent's streams, since the blurry one has five times the experiences.
_BY_STREAM = "ridge_every"


@dataclass(frozen=True)
class Standing:
    """One agent with one set of settings."""

    rows: dict[str, Row]  # by environment
    settings: str
    score: Metric | None  # only for an agent that ran every stream

    @property
    def first(self) -> Row:
        return next(iter(self.rows.values()))

    @property
    def is_ranked(self) -> bool:
        return bool(self.score) and not any(row.unranked for row in self.rows.values())


def standings(tables: Sequence[Table], streams: Sequence[str]) -> list[Standing]:
    """The best first. Of several tables of one environment, the first counts."""
    agents: dict[tuple[str, str, int | None, str | None, bool], dict[str, Row]] = {}
    for row in (row for table in tables if table.env.id in streams for row in table.rows):
        agent = row.entry.agent
        settings = format_settings(
            {name: value for name, value in agent.changed.items() if name != _BY_STREAM}
        )
        same = row.agent, settings, agent.version, agent.code, row.published
        agents.setdefault(same, {}).setdefault(row.entry.env.id, row)
    found = [
        Standing(
            rows,
            settings,
            overall_score([rows[env].entry for env in streams]) if len(rows) == len(streams) else None,
        )
        for (_, settings, *_), rows in agents.items()
    ]
    return sorted(
        found,
        key=lambda one: (not one.score, not one.is_ranked, -one.score.mean if one.score else -len(one.rows)),
    )


def best_standings(tables: Sequence[Table], streams: Sequence[str]) -> list[Standing]:
    """Each agent's best, on the main tables. The user's own never give way to published ones."""
    best: dict[tuple[str, bool], Standing] = {}
    for standing in standings([table for table in tables if table.is_main], streams):
        best.setdefault((standing.first.agent, standing.first.published), standing)
    return list(best.values())


def overall_score(entries: Sequence[Entry]) -> Metric | None:
    """The mean of the entries' ranking metrics, on the seeds that they share. None if they share none.

    The mean is taken seed by seed. Streams on one test set are taken to err together, which is the worst
    case, and streams on different test sets independently.
    """
    seeds = [seed for seed in entries[0].seeds if all(seed in entry.seeds for entry in entries)]
    if not seeds:
        return None
    scores, errors = [], dict.fromkeys((entry.env.data for entry in entries), np.zeros(2))
    for entry in entries:
        runs, values = on_seeds(entry, entry.headline, seeds)
        scores.append(values)
        # With every seed at the mean, the interval that is left is the test set's.
        mean = float(np.mean(values))
        ends = estimate(entry.protocol, runs, {entry.headline: [mean] * len(seeds)})[entry.headline].ci95
        errors[entry.env.data] = errors[entry.env.data] + abs(np.array(ends) - mean) / len(entries)
    below, above = (math.hypot(*side) for side in zip(*errors.values(), strict=True))
    return summarise(np.mean(scores, axis=0), (below, above))
