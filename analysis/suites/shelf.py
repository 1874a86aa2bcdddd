"""Finding one entry among many by its agent and settings, and tabulating a few."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from kenyon.analysis.suites.selection import agent_defaults
from kenyon.data.errors import UserError
from kenyon.evaluation.running.tasks import task_defaults
from kenyon.leaderboard.reports.tables import MISSING, format_bytes, format_metric, format_score
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.statistics import paired_difference


class Shelf:
    """The entries of one environment. Validation entries count only when there is no other."""

    def __init__(self, entries: Iterable[Entry], env: str = "kenyon/SplitCIFAR100-v0") -> None:
        found = [entry for entry in entries if entry.env.id == env]
        self.env, self.entries = env, [entry for entry in found if not entry.is_validation] or found

    def find(self, agent: str, task: Mapping[str, Any] | None = None, **settings: Any) -> Entry:
        """The entry that has these settings and otherwise the defaults, with the most seeds."""
        namesakes = [entry for entry in self.entries if entry.agent.name == agent]
        own = _wanted([entry.agent.params for entry in namesakes], agent_defaults(agent), settings)
        env = _wanted([entry.env.params for entry in self.entries], task_defaults(self.env), task or {})
        found = [e for e in namesakes if _has(e.agent.params, own) and _has(e.env.params, env)]
        if not found:
            asked = "".join(f", {name}={value}" for name, value in {**(task or {}), **settings}.items())
            raise UserError(f"The report needs an entry of {agent}{asked}. Run the suite with that setting.")
        return max(found, key=lambda entry: len(entry.seeds))


def _wanted(
    params: list[dict[str, Any]], defaults: dict[str, Any], asked: Mapping[str, Any]
) -> dict[str, Any]:
    """A setting that all entries share need not be the default: `--set` changes it for a whole suite."""
    varied = [name for name in defaults if any(one.get(name) != params[0].get(name) for one in params)]
    return {name: defaults[name] for name in varied} | dict(asked)


def _has(params: dict[str, Any], wanted: dict[str, Any]) -> bool:
    return all(params.get(name) == value for name, value in wanted.items())


def difference(entry: Entry, reference: Entry) -> str:
    """In final accuracy, paired by seed."""
    paired = None if entry is reference else paired_difference(entry, reference, "final_accuracy")
    return format_metric(paired, signed=True) if paired else MISSING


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
