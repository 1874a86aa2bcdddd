"""The report of a tuning suite: a row for each search, with every candidate's validation accuracy."""

from collections import defaultdict
from pathlib import Path

import pandas as pd

from kenyon.analysis.reports.lookup import SuiteEntries, settings_text
from kenyon.leaderboard.reports.tables import save_table
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.text import MISSING, format_number, format_score, format_setting


def report(suite: SuiteEntries, out: Path) -> None:
    searches = defaultdict(list)
    for request, entry in suite.runs:
        searches[entry.agent.name, tuple(request.agent_params)].append(entry)
    rows = [_row(agent, names, candidates) for (agent, names), candidates in searches.items()]
    save_table(pd.DataFrame(rows), out / "candidates")


def _row(agent: str, names: tuple[str, ...], candidates: list[Entry]) -> dict[str, str]:
    best, *others = sorted(candidates, key=lambda entry: -entry.score.mean)
    params = best.agent.params
    fixed = {n: params[n] for n in names if others and all(e.agent.params[n] == params[n] for e in others)}
    searched = [name for name in names if name not in fixed]

    def values(entry: Entry) -> str:
        return ", ".join(format_setting(entry.agent.params[name]) for name in searched)

    return {
        "Agent": f"{agent} ({settings_text(fixed)})" if fixed else agent,
        "Searched": ", ".join(searched),
        "Best": values(best),
        "Validation accuracy": format_score(best),
        "The other candidates": "; ".join(f"{values(e)}: {format_number(e.score.mean)}" for e in others)
        or MISSING,
    }
