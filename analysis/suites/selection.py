"""Picking a suite's entries out of all that are published, where other suites' variants lie beside them."""

from typing import Any

from kenyon.agents.interface import settings_of
from kenyon.agents.registry import load_agent
from kenyon.analysis.suites import named_suites
from kenyon.evaluation.running.plan import as_json
from kenyon.evaluation.running.tasks import task_defaults
from kenyon.evaluation.suite import Overrides, read_suite, suite_items
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.text import format_setting


def entries_of(suite: str, entries: list[Entry]) -> list[Entry]:
    """For each run of the suite, the entry nearest to its settings, since `--set` may have changed some."""
    path, chosen = named_suites()[suite], []
    for item in suite_items(read_suite(path), path.parent, Overrides()):
        asked = item.request
        task = task_defaults(asked.env) | dict(asked.env_params)
        distances = [
            (len(departures(entry, dict(asked.agent_params))), len(_differing(entry.env.params, task)), index)
            for index, entry in enumerate(entries)
            if (entry.env.id, entry.agent.name) == (asked.env, asked.agent)
        ]
        if distances and (nearest := entries[min(distances)[-1]]) not in chosen:
            chosen.append(nearest)
    return chosen


def departures(entry: Entry, asked: dict[str, Any] | None = None) -> dict[str, Any]:
    """The agent's settings that are neither as `asked` nor, where nothing is asked, the default."""
    return _differing(entry.agent.params, agent_defaults(entry.agent.name) | (asked or {}))


def agent_defaults(agent: str) -> dict[str, Any]:
    """As an entry shows them."""
    return {name: as_json(setting.default) for name, setting in settings_of(load_agent(agent)).items()}


def variant_of(entry: Entry) -> str:
    return ", ".join(f"{name}={format_setting(value)}" for name, value in departures(entry).items())


def _differing(params: dict[str, Any], usual: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in params.items() if value != usual.get(name)}
