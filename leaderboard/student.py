"""Student's t interval in plain Python: importing SciPy would double the time of `kenyon board`."""

import math
from collections.abc import Sequence
from functools import cache


def mean_and_margin(values: Sequence[float]) -> tuple[float, float | None]:
    """The mean and the half-width of its 95 % interval, which one value does not have."""
    count = len(values)
    if count == 1:
        return values[0], None
    if min(values) == max(values):  # summing would round the mean away from the only value there is
        return values[0], 0.0
    mean = math.fsum(values) / count
    variance = math.fsum((value - mean) ** 2 for value in values) / (count - 1)
    return mean, critical_value(count - 1) * math.sqrt(variance / count)


@cache
def critical_value(freedom: int) -> float:
    """The t that |T| stays under 95 % of the time, by bisection on the angle atan(t / √freedom)."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        angle = (low + high) / 2
        low, high = (angle, high) if _central_mass(angle, freedom) < 0.95 else (low, angle)
    return math.sqrt(freedom) * math.tan(low)


def _central_mass(angle: float, freedom: int) -> float:
    """P(|T| < t), which is a finite series in cos(angle) for whole degrees of freedom."""
    odd, cosine = freedom % 2, math.cos(angle)
    term, series = cosine**odd, 0.0
    for power in range(odd, freedom - 1, 2):
        series += term
        term *= cosine * cosine * (power + 1) / (power + 2)
    series *= math.sin(angle)
    return (angle + series) * 2 / math.pi if odd else series
