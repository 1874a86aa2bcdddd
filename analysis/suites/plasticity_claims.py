"""The report of the `plasticity-claims` suite: each network with and without the leak, and their gaps."""

from pathlib import Path
from statistics import fmean

import pandas as pd

from kenyon.analysis.scene_results import by_seed
from kenyon.analysis.suites.selection import entries_of
from kenyon.leaderboard.reports.tables import MISSING, format_metric, save_table
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.statistics import paired_difference

STREAMS = {"kenyon/SceneDetectionPaper-v0": "Leak", "kenyon/SceneDetection-v0": "No leak"}
GAPS = (
    ("M against A, plain readout", "M-FC", "A-FC"),
    ("M against A, rich readout", "M-Memo(A)", "A-Memo(A)"),
    ("A rich readout on M", "M-Memo(A)", "M-FC"),
    ("A rich readout on A", "A-Memo(A)", "A-FC"),
    ("A third layer", "MMA", "M-Memo(A)"),
)


def report(entries: list[Entry], out: Path) -> None:
    cases: dict[str, dict[object, Entry]] = {}
    for entry in entries_of("plasticity-claims", entries):
        case = f"{STREAMS[entry.env.id]}, {entry.agent.params['start']} start"
        cases.setdefault(case, {})[entry.agent.params["network"]] = entry
    cases = dict(sorted(cases.items()))
    networks = [
        {
            "Case": case,
            "Network": network,
            "R max by seed": by_seed(entry),
            "Accuracy there": format_metric(entry.metrics["accuracy_at_r_max"]),
            "Mean λ by layer": _decays(entry),
        }
        for case, found in cases.items()
        for network, entry in found.items()
    ]
    save_table(pd.DataFrame(networks), out / "networks")
    gaps = [
        {"Question": question, "Difference in R max": f"{first} − {second}"}
        | {case: _gap(found[first], found[second]) for case, found in cases.items()}
        for question, first, second in GAPS
    ]
    save_table(pd.DataFrame(gaps), out / "gaps")


def _decays(entry: Entry) -> str:
    return ", ".join(
        f"{fmean(run.summary[name] for run in entry.runs):.2f}" for name in entry.runs[0].summary
    )


def _gap(first: Entry, second: Entry) -> str:
    gap = paired_difference(first, second, "r_max")
    return format_metric(gap, 1, signed=True) if gap else MISSING
