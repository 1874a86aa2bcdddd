"""The report of the `mb-plus` suite: what each part buys, and how it fares beside `slda` elsewhere."""

from pathlib import Path
from typing import Any

import pandas as pd

from kenyon.analysis.suites.shelf import Shelf, against, difference
from kenyon.leaderboard.reports.tables import format_bytes, format_score, format_seconds, save_table
from kenyon.leaderboard.schema import Entry

ABLATIONS: dict[str, dict[str, Any]] = {
    "mb-plus": {},
    "No inhibition": {"inhibition": 0},
    "No compression": {"compression": 0},
    "Neither: raw features": {"inhibition": 0, "compression": 0},
    "16 axes a class": {"rank": 16},
    "4 axes a class": {"rank": 4},
    "No axes: the shared covariance alone": {"rank": 0},
}


def report(entries: list[Entry], out: Path) -> None:
    cifar, digits = Shelf(entries), Shelf(entries, "kenyon/SplitDigits-v0")
    ablations = {name: cifar.find("mb-plus", **settings) for name, settings in ABLATIONS.items()}
    save_table(against(ablations["mb-plus"], "Change", ablations), out / "ablations")

    tasks: list[tuple[str, Shelf, dict[str, Any]]] = [
        ("CIFAR-100, 25 × 4", cifar, {}),
        ("CIFAR-100, 10 × 10", cifar, {"experiences": 10}),
        ("CIFAR-100, 50 × 2", cifar, {"experiences": 50}),
        ("Digits, 5 × 2", digits, {}),
    ]
    # Another backbone needs another --data, so it is run apart from the suite, and shown when it is there.
    backbones = {
        str(entry.env.params["backbone"]) for entry in cifar.entries if entry.agent.name == "mb-plus"
    }
    for backbone in sorted(backbones - {str(ablations["mb-plus"].env.params["backbone"])}):
        tasks.append((f"CIFAR-100, 25 × 4, {backbone}", cifar, {"backbone": backbone}))
    rows = []
    for name, shelf, task in tasks:
        ours, slda = shelf.find("mb-plus", task), shelf.find("slda", task)
        rows.append(
            {
                "Task": name,
                "mb-plus": format_score(ours),
                "slda": format_score(slda),
                "Difference": difference(ours, slda),
                "mb-plus memory": format_bytes(ours.memory_bytes),
                "CPU time a seed": format_seconds(sum(run.cpu_seconds for run in ours.runs) / len(ours.runs)),
            }
        )
    save_table(pd.DataFrame(rows), out / "tasks")
