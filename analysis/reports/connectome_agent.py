"""The report of the `connectome-agent` suite: real against shuffled wiring, and imperfect feedback."""

from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from kenyon.analysis.reports.differences import against, difference
from kenyon.analysis.reports.lookup import CIFAR100, Report, SuiteEntries
from kenyon.leaderboard.reports.figures import COLOURS, GREY, new_figure
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.text import format_score

CORRELATIONS = (0, 0.15, 0.3, 0.45, 0.76, 1)
IN_THE_FLY = (0.45, 0.76)  # over the α/β Kenyon cells, and over all of them: see `kenyon connectome`
CIRCUITS: dict[str, dict[str, Any]] = {
    "20,480 cells, 1 % active": {},
    "One hemisphere: 1,776 cells, 5 % active": {"cells": 1776, "sparsity": 0.05},
}


def report(suite: SuiteEntries) -> Report:
    find, rows = partial(suite.find, CIFAR100), []
    for name, settings in CIRCUITS.items():
        real, shuffled = (find("mb-connectome", shuffled=flag, **settings) for flag in (False, True))
        scores = {"Real wiring": format_score(real), "Shuffled": format_score(shuffled)}
        rows.append({"Circuit": name, **scores, "Real − shuffled": difference(real, shuffled)})
    yield "wiring", pd.DataFrame(rows)

    untied = [find("mb-replay", feedback_correlation=value) for value in CORRELATIONS]
    tied, without = find("mb-replay"), find("mb")
    names = {f"Correlation {value}": entry for value, entry in zip(CORRELATIONS, untied, strict=True)}
    yield "correlation", against(without, "Gain over no replay", names | {"Tied": tied})
    yield "correlation", _figure(untied, tied, without)


def _figure(untied: list[Entry], tied: Entry, without: Entry) -> Figure:
    figure, axes = new_figure()
    axes.axvspan(*IN_THE_FLY, color=COLOURS[2], alpha=0.15, lw=0, label="Measured in the fly")
    axes.axhline(tied.score.mean, color=COLOURS[1], ls="--", lw=1, label="Tied feedback")
    axes.axhline(without.score.mean, color=GREY, ls=":", lw=1, label="No replay")
    means = [entry.score.mean for entry in untied]
    margins = [entry.estimate().margin or 0 for entry in untied]
    axes.errorbar(CORRELATIONS, means, margins, fmt="o-", color=COLOURS[0], label="Untied feedback")
    axes.set(xlabel="Correlation of the feedback with the readout", ylabel="Final accuracy", ylim=(0, None))
    figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    return figure
