"""Correlations along the Kenyon-cell axis, and their permutation tests."""

from dataclasses import dataclass

import numpy as np

DRAWS = 1000  # shuffles of a null, as in the paper, and resamples of an interval
LEVEL = 0.05


@dataclass(frozen=True)
class Null:
    """The correlation after shuffling. `p` is one-sided, and never below 1 / (DRAWS + 1)."""

    mean: float
    sd: float
    p: float


def correlation(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Pearson's r along the last axis, broadcast over the others. NaN where one side is constant."""
    a, b = (side - side.mean(axis=-1, keepdims=True) for side in (a, b))
    with np.errstate(invalid="ignore"):
        return np.vecdot(a, b) / np.sqrt(np.vecdot(a, a) * np.vecdot(b, b))


def shuffles(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """DRAWS permutations, each moving a cell only among the cells of its group."""
    orders = np.empty((DRAWS, len(groups)), np.intp)
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        orders[:, members] = rng.permuted(np.tile(members, (DRAWS, 1)), axis=1)
    return orders


def null_of(a: np.ndarray, b: np.ndarray, orders: np.ndarray) -> Null:
    shuffled = correlation(a, b[orders])
    as_large = np.count_nonzero(~(shuffled < correlation(a, b) - 1e-12))  # rounding must not break a tie
    return Null(float(shuffled.mean()), float(shuffled.std()), (1 + int(as_large)) / (1 + len(orders)))


def interval(a: np.ndarray, b: np.ndarray, rng: np.random.Generator) -> tuple[float, float]:
    """The 95 % bootstrap interval of r, over cells."""
    cells = rng.integers(len(a), size=(DRAWS, len(a)))
    r = correlation(a[cells], b[cells])
    low, high = (np.nan, np.nan) if np.isnan(r).all() else np.nanquantile(r, [0.025, 0.975])
    return float(low), float(high)


def less_group_means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return values - (np.bincount(group, values) / sizes)[group]


def holm(p: list[float]) -> list[float]:
    """Holm's adjusted p-values, which bound the chance of even one false finding."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(np.take(p, order) * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1).tolist()
