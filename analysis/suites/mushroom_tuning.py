"""The report of the `mushroom-tuning` suite: every candidate's validation accuracy."""

from pathlib import Path

from kenyon.analysis.suites import classes_tuning
from kenyon.leaderboard.schema import Entry

AGENTS = ("mb-replay", "mb-hebbian", "flymodel", "mb-plus")


def report(entries: list[Entry], out: Path) -> None:
    classes_tuning.report([entry for entry in entries if entry.agent.name in AGENTS], out)
