"""Matplotlib's figures as SVG inside a page, where they take its colours and their dots are links."""

import io
import math
import warnings
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from itertools import count
from typing import Any
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.figure import Figure

from kenyon.leaderboard.ranking import Row, Table
from kenyon.leaderboard.reports.curves import Curve, Plot, draw_curves, draw_matrix, mean_matrix, plots
from kenyon.leaderboard.reports.figures import COLOURS, GREY, GRID_COLOUR, accuracy_against_memory, new_figure
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.text import format_bytes, format_score

# Matplotlib's colours, and the style sheet's variable that stands for each in either colour scheme.
_VARIABLES = {
    COLOURS[0]: "accent",
    COLOURS[1]: "cited",
    GREY: "muted",
    GRID_COLOUR: "rule",
    "#000000": "muted",
    "#ffffff": "card",
}
# Fainter where accuracy is lower, which reads the same on a light page and a dark one.
_SHADES = LinearSegmentedColormap.from_list("accuracy", [to_rgba("#2386d1", 0.06), to_rgba("#2386d1")])
_PANEL = (3.4, 2.6)
STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "svg.fonttype": "none",
    "axes.edgecolor": GRID_COLOUR,
    "ytick.major.size": 0,
}


class Drawings:
    """Draws one site's figures, within `matplotlib.rc_context(STYLE)`.

    Axes, ticks and labels take most of a figure's time, and are the same on many pages. So each such frame is
    drawn once, and a page lays its own data over it.
    """

    def __init__(self, link: Callable[[Entry], str]) -> None:
        self._link = link
        self._frames: dict[Hashable, tuple[Axes, Markup]] = {}
        self._drawn = count()

    def against_memory(self, table: Table, size: tuple[float, float]) -> Markup:
        """`size` is in inches."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, in its own fonts
            return self._svg(accuracy_against_memory(table.entries, size=size), table.rows)

    def panels(self, entry: Entry) -> Iterator[tuple[str, Markup]]:
        """The title and the SVG layers of each of an entry's figures."""
        for plot, curves in plots(entry).items():
            limits = _axis_limits(plot, curves)
            axes, frame = self._frame((plot, limits), partial(_curve_frame, plot, limits))
            draw_curves(axes, curves, COLOURS[0])
            yield plot.title, frame + self._data_layer(axes)
        if (matrix := mean_matrix(entry)) is not None:
            axes, frame = self._frame(len(matrix), partial(_matrix_frame, len(matrix)))
            draw_matrix(axes, matrix, cmap=_SHADES, aspect="auto")
            yield "Accuracy matrix", frame + self._data_layer(axes)

    def _frame(self, key: Hashable, prepare: Callable[[Figure, Axes], None]) -> tuple[Axes, Markup]:
        if key not in self._frames:
            figure, axes = new_figure(size=_PANEL)
            figure.set_layout_engine(None)
            figure.subplots_adjust(0.16, 0.17, 0.96, 0.96)
            prepare(figure, axes)
            self._frames[key] = axes, self._svg(figure)
            axes.set_axis_off()
            axes.set_title("", y=1)  # or each drawing would measure the hidden ticks, to place the title
            for colour_bar in figure.axes[1:]:
                colour_bar.set_visible(False)
        return self._frames[key]

    def _data_layer(self, axes: Axes) -> Markup:
        svg = self._svg(axes.figure)
        for artist in [*axes.lines, *axes.collections, *axes.images]:
            artist.remove()
        return svg

    def _svg(self, figure: Any, rows: list[Row] | None = None) -> Markup:
        out = io.StringIO()
        # Figures in one page share its ids, so each needs its own.
        with mpl.rc_context({"svg.hashsalt": str(next(self._drawn))}):
            figure.savefig(out, format="svg", transparent=True, metadata={"Date": None})
        drawn = ElementTree.fromstring(out.getvalue())
        svg = ElementTree.Element("svg", viewBox=drawn.attrib["viewBox"])
        svg.extend(part for part in drawn if not part.tag.endswith("metadata"))
        for element in list(svg.iter()):
            _fit_for_html(element)
            if element.tag == "g" and (name := element.attrib.pop("id", "")).startswith("entry-") and rows:
                self._as_link(element, rows[int(name.split("-")[1])])
        return Markup(ElementTree.tostring(svg, encoding="unicode"))

    def _as_link(self, element: ElementTree.Element, row: Row) -> None:
        element.tag = "a"
        element.attrib |= {"class": "dot", "href": self._link(row.entry), "tabindex": "-1"}
        title = ElementTree.SubElement(element, "title")
        title.text = f"{row.label}: {format_score(row.entry)} at {format_bytes(row.entry.memory_bytes)}"


def _fit_for_html(element: ElementTree.Element) -> None:
    """HTML needs no namespaces, and the style sheet chooses the colours."""
    element.tag = element.tag.rpartition("}")[2]
    element.attrib = {name.rpartition("}")[2]: value for name, value in element.attrib.items()}
    if style := element.get("style"):
        for colour, variable in _VARIABLES.items():
            style = style.replace(colour, f"var(--{variable})")
        element.set("style", style)


def _axis_limits(plot: Plot, curves: list[Curve]) -> tuple[float, float, float]:
    """The last x, and the range of y, rounded so that many entries share them."""
    last = max([1, *(x for curve in curves for x in curve.x)])
    heights = [1, *(y for curve in curves for y in curve.y)]
    if any(curve.margins for curve in curves):  # of accuracy by experience
        return last, 0, 1
    lowest = 0.5 if plot.log_x and min(heights) >= 0.5 else 0
    return _power_of_two(last), lowest, _power_of_two(max(heights))


def _power_of_two(value: float) -> float:
    return 2.0 ** math.ceil(math.log2(value))


def _curve_frame(plot: Plot, limits: tuple[float, float, float], figure: Figure, axes: Axes) -> None:
    last, low, high = limits
    plot.label(axes)
    room = 0.03 * (high - low)
    axes.set(xlim=(0.9, 1.1 * last) if plot.log_x else (0, 1.03 * last), ylim=(low - room, high + room))
    axes.locator_params("y", nbins=6, integer=high > 1, steps=[1, 2, 5, 10])


def _matrix_frame(experiences: int, figure: Figure, axes: Axes) -> None:
    image = draw_matrix(axes, np.full((experiences, experiences), np.nan), cmap=_SHADES, aspect="auto")
    figure.colorbar(image, cax=figure.add_axes((0.84, 0.62, 0.03, 0.3)), ticks=[0, 0.5, 1])
    image.remove()
