"""The site's charts in pixels, for templates/charts.html to draw. Matplotlib would take a second a page."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from kenyon.leaderboard.columns import COLUMNS
from kenyon.leaderboard.ranking import Row, Table
from kenyon.leaderboard.references import references_for
from kenyon.leaderboard.reports import scatter
from kenyon.leaderboard.reports.curves import Plot, mean_matrix
from kenyon.leaderboard.reports.scatter import Box, Point
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.text import format_bytes, format_count

_LETTER, _LINE = 6.2, 14  # the room that a label needs, in pixels
_MATRIX_CELLS = 50  # a side; past this the cells would be too small to see
_MAX_CURVES = 20


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: dict[float, str]
    warp: Callable[[float], float] = float

    def share(self, value: float) -> float:
        """From 0 at the axis's start to 1 at its end, and never beyond."""
        start, end = self.warp(self.low), self.warp(self.high)
        return (self.warp(min(max(value, self.low), self.high)) - start) / (end - start)


@dataclass(frozen=True)
class Canvas:
    width: int
    height: int
    x_axis: Axis
    y_axis: Axis

    @property
    def area(self) -> Box:
        return 52, 10, self.width - 16, self.height - 44

    def x(self, value: float) -> float:
        return round(self.area[0] + self.x_axis.share(value) * (self.area[2] - self.area[0]), 1)

    def y(self, value: float) -> float:
        return round(self.area[3] - self.y_axis.share(value) * (self.area[3] - self.area[1]), 1)

    def pixels(self, points: Iterable[Point]) -> list[Point]:
        return [(self.x(x), self.y(y)) for x, y in points]


@dataclass(frozen=True)
class Dot:
    row: Row
    at: Point
    kind: str
    bar: list[Point]
    name: str
    name_box: Box | None
    leader: list[Point]


@dataclass(frozen=True)
class MemoryChart:
    canvas: Canvas
    dots: list[Dot]
    front: list[Point]
    references: list[tuple[float, str]]


@dataclass(frozen=True)
class CurveChart:
    title: str
    canvas: Canvas
    lines: list[list[Point]]
    bands: list[list[Point]]


@dataclass(frozen=True)
class MatrixChart:
    canvas: Canvas
    paths: dict[float, str]  # for each accuracy, the outlines of its cells


def score_axis(table: Table) -> Axis:
    title = COLUMNS[table.task][0].heading
    values = [entry.score.mean for entry in table.entries] + [r.value for r in references_for(table.env)]
    if table.task == "scenes":
        return _doubling_axis(title, 0, 1.3 * max(values))
    return _linear_axis(title, 0, min(1.05 * max(values), 1))


