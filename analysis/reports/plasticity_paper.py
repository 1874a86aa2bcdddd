"""The report of the `plasticity-paper` suite: the paper's Tables 1-4 and Figures 3-5, beside ours."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kenyon.agents.plastic.network import plan_of
from kenyon.analysis.reports.lookup import Report, SuiteEntries
from kenyon.analysis.reports.scene_results import format_r_max, plot_accuracy_by_interval, scene_runs
from kenyon.leaderboard.reports.figures import COLOURS, PAPER_COLOUR, new_figure
from kenyon.leaderboard.schema import Entry, SceneRun

READOUTS = ("FC", "Nonl", "Dyn(M)", "Dyn(A)", "Memo(M)", "Memo(A)")
TABLE_1 = [*(f"{layer}-{readout}" for layer in "MA" for readout in READOUTS), "Stack"]
PAPER_TABLE_1 = {
    50: dict(zip(TABLE_1, (5, 7, 9, 9, 8, 9, 6, 4, 4, 4, 4, 4, 6), strict=True)),
    100: dict(zip(TABLE_1, (9, 10, 12, 13, 9, 14, 9, 7, 5, 5, 5, 5, 7), strict=True)),
}


class Row(NamedTuple):
    name: str
    widths: tuple[int, ...]
    r_max: int
    decays: tuple[float, ...] = ()


# The paper's rows. Table 4's suffixes are read as per-synapse ("hh") and scalar ("ss") η.
PAPER_TABLE_2 = [
    Row("MA", (25, 25), 7),
    Row("MM", (25, 25), 6),
    Row("MAA", (17, 17, 17), 2),
    Row("MAM", (17, 17, 17), 5),
    Row("MMA", (17, 17, 17), 4),
    Row("MMM", (17, 17, 17), 3),
    Row("MMMA", (13, 13, 13, 13), 2),
    Row("MMMA", (20, 15, 10, 5), 4),
]
PAPER_TABLE_3 = [
    Row("MA", (60, 60), 12),
    Row("MAA", (40, 40, 40), 5),
    Row("MAM", (40, 40, 40), 5),
    Row("MMA", (40, 40, 40), 10),
    Row("MMM", (40, 40, 40), 6),
    Row("MMMA", (30, 30, 30, 30), 8),
    Row("MMMA", (40, 30, 20, 10), 6),
]
PAPER_TABLE_4 = [
    Row("1LA", (50,), 4, (0.97,)),
    Row("1LM", (50,), 3, (0.95,)),
    Row("MAhh", (25, 25), 7, (0.99, 0.19)),
    Row("MA", (60, 60), 12, (0.99, 0.23)),
    Row("MMhh", (25, 25), 6, (0.99, 0.0039)),
    Row("MMss", (25, 25), 3, (0.99, 0.16)),
    Row("AA", (25, 25), 2, (0.84, 0.79)),
    Row("AM", (25, 25), 2, (0.81, 0.86)),
    Row("MAA", (17, 17, 17), 2, (0.88, 0.71, 0.51)),
    Row("MAA", (40, 40, 40), 5, (0.96, 0.74, 0.33)),
    Row("MAM", (17, 17, 17), 5, (0.98, 0.25, 0.97)),
    Row("MAM", (40, 40, 40), 5, (0.96, 0.6, 0.46)),
    Row("MMA", (17, 17, 17), 4, (0.98, 0.97, 0.09)),
    Row("MMA", (40, 40, 40), 10, (0.99, 0.99, 0.14)),
    Row("MMM", (17, 17, 17), 3, (0.93, 0.96, 0.26)),
    Row("MMM", (40, 40, 40), 6, (0.97, 0.97, 0.271)),
    Row("MMMA", (13, 13, 13, 13), 2, (0.86, 0.86, 0.40, 0.90)),
    Row("MMMA", (20, 15, 10, 5), 4, (0.97, 0.82, 0.18, 0.98)),
    Row("MMMA", (30, 30, 30, 30), 8, (0.99, 0.89, 0.98, 0.16)),
]


class Results:
    """The first seed of each network, found by its structure, since MA and M-Memo(A) name the same one."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self._runs = {}
        for entry in entries:
            params: Any = entry.agent.params
            key = _key(params["network"], params["size"], params["widths"], params["eta"])
            self._runs[key] = scene_runs(entry)[0]

    def named(self, network: str, size: int) -> SceneRun | None:
        return self._runs.get(_key(network, size, None, "synapse"))

    def of_row(self, row: Row) -> SceneRun | None:
        eta = "scalar" if row.name.endswith("ss") else "synapse"
        return self._runs.get(_key(row.name.removeprefix("1L").rstrip("hs"), 0, row.widths, eta))


