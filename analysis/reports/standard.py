"""The report of the `standard` suite: a ranking for each stream, and one overall score."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from kenyon.analysis.reports.lookup import Report, SuiteEntries, requests_of, settings_text, short_name
from kenyon.leaderboard.ranking import Row, Table, rank
from kenyon.leaderboard.reports.export import ranking_frame
from kenyon.leaderboard.reports.tables import without_empty_columns
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.statistics import Metric, estimate, on_seeds, summarise
from kenyon.leaderboard.text import MISSING, format_metric

# It may differ between an agent's streams, since the blurry one has five times the experiences.
_BY_STREAM = "ridge_every"


def report(suite: SuiteEntries) -> Report:
    tables = rank(suite.entries)
    yield "overall", overall(tables)
    for table in tables:
        yield short_name(table.env.id), ranking_frame(table)


def overall(tables: Sequence[Table]) -> pd.DataFrame:
    """A row for each agent, best first. Only one that ran every stream has an overall score."""
    streams = list(dict.fromkeys(request.env for request in requests_of("standard").values()))
    agents: dict[tuple[object, ...], dict[str, Row]] = {}
    for row in (row for table in tables for row in table.rows):
        agent = row.entry.agent
        settings = {name: value for name, value in agent.changed.items() if name != _BY_STREAM}
        same = row.agent, settings_text(settings), agent.version, agent.code, row.published
        agents.setdefault(same, {})[row.entry.env.id] = row

    lines = []
    for (name, variant, *_, published), rows in agents.items():
        lacking = [short_name(env) for env in streams if env not in rows]
        if lacking and published and len(rows) == 1:  # a rerun of one paper's setting
            continue
        score = None if lacking else overall_score([rows[env].entry for env in streams])
        notes = [variant, *(note for row in rows.values() for note in _notes(row))]
        notes += [f"lacks {', '.join(lacking)}"] * bool(lacking)
        line = {"Agent": name, "Overall": format_metric(score) if score else MISSING}
        line |= {short_name(e): f"{rows[e].entry.score.mean:.3f}" if e in rows else MISSING for e in streams}
        line["Notes"] = "; ".join(map(str, dict.fromkeys(filter(None, notes))))
        lines.append(((any(row.unranked for row in rows.values()), -score.mean if score else 0), line))
    return without_empty_columns(pd.DataFrame([line for _, line in sorted(lines, key=lambda pair: pair[0])]))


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


def _notes(row: Row) -> list[str]:
    env = row.entry.env
    unranked = row.unranked and f"unranked: {row.unranked}"
    return ["published" * row.published, "other data" * env.other_data, settings_text(env.changed), unranked]
