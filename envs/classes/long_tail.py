"""Thinning the classes to a long tail, before any scenario."""

import numpy as np

from kenyon.envs.classes.scenarios.base import drawn_by_class


def as_ratio(imbalance: float) -> float:
    """Papers give 100 : 1 both as 100 and as 0.01."""
    return float(imbalance if imbalance >= 1 else round(1 / imbalance, 9))


def long_tail(labels: np.ndarray, rows: np.ndarray, imbalance: float, rng: np.random.Generator) -> np.ndarray:
    """Those of `rows` that remain when the classes of `labels` (samples,) shrink exponentially, in order.

    The first class may keep as many as the largest has, and every class keeps at least one.
    """
    sizes = np.bincount(labels)
    shares = [(1 / as_ratio(imbalance)) ** (label / (len(sizes) - 1)) for label in range(len(sizes))]
    return drawn_by_class(rows, labels, np.maximum(1, (sizes.max() * np.array(shares)).astype(int)), rng)
