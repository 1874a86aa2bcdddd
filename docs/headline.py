"""The tables that draw on several suites: the README's, and our reruns beside the published figures."""

import pandas as pd

from kenyon.analysis.reports.lookup import CIFAR100, PAPER_SCENES, SCENES, Report, SuiteEntries, paper_figure
from kenyon.analysis.reports.scene_results import by_seed
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.text import format_bytes, format_number, format_score

INC10 = "kenyon/CIFAR100Inc10-v0"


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
    yield "reruns", _reruns(entries)


def _reruns(entries: list[Entry]) -> pd.DataFrame:
    standard = SuiteEntries("standard", entries, in_part=True)
    reference = SuiteEntries("standard-reference", entries)
    probes = {e.agent.params["standardise"]: e for r, e in reference.runs if "weight_decay" in r.agent_params}
    reruns = [
        ("nearest class mean", "ncm, features=unit", reference.find(INC10, "ncm", features="unit")),
        ("linear probe, trained offline", "finetune, standardise=false", probes[False]),
        ("linear probe, trained offline", "finetune", probes[True]),
        ("RanPAC's head", "ranpac", standard.find(INC10, "ranpac")),
    ]
    return pd.DataFrame(
        {
            "Method": method,
            "Published": format_number(published := paper_figure(INC10, method)),
            "Our run": run,
            "Final accuracy": format_score(entry),
            "Gap in points": format_number(100 * (entry.score.mean - published), 1, signed=True),
        }
        for method, run, entry in reruns
    )


def _cell(entry: Entry) -> str:
    return f"{entry.agent.name}: {format_score(entry)} in {format_bytes(entry.memory_bytes)}"
