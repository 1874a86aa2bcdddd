"""The report of the `scenes-sizes` suite: R max against bytes of state, for each family."""

from pathlib import Path

from matplotlib.ticker import NullFormatter

from kenyon.analysis.suites.selection import entries_of
from kenyon.leaderboard.references import PAPER_FIGURES
from kenyon.leaderboard.reports.figures import GREY, new_figure, save_figure
from kenyon.leaderboard.reports.tables import format_bytes
from kenyon.leaderboard.schema import Entry

PAPER_BYTES, PAPER_R_MAX = 15_000, PAPER_FIGURES["M-Memo(A)"]


def report(entries: list[Entry], out: Path) -> None:
    entries = entries_of("scenes-sizes", entries)
    figure, panel = new_figure(size=(8, 4.6))
    for name in dict.fromkeys(entry.agent.name for entry in entries):
        family = sorted(
            (entry.memory_bytes, entry.score.mean) for entry in entries if entry.agent.name == name
        )
        panel.plot(*zip(*family, strict=True), "o-", label=name)
    panel.plot(PAPER_BYTES, PAPER_R_MAX, "*", ms=13, color=GREY, label="The paper, with its leak")
    panel.set_yscale("symlog", base=2, linthresh=1, linscale=0.5)
    panel.set(xscale="log", xlabel="State of one stream", ylabel="R max", ylim=(-0.3, None))
    panel.xaxis.set_major_formatter(lambda value, _: format_bytes(value))
    panel.xaxis.set_minor_formatter(NullFormatter())
    panel.yaxis.set_major_formatter("{x:g}")
    panel.grid()
    figure.legend(loc="outside right upper", frameon=False)
    save_figure(figure, out / "r-max-by-state")
