"""The look of every figure, saving in three formats, and score against memory."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from kenyon.leaderboard.labels import labels
from kenyon.leaderboard.scatter import pareto_front, place_labels
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.store import write_atomically
from kenyon.leaderboard.text import format_bytes, printable, shortened

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
GREY = "#777777"
_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": mpl.rcsetup.cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
}
# Without dates, the same entries give the same bytes.
_METADATA: dict[str, dict[str, None]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


def new_figure(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] = (7.0, 4.4), **subplots: Any
) -> tuple[Figure, Any]:
    """Like `pyplot.subplots`, with `size` in inches, but needs no display and changes no global state."""
    with mpl.rc_context(_STYLE):
        figure = Figure(figsize=size, layout="constrained")
        return figure, figure.subplots(rows, columns, **subplots)


def save_figure(figure: Figure, stem: Path) -> None:
    """Writes stem.png, stem.svg and stem.pdf."""
    # Journals refuse the Type 3 fonts that a PDF gets by default.
    with mpl.rc_context({"svg.hashsalt": "kenyon", "pdf.fonttype": 42}):
        for suffix, metadata in _METADATA.items():
            out = io.BytesIO()
            figure.savefig(out, format=suffix, dpi=130, metadata=metadata)
            write_atomically(Path(f"{stem}.{suffix}"), out.getvalue())


def plain(text: str, limit: int = 60) -> str:
    """Someone else's text for a label: between dollar signs, Matplotlib would read it as a formula."""
    return printable(shortened(text, limit)).replace("$", r"\$")


def accuracy_against_memory(entries: Sequence[Entry], names: Sequence[str] | None = None) -> Figure:
    """The headline figure of one task's entries against measured memory, with the Pareto front.

    `names` replaces the labels made from the settings. An entry with `unranked` set is drawn hollow.
    """
    figure, axes = new_figure(size=(8.0, 5.0))
    points = [(max(entry.memory_bytes, 1.0), entry.score.mean) for entry in entries]
    competing = [index for index, entry in enumerate(entries) if not entry.unranked]
    front = [competing[index] for index in pareto_front([points[index] for index in competing])]
    steps = [points[index] for index in front]
    axes.step([x for x, _ in steps], [y for _, y in steps], where="post", lw=1.2, label="Pareto front")
    for index, (entry, (x, y)) in enumerate(zip(entries, points, strict=True)):
        colour = COLOURS[0] if index in front else GREY
        margin = entry.score.ci95 and entry.score.ci95[1] - y
        axes.errorbar(x, y, margin, fmt="o", ms=5, lw=1, color=colour, mfc="w" if entry.unranked else colour)
    axes.set(xscale="log", xlabel="Measured memory")
    if entries[0].task == "scenes":
        axes.set_yscale("symlog", base=2, linthresh=1, linscale=0.5)
        axes.yaxis.set_major_formatter("{x:g}")
    axes.set_ylabel("$R_{max}$" if entries[0].task == "scenes" else "Final accuracy")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: format_bytes(value)))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.margins(0.08)
    low, high = axes.get_xlim()
    axes.set_xlim(min(low, high / 12), high)  # a decade always holds a labelled tick
    axes.grid(True)
    figure.legend(loc="outside upper right", frameon=False, fontsize=9)
    order = sorted(range(len(entries)), key=lambda index: (index not in front, -points[index][1]))
    texts = names or labels(entries)
    _name_points(figure, axes, [points[index] for index in order], [texts[index] for index in order])
    return figure


def _name_points(figure: Figure, axes: Axes, points: list[tuple[float, float]], names: list[str]) -> None:
    leader = {"arrowstyle": "-", "color": "#bbbbbb", "lw": 0.6, "shrinkA": 0, "shrinkB": 4}
    figure.draw_without_rendering()
    texts = [axes.text(*point, plain(name, 40), size=8) for point, name in zip(points, names, strict=True)]
    sizes = [(text.get_window_extent().width + 2, text.get_window_extent().height + 1) for text in texts]
    pixels = [(x, y) for x, y in axes.transData.transform(points)]
    centres = place_labels(pixels, sizes, tuple(axes.bbox.extents))
    for text, point, centre in zip(texts, points, centres, strict=True):
        text.remove()
        if centre:
            where = tuple(axes.transData.inverted().transform(centre))
            axes.annotate(text.get_text(), point, where, size=8, ha="center", va="center", arrowprops=leader)
