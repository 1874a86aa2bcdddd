"""The report of the `classes` suite: for each environment a ranking, and accuracy against memory."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from kenyon.agents.interface import settings_of
from kenyon.agents.registry import load_agent
from kenyon.analysis.suites import named_suites
from kenyon.evaluation.plan import as_json
from kenyon.evaluation.suite import Overrides, read_suite, suite_items
from kenyon.leaderboard.export import ranking_frame
from kenyon.leaderboard.figures import accuracy_against_memory, save_figure
from kenyon.leaderboard.ranking import rank
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.tables import save_table
from kenyon.leaderboard.text import format_setting

STEMS = {"kenyon/SplitCIFAR100-v0": "cifar100", "kenyon/SplitDigits-v0": "digits"}


def report(entries: list[Entry], out: Path) -> None:
    for env, stem in STEMS.items():
        tables = rank(entry for entry in entries if entry.env.id == env)
        if not tables or not (chosen := _of_this_suite(env, tables[0].entries)):
            continue
        (table,) = rank(chosen)
        rows = [replace(row, variant=_changed_settings(row.entry)) for row in table.rows]
        save_table(ranking_frame(replace(table, rows=rows)), out / stem)
        names = [f"{row.agent} ({row.variant})" if row.variant else row.agent for row in rows]
        save_figure(accuracy_against_memory(table.entries, names), out / f"{stem}-memory")


def _of_this_suite(env: str, entries: list[Entry]) -> list[Entry]:
    """For each run of the suite, the entry nearest to its settings: other suites publish variants too."""
    path, chosen = named_suites()["classes"], []
    for item in suite_items(read_suite(path), path.parent, Overrides()):
        namesakes = [entry for entry in entries if entry.agent.name == item.request.agent]
        if item.request.env == env and namesakes:
            asked = dict(item.request.agent_params)
            chosen.append(min(namesakes, key=lambda entry: len(_departures(entry, asked))))
    return chosen


def _departures(entry: Entry, asked: dict[str, Any]) -> dict[str, Any]:
    settings = settings_of(load_agent(entry.agent.name))
    usual = {name: as_json(setting.default) for name, setting in settings.items()} | asked
    return {name: value for name, value in entry.agent.params.items() if value != usual.get(name)}


def _changed_settings(entry: Entry) -> str:
    return ", ".join(f"{name}={format_setting(value)}" for name, value in _departures(entry, {}).items())
