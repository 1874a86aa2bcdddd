"""The look of every figure, saving in three formats, and score against memory."""

import io
import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, NullLocator
from matplotlib.transforms import Bbox

from kenyon.data.files import write_atomically
from kenyon.leaderboard.ranking import references_of
from kenyon.leaderboard.reports import scatter
from kenyon.leaderboard.reports.scatter import Point
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.text import format_bytes, format_value, printable, shortened

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
GREY = "#777777"
GRID_COLOUR = "#e6e6e6"
PAPER_COLOUR = "#bbbbbb"  # of a paper's figure, drawn beside ours
_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": GRID_COLOUR,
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


def as_label(text: str, limit: int = 60) -> str:
    """Someone else's text for a label: between dollar signs, Matplotlib would read it as a formula."""
    return printable(shortened(text, limit)).replace("$", r"\$")


def accuracy_against_memory(
    entries: Sequence[Entry], names: Sequence[str] | None = None, *, size: tuple[float, float] = (8.0, 5.0)
) -> Figure:
    """The ranking metric of one table's entries against measured memory, with the Pareto front.

    `names` replaces the labels made from the settings. Entries that cannot be on the front are hollow.
    """
    figure, axes = new_figure(size=size)
    points, front = scatter.points_of(entries), scatter.front_of(entries)
    eligible = set(scatter.eligible_for_front(entries))
    stairs = scatter.staircase([points[index] for index in front])
    axes.plot(*zip(*stairs, strict=True), color=COLOURS[0], alpha=0.4, lw=1.2, label="Pareto front")
    colours = [COLOURS[0] if index in front else GREY for index in range(len(entries))]
    intervals = [entry.estimate().ci95 or (entry.score.mean,) * 2 for entry in entries]
    bars = [[(x, low), (x, high)] for (x, _), (low, high) in zip(points, intervals, strict=True)]
    axes.add_collection(LineCollection(bars, colors=colours, lw=1, alpha=0.7))
    for index, colour in reversed(list(enumerate(colours))):  # the best on top
        face = colour if index in eligible else "white"
        axes.plot(*points[index], "o", ms=5, color=colour, mfc=face)
    references = references_of(entries)
    for reference, dashes in zip(references, itertools.cycle(["--", ":"])):
        axes.axhline(reference.value, color=COLOURS[1], lw=1, ls=dashes, label=as_label(reference.label))
    _scale_axes(axes, entries)
    lines = [stairs, *bars, *([(x, reference.value) for x in axes.get_xlim()] for reference in references)]
    if front or references:
        inches = max(2.5, 0.6 + 0.06 * max((len(reference.label) for reference in references), default=0))
        columns = max(1, int(size[0] / inches))
        figure.legend(loc="outside lower center", ncols=columns, frameon=False, fontsize=8.5)
    figure.draw_without_rendering()
    _name_points(axes, points, dict(enumerate(names)) if names else scatter.point_names(entries), lines)
    return figure


def _scale_axes(axes: Axes, entries: Sequence[Entry]) -> None:
    info = entries[0].metric_infos[0]
    direction = " (lower is better)" * info.lower_is_better
    axes.set(xscale="log", xlabel="Measured memory", ylabel=as_label(info.heading) + direction)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: format_bytes(value)))
    axes.xaxis.set_minor_locator(NullLocator())
    if scatter.spans_decades(entries):
        axes.set_yscale("symlog", base=2, linthresh=1, linscale=0.5)
        axes.yaxis.set_major_formatter("{x:g}")
    if info.format not in ("fraction", "decimal"):
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: format_value(info, value)))
    axes.margins(0.08)
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    # The interval of two seeds can reach far below what is possible.
    if min(entry.score.mean for entry in entries) >= 0:
        bottom = max(bottom, -min(0.03 * top, 0.3))
    axes.set(xlim=(min(left, right / 12), right), ylim=(bottom, top))  # a decade holds a labelled tick
    axes.grid(True)


def _name_points(axes: Axes, points: list[Point], names: dict[int, str], lines: list[list[Point]]) -> None:
    """Writes each name clear of the points, `lines` and the other names. One with no room is hidden."""
    to_pixels, to_data = axes.transData.transform, axes.transData.inverted().transform
    dots = to_pixels(points)
    pieces = [piece for line in lines for piece in itertools.pairwise(line)]  # each is level or upright
    taken = [Bbox(np.sort(to_pixels(piece), axis=0)).padded(1) for piece in pieces]
    taken += [Bbox([dot, dot]).padded(4) for dot in dots]
    for index, name in names.items():
        text = axes.text(*points[index], as_label(name), size=8, ha="center", va="center", in_layout=False)
        dot, extent = dots[index], text.get_window_extent().padded(1)
        box = scatter.free_place(dot, (extent.width, extent.height), taken, axes.bbox)
        text.set(visible=box is not None)
        if box is not None:
            taken.append(box)
            text.set(position=to_data(box.get_points().mean(axis=0)))
            nearest = dot.clip(box.min, box.max)
            if math.dist(dot, nearest) > 10:  # too far to tell whose name it is
                axes.plot(*to_data([dot, nearest]).T, color=GREY, alpha=0.5, lw=0.6, zorder=1)