def report(suite: SuiteEntries) -> Report:
    results = Results(suite.entries)
    first = {
        f"Size {size}: {source}": [
            paper[network] if source == "paper" else _cell(results.named(network, size))
            for network in TABLE_1
        ]
        for size, paper in PAPER_TABLE_1.items()
        for source in ("paper", "ours")
    }
    yield "table-1", pd.DataFrame({"Network": TABLE_1} | first)
    for number, rows in (2, PAPER_TABLE_2), (3, PAPER_TABLE_3), (4, PAPER_TABLE_4):
        yield f"table-{number}", pd.DataFrame([_line(row, results.of_row(row)) for row in rows])
    yield "figure-3", _figure_3(results)
    yield "figure-4", _figure_4(results)
    yield "figure-5", _figure_5(results)


def _key(network: str, size: int, widths: Any, eta: str) -> str:
    return repr((plan_of(network, size, widths), eta))


def _r_max(run: SceneRun | None) -> float:
    return np.nan if run is None else run.levels[-1].interval if run.levels else 0


def _cell(run: SceneRun | None) -> str:
    return "not run" if run is None else format_r_max(run)


def _line(row: Row, run: SceneRun | None) -> dict[str, object]:
    line = {
        "Network": row.name,
        "Units": ", ".join(map(str, row.widths)),
        "R max: paper": row.r_max,
        "R max: ours": _cell(run),
    }
    if row.decays:
        for source, decays in ("paper", row.decays), ("ours", run.summary.values() if run else ()):
            line[f"λ by layer: {source}"] = ", ".join(f"{decay:.2f}" for decay in decays)
    return line


def _figure_3(results: Results) -> Figure:
    figure, axes = new_figure(2, size=(9, 5.4), sharex=True, sharey=True)
    places = np.arange(len(TABLE_1))
    for panel, (size, paper) in zip(axes, PAPER_TABLE_1.items(), strict=True):
        runs = [results.named(network, size) for network in TABLE_1]
        panel.bar_label(panel.bar(places - 0.2, list(paper.values()), 0.4, color=PAPER_COLOUR, label="Paper"))
        panel.bar_label(
            panel.bar(places + 0.2, list(map(_r_max, runs)), 0.4, label="Ours"), list(map(_cell, runs))
        )
        panel.set(title=f"Size {size}", ylabel="R max")
        panel.margins(y=0.15)
        panel.locator_params("y", integer=True)
    axes[1].set_xticks(places, TABLE_1, rotation=35, ha="right")
    axes[0].legend(frameon=False, ncols=2)
    return figure


def _figure_4(results: Results) -> Figure:
    figure, axes = new_figure(1, 2, size=(10, 4.2), sharey=True)
    shallow = {
        name: results.named(name, 100)
        for name in ("M-FC", "A-FC", "Stack", "M-Dyn(A)", "M-Memo(A)", "A-Memo(A)")
    }
    deep = {f"{row.name} {', '.join(map(str, row.widths))}": results.of_row(row) for row in PAPER_TABLE_3}
    for panel, title, runs in zip(
        axes, ("Size 100", "Depth, at about 120 units"), (shallow, deep), strict=True
    ):
        plot_accuracy_by_interval(panel, {name: run for name, run in runs.items() if run})
        panel.set_title(title)
    return figure


def _figure_5(results: Results) -> Figure:
    figure, axes = new_figure(1, 2, size=(10, 3.8), sharey=True)
    for panel, size in zip(axes, PAPER_TABLE_1, strict=True):
        _m_against_a(panel, results, size)
    axes[0].set_ylabel("R max")
    axes[0].legend(frameon=False, ncols=2, loc="upper left")
    return figure


def _m_against_a(panel: Axes, results: Results, size: int) -> None:
    for layer, colour in zip("MA", COLOURS, strict=False):
        names = [f"{layer}-{readout}" for readout in READOUTS]
        ours = [_r_max(results.named(name, size)) for name in names]
        panel.plot(READOUTS, ours, "o-", color=colour, label=f"{layer}, ours")
        paper = [PAPER_TABLE_1[size][name] for name in names]
        panel.plot(READOUTS, paper, "o:", color=colour, mfc="white", label=f"{layer}, paper")
    panel.set(title=f"Size {size}", xlabel="Readout")
