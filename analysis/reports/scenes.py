"""The reports of the `scenes`, `scenes-ablations` and `scenes-sizes` suites."""

import math

import pandas as pd
from matplotlib.ticker import NullFormatter

from kenyon.analysis.reports.lookup import (
    PAPER_SCENES,
    SCENES,
    Report,
    SuiteEntries,
    paper_figure,
)
from kenyon.analysis.reports.scene_results import result_cells, scene_runs
from kenyon.leaderboard.reports.figures import COLOURS, GREY, new_figure
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.text import format_bytes, format_settings

VIDEO = "kenyon/VideoScenes-v0"
PAPER_BYTES = 15_000
# Two thirds of the scenes are novel, so 1.5 % of them may be false alarms.
# At that rate a Bloom filter needs this many bits for each scene.
BLOOM_BITS = -math.log(0.015) / math.log(2) ** 2


def report(suite: SuiteEntries) -> Report:
    """A table for each environment, and hits and false alarms against lag."""
    entries = sorted(suite.entries, key=lambda entry: (bool(entry.hand_built), -entry.score.mean))
    for env in {entry.env.id for entry in entries}:
        rows = [
            {"Agent": entry.agent.name + ", hand-built" * bool(entry.hand_built)} | result_cells(entry)
            for entry in entries
            if entry.env.id == env
        ]
        yield env.removeprefix("kenyon/"), pd.DataFrame(rows)

    shown = [env for env in (SCENES, VIDEO) if any(entry.env.id == env for entry in entries)]
    figure, panels = new_figure(2, len(shown), size=(9, 5.5), sharex="col", sharey="row", squeeze=False)
    names = list(dict.fromkeys(entry.agent.name for entry in entries if entry.score.mean))
    for env, column in zip(shown, panels.T, strict=True):
        for entry in (entry for entry in entries if entry.env.id == env and entry.score.mean):
            lags, *rates = zip(*scene_runs(entry)[0].rates_by_lag, strict=True)
            colour, dashes = (
                COLOURS[names.index(entry.agent.name) % len(COLOURS)],
                "--" if entry.hand_built else "-",
            )
            for panel, rate in zip(column, rates, strict=True):
                panel.plot(lags, rate, f".{dashes}", lw=1.2, color=colour, label=entry.agent.name)
        column[0].set_title(env.removeprefix("kenyon/"))
        column[1].set_xscale("log", base=2)
        column[1].set_xlabel("Lag, in scenes")
        column[1].xaxis.set_major_formatter("{x:g}")
    panels[0, 0].set_ylabel("Hits")
    panels[1, 0].set_ylabel("False alarms")
    lines = {line.get_label(): line for panel in panels[0] for line in panel.lines}
    figure.legend(lines.values(), lines, loc="outside right upper", frameon=False)
    yield "rates-by-lag", figure


def ablations_report(suite: SuiteEntries) -> Report:
    """What each part of an agent buys."""
    for agent in {entry.agent.name for entry in suite.entries}:
        own = [entry for entry in suite.entries if entry.agent.name == agent]
        rows = [{"Settings": _change(entry), "R max": result_cells(entry)["By seed"]} for entry in own]
        yield agent, pd.DataFrame(rows)


def _change(entry: Entry) -> str:
    usual = "defaults" if entry.metrics["frames_trained"].mean else "untrained"
    return (format_settings(entry.agent.changed) or usual) + ", on video" * (entry.env.id == VIDEO)


def sizes_report(suite: SuiteEntries) -> Report:
    """R max against bytes of state, for each family."""
    figure, panel = new_figure(size=(8, 4.6))
    for name in dict.fromkeys(entry.agent.name for entry in suite.entries):
        family = sorted((e for e in suite.entries if e.agent.name == name), key=lambda e: e.memory_bytes)
        sizes, scores = [e.memory_bytes for e in family], [e.score for e in family]
        margins, line = [score.margin or 0 for score in scores], "o--" if family[0].hand_built else "o-"
        panel.errorbar(sizes, [score.mean for score in scores], margins, fmt=line, ms=4, label=name)
    ends = [min(entry.memory_bytes for entry in suite.entries), PAPER_BYTES]
    panel.plot(
        ends, [8 * size / BLOOM_BITS for size in ends], ":", color=GREY, label="A Bloom filter's bound"
    )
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
