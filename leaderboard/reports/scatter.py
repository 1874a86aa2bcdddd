"""The geometry of score against memory: the Pareto front, and room for the labels."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.transforms import Bbox

from kenyon.leaderboard.labels import labels
from kenyon.leaderboard.ranking import why_unranked
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.text import shortened

Point = tuple[float, float]
# Where a label may stand from its point, in order of preference.
_DIRECTIONS = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)])


def points_of(entries: Sequence[Entry]) -> list[Point]:
    """Memory and score. An agent that keeps nothing is drawn at one byte, since the axis is logarithmic."""
    return [(max(entry.memory_bytes, 1.0), entry.score.mean) for entry in entries]


def eligible_for_front(entries: Sequence[Entry]) -> list[int]:
    """Those that can be on the front: the ranked entries or, failing any, those that only lack seeds."""
    ranked = [index for index, entry in enumerate(entries) if not why_unranked(entry)]
    return ranked or [index for index, entry in enumerate(entries) if not entry.unranked]


def front_of(entries: Sequence[Entry]) -> list[int]:
    """Indices of the entries on the Pareto front, in order of memory."""
    eligible = eligible_for_front(entries)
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


def spans_decades(entries: Sequence[Entry]) -> bool:
    """Whether the scores are better shown on a logarithmic scale."""
    scores = [entry.score.mean for entry in entries]
    return min(scores) >= 0 and max(scores) > 10 * max(min(scores), 1)


def staircase(front: Sequence[Point]) -> list[Point]:
    """The corners of the line along the front: a score holds until more memory buys a better one."""
    corners = list(front[:1])
    for x, y in front[1:]:
        corners += [(x, corners[-1][1]), (x, y)]
    return corners


def free_place(point: Point, size: Point, taken: list[Bbox], bounds: Bbox) -> Bbox | None:
    """A box of `size` (width, height) near `point`, within `bounds` and clear of `taken`, all in pixels."""
    half = np.divide(size, 2)
    for gap in (7, 18, 32):
        for direction in _DIRECTIONS:
            centre = point + direction * (gap / math.hypot(*direction) + half)
            box = Bbox([centre - half, centre + half])
            if bounds.contains(*box.min) and bounds.contains(*box.max) and not box.count_overlaps(taken):
                return box
    return None
