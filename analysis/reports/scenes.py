"""The reports of the `scenes`, `scenes-ablations` and `scenes-sizes` suites."""

import pandas as pd
from matplotlib.ticker import NullFormatter

from kenyon.analysis.reports.lookup import (
    PAPER_SCENES,
    SCENES,
    Report,
    SuiteEntries,
    paper_figure,
)
from kenyon.analysis.reports.scene_results import plot_accuracy_by_interval, result_cells, scene_runs
from kenyon.leaderboard.reports.figures import GREY, new_figure
from kenyon.leaderboard.text import format_bytes, format_settings

PAPER_BYTES = 15_000


def report(suite: SuiteEntries) -> Report:
    """A table for each environment, and accuracy against interval."""
    entries = sorted(suite.entries, key=lambda entry: -entry.score.mean)
    for env in {entry.env.id for entry in entries}:
        rows = [{"Agent": entry.agent.name} | result_cells(entry) for entry in entries if entry.env.id == env]
        yield env.removeprefix("kenyon/"), pd.DataFrame(rows)

    figure, panel = new_figure(size=(8, 4))
    standard = [entry for entry in entries if entry.env.id == SCENES]
    plot_accuracy_by_interval(panel, {entry.agent.name: scene_runs(entry)[0] for entry in standard})
    panel.set_xscale("log", base=2)
    panel.xaxis.set_major_formatter("{x:g}")
    yield "accuracy", figure


def ablations_report(suite: SuiteEntries) -> Report:
    """What each part of an agent buys."""
    for agent in {entry.agent.name for entry in suite.entries}:
        rows = [
            {"Settings": format_settings(entry.agent.changed) or "defaults"} | result_cells(entry)
            for entry in suite.entries
            if entry.agent.name == agent
        ]
        yield agent, pd.DataFrame(rows).drop(columns="CPU time a seed")


def sizes_report(suite: SuiteEntries) -> Report:
    """R max against bytes of state, for each family."""
    figure, panel = new_figure(size=(8, 4.6))
    for name in dict.fromkeys(entry.agent.name for entry in suite.entries):
        family = sorted(
            (entry.memory_bytes, entry.score.mean) for entry in suite.entries if entry.agent.name == name
        )
        panel.plot(*zip(*family, strict=True), "o-", label=name)
    paper_r_max = paper_figure(PAPER_SCENES, "M-Memo(A)")
    panel.plot(PAPER_BYTES, paper_r_max, "*", ms=13, color=GREY, label="The paper, with its leak")
    panel.set_yscale("symlog", base=2, linthresh=1, linscale=0.5)
    panel.set(xscale="log", xlabel="State of one stream", ylabel="R max", ylim=(-0.3, None))
    panel.xaxis.set_major_formatter(lambda value, _: format_bytes(value))
    panel.xaxis.set_minor_formatter(NullFormatter())
    panel.yaxis.set_major_formatter("{x:g}")
    panel.grid()
    figure.legend(loc="outside right upper", frameon=False)
    yield "r-max-by-state", figure
