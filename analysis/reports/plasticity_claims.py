"""The report of the `plasticity-claims` suite: each network with and without the leak, and their gaps."""

from statistics import fmean

import pandas as pd

from kenyon.analysis.reports.differences import difference
from kenyon.analysis.reports.lookup import PAPER_SCENES, SCENES, Report, SuiteEntries
from kenyon.analysis.reports.scene_results import by_seed
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.text import format_metric

STREAMS = {PAPER_SCENES: "Leak", SCENES: "No leak"}
GAPS = (
    ("M against A, plain readout", "M-FC", "A-FC"),
    ("M against A, rich readout", "M-Memo(A)", "A-Memo(A)"),
    ("A rich readout on M", "M-Memo(A)", "M-FC"),
    ("A rich readout on A", "A-Memo(A)", "A-FC"),
    ("A third layer", "MMA", "M-Memo(A)"),
)


def report(suite: SuiteEntries) -> Report:
    cases: dict[str, dict[object, Entry]] = {}
    for request, entry in suite.runs:
        case = f"{STREAMS[request.env]}, {request.agent_params['start']} start"
        cases.setdefault(case, {})[request.agent_params["network"]] = entry
    cases = dict(sorted(cases.items()))
    networks = [
        {
            "Case": case,
            "Network": network,
            "R max by seed": by_seed(entry),
            "Accuracy there": format_metric(entry.estimates()["accuracy_at_r_max"]),
            "Mean λ by layer": _decays(entry),
        }
        for case, found in cases.items()
        for network, entry in found.items()
    ]
    yield "networks", pd.DataFrame(networks)
    gaps = [
        {"Question": question, "Difference in R max": f"{first} − {second}"}
        | {case: difference(found[first], found[second], digits=1) for case, found in cases.items()}
        for question, first, second in GAPS
    ]
    yield "gaps", pd.DataFrame(gaps)


def _decays(entry: Entry) -> str:
    return ", ".join(
        f"{fmean(run.summary[name] for run in entry.runs):.2f}" for name in entry.runs[0].summary
    )
