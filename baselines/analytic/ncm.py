"""The nearest class mean."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from kenyon.agents.scoring import CLEAR_LEAD
from kenyon.baselines.analytic.closed_form import ClosedForm, one_hot

_MEANS_COMPARED = 256  # enough for an average, and the cost goes with the square


class NCM(ClosedForm):
    """Keeps each class's mean, and answers with the nearest."""

    display_name = "Nearest class mean"
    reference = "Mensink et al. (2013), Distance-based image classification"
    saved: ClassVar[tuple[str, ...]] = ("means", "counts")
    by_class = saved

    def __post_init__(self) -> None:
        super().__post_init__()
        self.means = np.zeros((self.classes, self.inputs), np.float32)
        self.counts = np.zeros(self.classes, np.int64)

    def update(self, x: np.ndarray, y: np.ndarray) -> None:
        present, members = one_hot(y)
        self.counts += np.bincount(y, minlength=self.classes)
        self.means[present] += members @ (x - self.means[y]) / self.counts[present, None]

    def update_means(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Also returns rows, with their labels, whose outer products are what each class's scatter gains."""
        present = np.unique(y)
        old_means, old_counts = self.means[present], self.counts[present]
        NCM.update(self, x, y)
        # Exact in any order: the new samples' scatter about the new means, plus the old samples' shift.
        shifts = np.sqrt(old_counts, dtype=np.float32)[:, None] * (old_means - self.means[present])
        return np.concatenate([x - self.means[y], shifts]), np.concatenate([y, present])

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self.nearness(x, self.means - self.centre)

    def score_temperature(self, scores: np.ndarray) -> float:
        return temperature_of_means(self.scores, self.means, self.counts)

    @property
    def centre(self) -> np.ndarray:
        """The mean of all samples. Measured from it, distances survive float32 whatever the offset."""
        return self.counts.astype(np.float32) @ self.means / max(1, int(self.counts.sum()))

    def nearness(self, x: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """−½ the squared distance to each mean, up to a constant; directions = (means − centre) × metric."""
        centre = self.centre
        halfway = np.where(self.counts > 0, np.vecdot(directions, self.means - centre) / 2, np.inf)
        return (x - centre) @ directions.T - halfway


def temperature_of_means(
    scores: Callable[[np.ndarray], np.ndarray], means: np.ndarray, counts: np.ndarray
) -> float:
    """That at which a class's mean, on average, gives its own class a clear lead over another."""
    seen = np.flatnonzero(counts)[:_MEANS_COMPARED]
    table = scores(means[seen])[:, seen]
    return float((table.diagonal()[:, None] - table).sum()) / max(1, table.size - len(seen)) / CLEAR_LEAD