def memory_chart(table: Table, width: int, height: int) -> MemoryChart:
    entries = table.entries
    points, front, eligible = (
        scatter.points_of(entries),
        scatter.front_of(entries),
        scatter.contenders(entries),
    )
    canvas = Canvas(width, height, _memory_axis([x for x, _ in points], width // 70), score_axis(table))
    left, _, right, _ = canvas.area
    pixels = canvas.pixels(points)
    stairs = scatter.staircase([pixels[index] for index in front])
    stairs += [(right, y) for _, y in stairs[-1:]]
    references = [(canvas.y(reference.value), reference.label) for reference in references_for(table.env)]
    bars = {i: canvas.pixels((points[i][0], end) for end in entries[i].score.ci95 or ()) for i in eligible}
    taken = [box for line in [stairs, *bars.values()] for box in scatter.boxes_along(line)]
    for y, label in references:
        taken += [(left, y - 1, right, y + 1), (right - 8 - _LETTER * len(label), y - _LINE - 3, right, y)]
    names = scatter.point_names(entries)
    sizes = {index: (_LETTER * len(name) + 2, float(_LINE)) for index, name in names.items()}
    boxes = scatter.place_labels(pixels, sizes, taken, (left, 0, width, canvas.area[3]))
    dots = []
    for index, (row, at) in enumerate(zip(table.rows, pixels, strict=True)):
        kind = "front" if index in front else "behind" if index in eligible else "hollow"
        box = boxes.get(index)
        leader = scatter.leader(at, box) if box else []
        dots.append(Dot(row, at, kind, bars.get(index, []), names.get(index, ""), box, leader))
    return MemoryChart(canvas, dots[::-1], stairs, references)  # the best are drawn last, on top


def curve_chart(plot: Plot) -> CurveChart:
    curves = plot.curves[:_MAX_CURVES]
    xs = [x for curve in curves for x in curve.x] or [1]
    ys = [y for curve in curves for y in curve.y] or [1]
    if plot.log_x:
        x_axis, lowest = _doubling_axis(plot.x_label, 1, max(xs)), min(*ys, 0.9)
    else:
        x_axis, lowest = _linear_axis(plot.x_label, 0, max(xs), whole=True), 0
    canvas = Canvas(360, 270, x_axis, _linear_axis(plot.y_label, lowest, max(*ys, 1), whole=max(ys) > 1))
    lines = [canvas.pixels(zip(curve.x, curve.y, strict=True)) for curve in curves]
    return CurveChart(plot.title, canvas, lines, [canvas.pixels(c.band) for c in curves if c.margins])


def matrix_chart(entry: Entry) -> MatrixChart | None:
    matrix = mean_matrix(entry)
    if not (count := len(matrix)):
        return None
    ticks = {k: text for k, text in _linear_axis("", 0, count, whole=True).ticks.items() if 1 <= k <= count}
    tested = Axis("Tested on experience", 0.5, count + 0.5, ticks)
    after = Axis("After experience", -count - 0.5, -0.5, {-k: text for k, text in ticks.items()})  # downwards
    canvas = Canvas(360, 270, tested, after)
    stride = math.ceil(count / _MATRIX_CELLS)
    width, height = canvas.x(0.5 + stride) - canvas.x(0.5), canvas.y(-0.5 - stride) - canvas.y(-0.5)
    lefts = [f"M{canvas.x(j + 0.5)} " for j in range(count)]
    paths: dict[float, str] = defaultdict(str)
    for i in range(0, count, stride):
        outline = f"{canvas.y(-i - 0.5)}h{width:.1f}v{height:.1f}h{-width:.1f}z"
        for j in range(0, i + 1, stride):
            paths[round(matrix[i][j], 2)] += lefts[j] + outline
    return MatrixChart(canvas, paths)


def _linear_axis(title: str, low: float, high: float, *, whole: bool = False) -> Axis:
    """Widened to round ticks, of which there are about five."""
    span = max(high - low, 1 if whole else 0.1)
    decade = 10 ** math.floor(math.log10(span / 5))
    step = max(next(m * decade for m in (1, 2, 5, 10) if span / (m * decade) <= 6), whole)
    first, last = math.floor(low / step + 1e-9), math.ceil((low + span) / step - 1e-9)
    ticks = {float(k * step): format_count(k * step) for k in range(first, last + 1)}
    return Axis(title, first * step, last * step, ticks)


def _doubling_axis(title: str, low: int, high: float) -> Axis:
    """Logarithmic from 1 up, with 0 one step below 1."""
    high = max(high, 2)
    top = math.floor(math.log2(high))
    powers = [2**k for k in range(0, top + 1, 1 + top // 10)]
    ticks = {float(value): f"{value:g}" for value in (low, *powers)}
    return Axis(title, low, high, ticks, lambda value: math.log2(value) if value >= 1 else value - 1)


def _memory_axis(sizes: Sequence[float], most_ticks: int) -> Axis:
    low, high = math.log10(min(sizes)) - 0.35, math.log10(max(sizes)) + 0.35
    low = min(low, high - 1.5)
    decades = range(max(math.ceil(low), 0), math.floor(high) + 1)
    ticks = {10.0**k: format_bytes(10.0**k) for k in decades[:: math.ceil(len(decades) / most_ticks)]}
    return Axis("Measured memory", 10**low, 10**high, ticks, math.log10)
