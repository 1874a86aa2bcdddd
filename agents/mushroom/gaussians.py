"""A Gaussian for each class, learned from a stream: one shared covariance plus a few axes of its own."""

import numpy as np
from scipy import linalg

from kenyon.agents.mushroom.limits import require_room
from kenyon.agents.mushroom.shrinkage import shrunk_precision

_MERGED_AT_ONCE = 512  # samples; the cost of a merge grows with the cube
_SHORTLIST = 16  # classes whose own axes are consulted for a sample


class ClassGaussians:
    """A class's covariance is the shared one plus up to `own_weight` of its own. `settle` after `add`."""

    def __init__(self, features: int, classes: int, rank: int, own_weight: float, ridge: float) -> None:
        rank = min(rank, features)
        require_room(8 * features**2, "The shared covariance", "Use fewer features.")
        require_room(classes * (rank + 4) * features, "The class memories", "Lower rank.")
        self.own_weight, self.ridge = own_weight, ridge
        self.counts = np.zeros(classes, np.int64)
        self.means = np.zeros((classes, features), np.float32)
        self.scatter = np.zeros((features, features), np.float32)
        # Each class's axes are bytes with a scale per axis. Their outer products add up to its scatter.
        self.axes = np.zeros((classes, rank, features), np.int8)
        self.scales = np.zeros((classes, rank), np.float32)
        # The rest follows from the above, and is kept so that `predict` is quick.
        self.precision = np.eye(features, dtype=np.float32)
        self.gains = np.zeros((classes, rank), np.float32)
        self.offsets = np.zeros((classes, rank), np.float32)
        self.distances = np.zeros(classes, np.float32)
        self.log_volumes = np.zeros(classes, np.float32)

    def state(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def add(self, x: np.ndarray, y: np.ndarray) -> None:
        deviations = {label: self._move_mean(label, x[y == label]) for label in np.unique(y)}
        together = np.concatenate(list(deviations.values()))
        self.scatter += together.T @ together
        freedom = self.counts.sum() - np.count_nonzero(self.counts)
        self.precision[:] = shrunk_precision(self.scatter, max(1, freedom), self.ridge)
        for label, rows in deviations.items():
            for start in range(0, len(rows), _MERGED_AT_ONCE):
                self._keep_axes(label, np.vstack([self._axes(label), rows[start : start + _MERGED_AT_ONCE]]))

    def settle(self) -> None:
        """Turn every class's axes to be orthogonal under today's shared covariance.

        Woodbury's identity then needs no inverse: each axis adds a term of its own to the log-likelihood.
        """
        means = self.means - self._centre()
        pulled = means @ self.precision
        self.distances[:] = (pulled * means).sum(axis=1) / 2
        seen = np.flatnonzero(self.counts).tolist()
        counts = self.counts[seen, None]
        variances = np.array([self._keep_axes(label, self._axes(label)) for label in seen]) / counts
        # Were all classes alike, chance would stretch a class's longest axis this far (Marchenko–Pastur).
        by_chance = (1 + np.sqrt(len(self.precision) / counts)) ** 2
        excess = (variances / by_chance).max(axis=1, initial=0).mean() - 1
        weight = self.own_weight * np.clip(2 * excess, 0, 1)
        self.gains[seen] = weight / counts / (1 + weight * variances) / 2
        self.offsets[seen] = [self._axes(label) @ pulled[label] for label in seen]
        self.log_volumes[seen] = np.log1p(weight * variances).sum(axis=1) / 2

    def log_likelihoods(self, x: np.ndarray) -> np.ndarray:
        """Up to a constant for each sample; minus infinity for classes that are unseen or far behind."""
        centre = self._centre()
        pulled = (x - centre) @ self.precision
        shared = np.where(self.counts > 0, pulled @ (self.means - centre).T - self.distances, -np.inf)
        length = min(_SHORTLIST, len(self.counts))
        listed = shared >= np.partition(shared, -length, axis=1)[:, [-length]]
        scores = np.full_like(shared, -np.inf)
        for label in np.flatnonzero(listed.any(axis=0) & (self.counts > 0)).tolist():
            rows = np.flatnonzero(listed[:, label])
            along = pulled[rows] @ self._axes(label).T - self.offsets[label]
            scores[rows, label] = shared[rows, label] + along**2 @ self.gains[label] - self.log_volumes[label]
        return scores

    def _centre(self) -> np.ndarray:
        """Distances are expanded about this point, so that a large common offset cannot swamp float32."""
        return (self.counts / max(1, self.counts.sum())).astype(np.float32) @ self.means

    def _axes(self, label: int) -> np.ndarray:
        return self.axes[label] * self.scales[label, :, None]

    def _move_mean(self, label: int, x: np.ndarray) -> np.ndarray:
        """Count new samples in, and return rows whose outer products are what the scatter gains."""
        before, mean = self.counts[label], x.mean(axis=0, dtype=np.float64)
        shift, share = mean - self.means[label], len(x) / (before + len(x))
        self.counts[label] += len(x)
        self.means[label] += share * shift
        return np.vstack([x - mean, np.sqrt(before * share) * shift], dtype=np.float32)

    def _keep_axes(self, label: int, rows: np.ndarray) -> np.ndarray:
        """Keep the mixtures of `rows` that are longest once whitened, and return their squared lengths."""
        rank = self.axes.shape[1]
        if not rank:
            return np.zeros(0)
        overlaps = rows @ self.precision @ rows.T
        lengths, mixtures = linalg.eigh(overlaps, subset_by_index=(len(rows) - rank, len(rows) - 1))
        axes = mixtures.T @ rows
        self.scales[label] = scales = np.abs(axes).max(axis=1) / 127
        self.axes[label] = np.rint(axes / np.where(scales > 0, scales, 1)[:, None])
        return np.maximum(lengths, 0)
