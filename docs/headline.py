"""The README's table: each paper's best figure, its reproduction, and the agents that go past it."""

import pandas as pd

from kenyon.analysis.reports.lookup import CIFAR100, PAPER_SCENES, SCENES, Report, SuiteEntries, paper_figure
from kenyon.analysis.reports.scene_results import by_seed
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.text import format_bytes, format_score


def headline(entries: list[Entry]) -> Report:
    classes = SuiteEntries("classes", entries)
    scenes = {(run.env, run.agent): entry for run, entry in SuiteEntries("scenes", entries).runs}
    leaky = scenes[PAPER_SCENES, "plastic"]
    rows = [
        (
            "CIFAR-100 in 25 steps: final accuracy",
            str(paper_figure(CIFAR100, "with replay")),
            _cell(classes.find(CIFAR100, "mb-replay")),
            _cell(classes.find(CIFAR100, "mb-plus")),
        ),
        (
            "The paper's scenes, which leak the label: R max",
            f"{paper_figure(PAPER_SCENES, 'M-Memo(A)')} in 15 kB",
            f"plastic, from a built start: {by_seed(leaky)} by seed, in {format_bytes(leaky.memory_bytes)}",
            "",
        ),
        (
            "Scenes without the leak: R max",
            "",
            _cell(scenes[SCENES, "plastic"]),
            "; ".join(_cell(scenes[SCENES, name]) for name in ("plastic-plus", "fly-filter")),
        ),
    ]
    yield "table", pd.DataFrame(rows, columns=["Task", "Paper", "Reproduction", "Ours"])


def _cell(entry: Entry) -> str:
    return f"{entry.agent.name}: {format_score(entry)} in {format_bytes(entry.memory_bytes)}"
