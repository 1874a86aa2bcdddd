"""A Gaussian for each class, learned from a stream: one shared covariance plus a few axes of its own."""

import numpy as np
from scipy import linalg
from threadpoolctl import threadpool_limits

from kenyon.agents.base import with_rows

_MERGED_AT_ONCE = 512  # samples; the cost of a merge grows with the cube
_SHORTLIST = 16  # classes whose own axes are consulted for a sample
_LEAST_VARIANCE = 0.03  # of a feature, as a share of the median; a nearly constant one must not decide
_LEAST_SHRINKAGE = 1e-4  # keeps the inverse within float32's reach when features repeat each other
_ENOUGH = 10  # samples for each feature, past which the measured correlations are trusted more and more


class ClassGaussians:
    """A class's covariance is the shared one plus up to `own_weight` of its own. `settle` after `add`."""

    def __init__(self, features: int, classes: int, rank: int, own_weight: float, ridge: float) -> None:
        rank = min(rank, features)
        self.own_weight, self.ridge = own_weight, ridge
        self.counts = np.zeros(classes, np.int64)
        self.means = np.zeros((classes, features), np.float32)
        self.scatter = np.zeros((features, features), np.float32)
        # Each class's axes are bytes with a scale per axis. Their outer products add up to its scatter.
        self.axes = np.zeros((classes, rank, features), np.int8)
        self.scales = np.zeros((classes, rank), np.float32)
        # The rest follows from the above, and is kept so that `log_likelihoods` is quick.
        self.precision = np.eye(features, dtype=np.float32)
        self.gains = np.zeros((classes, rank), np.float32)
        self.offsets = np.zeros((classes, rank), np.float32)
        self.distances = np.zeros(classes, np.float32)
        self.log_volumes = np.zeros(classes, np.float32)

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def grow(self, classes: int) -> None:
        for name, array in self.arrays().items():
            if name not in ("scatter", "precision"):  # which all classes share
                setattr(self, name, with_rows(array, classes))

    def add(self, x: np.ndarray, y: np.ndarray) -> None:
        """Count in float32 samples (n, features) with labels (n,)."""
        deviations = {label: self._move_mean(label, x[y == label]) for label in np.unique(y)}
        together = np.concatenate(list(deviations.values()))
        self.scatter += together.T @ together
        freedom = int(self.counts.sum() - np.count_nonzero(self.counts))
        self.precision[:] = shrunk_precision(self.scatter, max(1, freedom), self.ridge)
        with _one_thread():
            for label, rows in deviations.items():
                for part in np.split(rows, range(_MERGED_AT_ONCE, len(rows), _MERGED_AT_ONCE)):
                    self._keep_axes(label, np.vstack([self._axes(label), part]))

    def settle(self) -> None:
        """Turn every class's axes to be orthogonal under today's shared covariance.

        Woodbury's identity then needs no inverse: each axis adds a term of its own to the log-likelihood.
        """
        means = self.means - self._centre()
        weighted = means @ self.precision
        self.distances[:] = (weighted * means).sum(axis=1) / 2
        seen = np.flatnonzero(self.counts).tolist()
        counts = self.counts[seen, None]
        with _one_thread():
            variances = np.array([self._keep_axes(label, self._axes(label)) for label in seen]) / counts
        # Were all classes alike, chance would stretch a class's longest axis this far (Marchenko–Pastur).
        by_chance = (1 + np.sqrt(len(self.precision) / counts)) ** 2
        excess = (variances / by_chance).max(axis=1, initial=0).mean() - 1
        weight = self.own_weight * np.clip(2 * excess, 0, 1)
        self.gains[seen] = weight / counts / (1 + weight * variances) / 2
        self.offsets[seen] = [self._axes(label) @ weighted[label] for label in seen]
        self.log_volumes[seen] = np.log1p(weight * variances).sum(axis=1) / 2

    def log_likelihoods(self, x: np.ndarray) -> np.ndarray:
        """Of samples (n, features) under each class: (n, classes), up to a constant for each sample.

        It is minus infinity for classes that are unseen or far behind.
        """
        centre = self._centre()
        weighted = (x - centre) @ self.precision
        shared = np.where(self.counts > 0, weighted @ (self.means - centre).T - self.distances, -np.inf)
        length = min(_SHORTLIST, len(self.counts))
        listed = shared >= np.partition(shared, -length, axis=1)[:, [-length]]
        scores = np.full_like(shared, -np.inf)
        for label in np.flatnonzero(listed.any(axis=0) & (self.counts > 0)).tolist():
            rows = np.flatnonzero(listed[:, label])
            along = weighted[rows] @ self._axes(label).T - self.offsets[label]
            scores[rows, label] = shared[rows, label] + along**2 @ self.gains[label] - self.log_volumes[label]
        return scores

    def _centre(self) -> np.ndarray:
        """Distances are expanded about this point, so that a large common offset cannot swamp float32."""
        return (self.counts / max(1, int(self.counts.sum()))).astype(np.float32) @ self.means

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
        """Keep the longest whitened mixtures of `rows`, whose first are the axes. Returns their squares."""
        # Fewer samples than axes fill only the last few, and the rest need no work.
        rank, filled = self.axes.shape[1], min(self.axes.shape[1], self.counts[label])
        lengths, rows = np.zeros(rank, np.float32), rows[rank - filled :]
        if filled:
            overlaps, longest = rows @ self.precision @ rows.T, (len(rows) - filled, len(rows) - 1)
            lengths[-filled:], mixtures = linalg.eigh(overlaps, subset_by_index=longest)
            axes = mixtures.T @ rows
            self.scales[label, -filled:] = scales = np.abs(axes).max(axis=1) / 127
            self.axes[label, -filled:] = np.rint(axes / np.where(scales > 0, scales, 1)[:, None])
        return np.maximum(lengths, 0)


def _one_thread() -> threadpool_limits:
    """NumPy and SciPy each have a BLAS, whose threads spin against the other's when small calls alternate."""
    return threadpool_limits(1, "blas")


def shrunk_precision(scatter: np.ndarray, freedom: int, ridge: float) -> np.ndarray:
    """The inverse covariance from `scatter` (features, features), shrunk as its degrees of `freedom` need.

    It works on correlations, so that the features' units do not matter.
    """
    correlation = np.divide(scatter, freedom, dtype=np.float64)  # the covariance, until the units are out
    variances, scarcity = correlation.diagonal(), len(scatter) / freedom
    typical = np.median(variances[variances > 0]) if variances.any() else 1.0
    spreads = np.sqrt(np.maximum(variances, _LEAST_VARIANCE * typical))
    correlation /= np.outer(spreads, spreads)

    # Drop the share of the correlations that sampling noise would explain.
    np.fill_diagonal(correlation, 0)
    noise = correlation.size / freedom
    share = noise / max(noise, np.vdot(correlation, correlation))
    correlation *= 1 - max(share * min(1, _ENOUGH * scarcity) ** 2, _LEAST_SHRINKAGE)
    np.fill_diagonal(correlation, 1)

    # A ridge in units of the eigenvalues' harmonic mean lifts the smallest without drowning them.
    harmonic_mean = 1 / linalg.inv(correlation).diagonal().mean()
    np.fill_diagonal(correlation, 1 + (ridge + 2 * min(1, scarcity)) * harmonic_mean)
    precision = linalg.inv(correlation, overwrite_a=True)
    precision /= np.outer(spreads, spreads)
    return precision
