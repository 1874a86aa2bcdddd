"""Probabilities whose confidence matches accuracy, from running totals and no stored sample.

A class that scores `gap` below the best gets the weight exp(−gap ^ POWER / temperature).
"""

import numpy as np

HELD_OUT_ONE_IN = 8
MOST_HELD_OUT = 4000  # of one lesson. More would hardly move the temperature
# The totals in a model file are for these two, so they cannot change without a new format.
POWER = 0.7  # a softmax has 1, and is too sure of a large lead and too unsure of a small one
TEMPERATURES = np.logspace(-6, 6, 97)  # wide enough for any agent's units
_FADING = 2  # when the samples learned have doubled, earlier evidence counts for a quarter
_FAINTEST = 80  # exp(−80) is still a normal float32


class Calibration:
    """Totals over samples that were scored before they were learned."""

    def __init__(self) -> None:
        self.confidence = np.zeros(len(TEMPERATURES))  # in the answer given
        self.answers = np.zeros(2)  # the right ones, and all

    def arrays(self) -> dict[str, np.ndarray]:
        return {f"calibration.{name}": array for name, array in vars(self).items()}

    def fade(self, old_share: float) -> None:
        """The evidence so far is about a model that had only this share of today's samples."""
        for totals in self.arrays().values():
            totals *= old_share**_FADING

    def add(self, scores: np.ndarray, labels: np.ndarray) -> None:
        """Scores (n, classes) of samples that the scorer has not learned, and their labels (n,)."""
        distances = _gaps(scores) ** POWER
        self.confidence += [(1 / _weights(distances, t).sum(axis=1)).sum() for t in TEMPERATURES.tolist()]
        self.answers += int(np.count_nonzero(scores.argmax(axis=1) == labels)), len(labels)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """float64 (n, classes), in the order of the scores."""
        gaps = _gaps(scores).astype(np.float64)
        if self.answers[1]:
            weights = _weights(gaps**POWER, self._temperature())
        else:  # with no evidence, the scores' own spread sets a modest confidence
            spreads = gaps.std(axis=1, where=np.isfinite(gaps), keepdims=True)
            weights = _weights(gaps, np.where(spreads > 0, spreads, 1))
        return weights / weights.sum(axis=1, keepdims=True)

    def _temperature(self) -> float:
        """That at which the mean confidence is the accuracy."""
        right, count = self.answers
        confidence = self.confidence / count
        # By Laplace's rule, since a few right answers are no ground for certainty; and above chance.
        accuracy = max((right + 1) / (count + 2), confidence[-1] + 0.01)
        return float(np.exp(np.interp(-accuracy, -confidence, np.log(TEMPERATURES))))


def _gaps(scores: np.ndarray) -> np.ndarray:
    return scores.max(axis=1, keepdims=True) - scores


def _weights(distances: np.ndarray, temperature: float | np.ndarray) -> np.ndarray:
    return np.exp(-np.minimum(distances, _FAINTEST * temperature) / temperature)


def held_out(labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Which of these samples to score first: every eighth of each class, and never a class's first.

    `counts` (classes,) are the samples that each class had before.
    """
    order = np.argsort(labels, kind="stable")
    places = counts[labels]
    places[order] += np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    # Staggered by class, so that where all classes are small most stay whole.
    rows = np.flatnonzero((places > 0) & ((places + labels) % HELD_OUT_ONE_IN == 1))
    marked = np.zeros(len(labels), bool)
    marked[np.random.default_rng(0).permutation(rows)[:MOST_HELD_OUT]] = True
    return marked
