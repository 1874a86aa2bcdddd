"""The geometry of score against memory, shared by the figure and the site's chart."""

import math
from collections.abc import Sequence

Point = tuple[float, float]
Box = tuple[float, float, float, float]  # x low, y low, x high, y high


def pareto_front(points: Sequence[Point]) -> list[int]:
    """Indices of the (memory, score) points that no other beats on both, in order of memory."""
    front: list[int] = []
    for index in sorted(range(len(points)), key=lambda i: (points[i][0], -points[i][1])):
        if not front or points[index][1] > points[front[-1]][1] or points[index] == points[front[-1]]:
            front.append(index)
    return front


def place_labels(points: Sequence[Point], sizes: Sequence[Point], bounds: Box) -> list[Point | None]:
    """The centre of each label, near its point and clear of every point and earlier label, or None.

    `sizes` has the width and height of the labels of the first points, in the points' units.
    """
    taken = [(x - 4, y - 4, x + 4, y + 4) for x, y in points]
    centres: list[Point | None] = []
    for point, size in zip(points, sizes, strict=False):
        box = next((box for box in _places(point, size) if _is_free(box, taken, bounds)), None)
        centres.append(box and ((box[0] + box[2]) / 2, (box[1] + box[3]) / 2))
        taken += [box] if box else []
    return centres


def _places(point: Point, size: Point) -> list[Box]:
    (x, y), (width, height) = point, size
    sides = [(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)]
    boxes = []
    for gap in (7, 18, 32):
        for right, up in sides:
            reach = gap / math.hypot(right, up)
            across, along = x + right * (reach + width / 2), y + up * (reach + height / 2)
            boxes.append((across - width / 2, along - height / 2, across + width / 2, along + height / 2))
    return boxes


def _is_free(box: Box, taken: list[Box], bounds: Box) -> bool:
    left, low, right, high = box
    inside = bounds[0] <= left and bounds[1] <= low and right <= bounds[2] and high <= bounds[3]
    return inside and not any(left < t[2] and t[0] < right and low < t[3] and t[1] < high for t in taken)
