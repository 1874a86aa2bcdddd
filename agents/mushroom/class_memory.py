"""The memory of `mb-plus`: how a Gaussian and a few tuned cells for each class give one score."""

from collections.abc import Mapping

import numpy as np
from scipy.special import softmax

from kenyon.agents.base import with_rows
from kenyon.agents.mushroom.gaussians import ClassGaussians, one_thread
from kenyon.agents.mushroom.tuned_cells import TunedCells, directions_length

CELLS_SHARE = 0.4  # of the detailed score; the Gaussian has the rest
_SHORTLIST = 10  # classes whose details are consulted for a sample
_RIVALRY = 0.05  # how sharply the rough score picks the rivals that a class's details are measured against
_CLASSES_COMPARED = 256  # enough for a median


class ClassMemory:
    """A rough score needs only each class's mean. A detailed one adds its own axes and its cells.

    Details always raise the score of a class that has samples enough to show them. So they count only by
    how far they differ from the rivals', and a class of few samples keeps its rough place.
    """

    def __init__(self, gaussians: ClassGaussians, cells: int, by_direction: bool) -> None:
        self.gaussians, self.by_direction = gaussians, by_direction
        self.cells = TunedCells(gaussians.means.shape[1], len(gaussians.counts), cells)
        self.lengths = np.ones(len(gaussians.counts), np.float32)  # of the means
        self.angular = np.zeros(2, np.float32)  # how far cosines are trusted, and their worth as logits

    def arrays(self) -> dict[str, np.ndarray]:
        return (
            self.gaussians.arrays() | self.cells.arrays() | {"lengths": self.lengths, "angular": self.angular}
        )

    def completed(self, saved: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        """Weights of format 1 are Gaussians alone, measured from the mean of all samples."""
        if "angular" in saved or not {"counts", "means"} <= saved.keys():
            return saved
        counts = saved["counts"]
        centre = (counts / max(1, counts.sum())).astype(np.float32) @ saved["means"]
        blank = {name: np.zeros_like(array) for name, array in self.arrays().items()}
        ones = {name: np.ones_like(self.lengths) for name in ("lengths", "reliability")}
        return blank | ones | {"centre": centre} | dict(saved)

    def grow(self, classes: int) -> None:
        self.gaussians.grow(classes)
        self.cells.grow(classes)
        self.lengths = with_rows(self.lengths, classes)

    def add(self, x: np.ndarray, y: np.ndarray) -> None:
        """Count in float32 samples (n, features) with labels (n,)."""
        self.gaussians.add(x, y)
        with one_thread():
            for label in np.unique(y).tolist():
                self.cells.add(label, x[y == label], self.gaussians.centre, self.gaussians.precision)

    def settle(self) -> None:
        gaussians, seen = self.gaussians, self.gaussians.counts > 0
        means, variance = gaussians.means[seen] - gaussians.centre, gaussians.variance()
        weighted, noise = means @ gaussians.precision, variance / gaussians.counts[seen]
        squared = np.vecdot(weighted, means).clip(1e-24)
        true = np.maximum(squared - noise, squared / 4)
        self.lengths[seen] = directions_length(squared, noise)
        trust = _trust_in_cosines(weighted, means, squared, true) if self.by_direction else 0
        self.angular[:] = trust * bool(variance), np.sqrt(np.median(true) * variance)
        gaussians.settle(volume_weight=1 - self.angular[0])
        self.cells.settle(gaussians.centre, gaussians.precision, variance)

    def scores(self, x: np.ndarray) -> np.ndarray:
        """For samples (n, features): (n, classes), and minus infinity for classes unseen or far behind."""
        gaussians, (trust, worth) = self.gaussians, self.angular.tolist()
        seen, centred = np.flatnonzero(gaussians.counts), x - gaussians.centre
        scores = np.full((len(x), len(gaussians.counts)), -np.inf, x.dtype)
        if not scores[:, seen].size:
            return scores
        weighted = centred @ gaussians.precision
        norms = np.sqrt(np.vecdot(weighted, centred).clip(1e-24))[:, None]
        overlaps = weighted @ (gaussians.means[seen] - gaussians.centre).T
        linear, cosines = overlaps - gaussians.distances[seen], overlaps / norms / self.lengths[seen]
        rough = trust * worth * cosines + (1 - trust) * linear

        length, share = min(_SHORTLIST, len(seen)), trust * CELLS_SHARE
        listed = rough >= np.partition(rough, -length, axis=1)[:, [-length]]
        details = np.zeros_like(rough)
        for column in np.flatnonzero(listed.any(axis=0)).tolist():
            rows, label = np.flatnonzero(listed[:, column]), seen[column]
            part, nearest = weighted[rows], cosines[rows, column]
            if share and self.cells.wins[label].any():
                nearest = self.cells.nearest(label, part, norms[rows], gaussians.centre)
            gaussian = linear[rows, column] + gaussians.own_terms(label, part)
            details[rows, column] = (1 - share) * gaussian + share * worth * nearest - rough[rows, column]

        rough[~listed], reliability = -np.inf, gaussians.reliability[seen]
        rivals = softmax(_RIVALRY * rough + 2 * np.log(reliability), axis=1)
        scores[:, seen] = rough + reliability * (details - np.vecdot(rivals, details)[:, None])
        return scores


def _trust_in_cosines(
    weighted: np.ndarray, means: np.ndarray, squared: np.ndarray, true: np.ndarray
) -> float:
    """From 0 to 1. A direction cannot tell classes apart that lie along one line, or one at the centre."""
    some = np.arange(min(len(means), _CLASSES_COMPARED))
    cosines = weighted[some] @ means.T / np.sqrt(squared[some, None]) / np.sqrt(squared)
    cosines[some, some] = -1
    apart, off_centre = 10 * (0.9 - np.median(cosines.max(axis=1))), 4 * true.min() / np.median(true)
    return float(np.clip(apart, 0, 1) * min(1, off_centre))
