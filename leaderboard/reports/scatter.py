"""The geometry of score against memory: the Pareto front, and room for the labels."""

import itertools
import math
from collections.abc import Iterator, Sequence

from kenyon.leaderboard.labels import labels
from kenyon.leaderboard.ranking import why_unranked
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.text import shortened

Point = tuple[float, float]
Box = tuple[float, float, float, float]  # x low, y low, x high, y high


def points_of(entries: Sequence[Entry]) -> list[Point]:
    """Memory and score. An agent that keeps nothing is drawn at one byte, since the axis is logarithmic."""
    return [(max(entry.memory_bytes, 1.0), entry.score.mean) for entry in entries]


def contenders(entries: Sequence[Entry]) -> list[int]:
    """Those that can be on the front: the ranked entries or, failing any, those that only lack seeds."""
    ranked = [index for index, entry in enumerate(entries) if not why_unranked(entry)]
    return ranked or [index for index, entry in enumerate(entries) if not entry.unranked]


def front_of(entries: Sequence[Entry]) -> list[int]:
    eligible = contenders(entries)
    points = [(x, entries[0].protocol.sign * y) for x, y in points_of([entries[i] for i in eligible])]
    return [eligible[index] for index in pareto_front(points)]


def point_names(entries: Sequence[Entry]) -> dict[int, str]:
    """Short names by index, the most wanted first. Of a crowd, only the front and each agent's best."""
    front, sign = front_of(entries), entries[0].protocol.sign
    order = sorted(
        range(len(entries)), key=lambda i: (bool(why_unranked(entries[i])), -sign * entries[i].score.mean)
    )
    best = {entries[index].agent.name: index for index in reversed(order)}
    wanted = [*front[::-1], *(i for i in order if i in best.values()), *(order if len(order) <= 20 else [])]
    names = labels(entries, in_full=1)
    return {index: shortened(names[index], 56) for index in list(dict.fromkeys(wanted))[:40]}


def pareto_front(points: Sequence[Point]) -> list[int]:
    """Indices of the (memory, score) points that no other beats on both, in order of memory."""
    front: list[int] = []
    for index in sorted(range(len(points)), key=lambda i: (points[i][0], -points[i][1])):
        if not front or points[index][1] > points[front[-1]][1] or points[index] == points[front[-1]]:
            front.append(index)
    return front


def place_labels(
    points: Sequence[Point], sizes: dict[int, Point], taken: list[Box], bounds: Box
) -> dict[int, Box]:
    """A box of each (width, height) near its point, clear of `taken`, the points and the other boxes.

    Units are pixels. A label that fits nowhere is left out.
    """
    taken = taken + [(x - 4, y - 4, x + 4, y + 4) for x, y in points]
    placed = {}
    for index, size in sizes.items():
        if box := next((box for box in _places(points[index], size) if _is_free(box, taken, bounds)), None):
            placed[index] = box
            taken.append(box)
    return placed


def leader(point: Point, box: Box) -> list[Point]:
    """A line from the point to its label; empty when the label is close enough without one."""
    nearest = (min(max(point[0], box[0]), box[2]), min(max(point[1], box[1]), box[3]))
    return [point, nearest] if math.dist(point, nearest) > 10 else []


def staircase(front: Sequence[Point]) -> list[Point]:
    """The corners of the line along the front: a score holds until more memory buys a better one."""
    corners = list(front[:1])
    for x, y in front[1:]:
        corners += [(x, corners[-1][1]), (x, y)]
    return corners


def boxes_along(line: Sequence[Point]) -> list[Box]:
    """The room taken by a line of level and upright pieces."""
    return [
        (min(x0, x1) - 1, min(y0, y1) - 1, max(x0, x1) + 1, max(y0, y1) + 1)
        for (x0, y0), (x1, y1) in itertools.pairwise(line)
    ]


def _places(point: Point, size: Point) -> Iterator[Box]:
    (x, y), (width, height) = point, size
    for gap in (7, 18, 32):
        for right, up in [(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)]:
            reach = gap / math.hypot(right, up)
            across, along = x + right * (reach + width / 2), y + up * (reach + height / 2)
            yield across - width / 2, along - height / 2, across + width / 2, along + height / 2


def _is_free(box: Box, taken: list[Box], bounds: Box) -> bool:
    left, low, right, high = box
    inside = bounds[0] <= left and bounds[1] <= low and right <= bounds[2] and high <= bounds[3]
    return inside and not any(left < t[2] and t[0] < right and low < t[3] and t[1] < high for t in taken)
