"""A few cells for each class, each tuned by competition to one cluster of its samples."""

import numpy as np

from kenyon.agents.base import with_rows

SAMPLES_A_CELL = 25  # a class recruits one more cell for each so many
SHARPNESS = 30  # of the soft maximum over a class's cells
_ROUNDS = 5


def directions_length(squared: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """What to divide by for a cosine with a mean of that squared length, of which `noise` is sampling noise.

    Dividing by the length itself would slight a mean of few samples, and by its true length would favour it.
    """
    return np.maximum(squared * np.maximum(squared - noise, squared / 4), 1e-24) ** 0.25


class TunedCells:
    """A cell's synapses are the mean of the samples that it won, as in spherical k-means."""

    def __init__(self, features: int, classes: int, cells: int) -> None:
        self.synapses = np.zeros((classes, cells, features), np.float32)
        self.wins = np.zeros((classes, cells), np.float32)
        self.lengths = np.ones((classes, cells), np.float32)

    def arrays(self) -> dict[str, np.ndarray]:
        return {f"cells.{name}": array for name, array in vars(self).items()}

    def grow(self, classes: int) -> None:
        for name, array in vars(self).items():
            setattr(self, name, with_rows(array, classes))

    def add(self, label: int, x: np.ndarray, centre: np.ndarray, precision: np.ndarray) -> None:
        """Let the class's cells compete for new samples (n, features). An old cell stands for its samples."""
        old = np.flatnonzero(self.wins[label])
        points = np.vstack([self.synapses[label, old], x]) - centre
        weights = np.concatenate([self.wins[label, old], np.ones(len(x), np.float32)])
        cells = points[: min(self.wins.shape[1], max(1, int(weights.sum()) // SAMPLES_A_CELL))]
        for _ in range(_ROUNDS if len(cells) else 0):
            weighted = cells @ precision
            winners = (points @ weighted.T / np.sqrt(np.vecdot(weighted, cells).clip(1e-24))).argmax(1)
            shares = (np.unique(winners)[:, None] == winners) * weights
            cells = shares @ points / shares.sum(1, keepdims=True)
            self.wins[label] = with_rows(shares.sum(1), self.wins.shape[1])
        self.synapses[label, : len(cells)] = cells + centre

    def settle(self, centre: np.ndarray, precision: np.ndarray, variance: float) -> None:
        """`variance` is a sample's squared distance from its class's mean, under `precision`."""
        used = self.wins > 0
        cells = self.synapses[used] - centre
        self.lengths[used] = directions_length(
            np.vecdot(cells @ precision, cells), variance / self.wins[used]
        )

    def nearest(self, label: int, weighted: np.ndarray, norms: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """A soft maximum of the cosines with the class's cells, for samples times the precision: (n,)."""
        used = self.wins[label] > 0
        cosines = weighted @ (self.synapses[label, used] - centre).T / norms / self.lengths[label, used]
        best = cosines.max(1)
        return best + np.log(np.exp(SHARPNESS * (cosines - best[:, None])).sum(1)) / SHARPNESS
