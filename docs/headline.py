"""The README's table: each paper's best figure, its reproduction, and the agents that go past it."""

from pathlib import Path

import pandas as pd

from kenyon.analysis.scene_results import by_seed
from kenyon.analysis.suites.selection import entries_of
from kenyon.analysis.suites.shelf import Shelf
from kenyon.leaderboard.references import PAPER_FIGURES
from kenyon.leaderboard.reports.tables import format_bytes, format_score, save_table
from kenyon.leaderboard.schema import Entry


def write_headline(entries: list[Entry], out: Path) -> None:
    cifar = Shelf(entries)
    scenes = {(entry.env.id, entry.agent.name): entry for entry in entries_of("scenes", entries)}
    standard, leaky = "kenyon/SceneDetection-v0", scenes["kenyon/SceneDetectionPaper-v0", "plastic"]
    rows = [
        (
            "CIFAR-100 in 25 steps: final accuracy",
            str(PAPER_FIGURES["with replay"]),
            _cell(cifar.find("mb-replay")),
            _cell(cifar.find("mb-plus")),
        ),
        (
            "The paper's scenes, which leak the label: R max",
            f"{PAPER_FIGURES['M-Memo(A)']} in 15 kB",
            f"plastic, from a built start: {by_seed(leaky)} by seed, in {format_bytes(leaky.memory_bytes)}",
            "",
        ),
        (
            "Scenes without the leak: R max",
            "",
            _cell(scenes[standard, "plastic"]),
            "; ".join(_cell(scenes[standard, name]) for name in ("plastic-plus", "fly-filter")),
        ),
    ]
    save_table(pd.DataFrame(rows, columns=["Task", "Paper", "Reproduction", "Ours"]), out / "table")


def _cell(entry: Entry) -> str:
    return f"{entry.agent.name}: {format_score(entry)} in {format_bytes(entry.memory_bytes)}"
