"""A Gaussian for each class, learned from a stream: one shared covariance plus a few axes of its own."""

import numpy as np
from scipy import linalg
from threadpoolctl import threadpool_limits

from kenyon.agents.base import with_rows

_MERGED_AT_ONCE = 512  # samples; the cost of a merge grows with the cube
_RELIABLE = 100  # samples, at which a class's own axes are half trusted
_STALE = 1.1  # an unchanged class is refitted once the samples have grown so much, so the cost stays linear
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
        # The rest follows from the above, and is kept so that scoring is quick.
        self.centre = np.zeros(features, np.float32)  # of the means, lest a common offset swamp float32
        self.precision = np.eye(features, dtype=np.float32)
        self.spreads = np.zeros((classes, rank), np.float32)
        self.turned_at = np.zeros(classes, np.int64)
        self.reliability = np.zeros(classes, np.float32)
        self.gains = np.zeros((classes, rank), np.float32)
        self.offsets = np.zeros((classes, rank), np.float32)
        self.distances = np.zeros(classes, np.float32)
        self.log_volumes = np.zeros(classes, np.float32)

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def grow(self, classes: int) -> None:
        for name, array in self.arrays().items():
            if name not in ("scatter", "precision", "centre"):  # which all classes share
                setattr(self, name, with_rows(array, classes))

    def add(self, x: np.ndarray, y: np.ndarray) -> None:
        """Count in float32 samples (n, features) with labels (n,)."""
        deviations = {label: self._move_mean(label, x[y == label]) for label in np.unique(y)}
        together = np.concatenate(list(deviations.values()))
        self.scatter += together.T @ together
        self.precision[:] = shrunk_precision(self.scatter, self._freedom(), self.ridge)
        self.centre[:] = self.means[self.counts > 0].mean(axis=0, dtype=np.float64)
        self.turned_at[list(deviations)] = 0
        with one_thread():
            for label, rows in deviations.items():
                for part in np.split(rows, range(_MERGED_AT_ONCE, len(rows), _MERGED_AT_ONCE)):
                    self._keep_axes(label, np.vstack([self._axes(label), part]))

    def variance(self) -> float:
        """A sample's squared distance from its class's mean, on average and under `precision`."""
        return float(np.vecdot(self.precision, self.scatter).sum(dtype=np.float64)) / self._freedom()

    def settle(self, volume_weight: float = 1) -> None:
        """Turn the classes' axes to be orthogonal under today's shared covariance.

        Woodbury's identity then needs no inverse: each axis adds a term of its own to the log-likelihood.
        """
        seen, total = np.flatnonzero(self.counts).tolist(), self.counts.sum()
        counts, means = self.counts[seen, None], self.means[seen] - self.centre
        weighted = means @ self.precision
        # Sampling noise lengthens a mean, which would count against a class of few samples.
        self.distances[seen] = (np.vecdot(weighted, means) - self.variance() / counts[:, 0]) / 2
        with one_thread():
            for label in np.flatnonzero((self.counts > 0) & (total > _STALE * self.turned_at)).tolist():
                self.spreads[label], self.turned_at[label] = self._keep_axes(label, self._axes(label)), total
        variances, reliability = self.spreads[seen] / counts, counts / (counts + _RELIABLE)
        reliability /= reliability.max()
        # Were all classes alike, chance would stretch a class's longest axis this far (Marchenko–Pastur).
        by_chance = (1 + np.sqrt(len(self.precision) / counts)) ** 2
        excess = np.average((variances / by_chance).max(axis=1, initial=0), weights=counts[:, 0]) - 1
        weight = self.own_weight * np.clip(2 * excess, 0, 1)
        # The axes of few samples are few and long, so their terms stay linear in the variance, and unbiased.
        self.gains[seen] = weight / counts / (2 - reliability + reliability * weight * variances) / 2
        self.offsets[seen] = [self._axes(label) @ row for label, row in zip(seen, weighted, strict=True)]
        self.log_volumes[seen] = volume_weight * np.log1p(weight * variances).sum(axis=1) / 2
        self.reliability[seen] = reliability[:, 0]

    def own_terms(self, label: int, weighted: np.ndarray) -> np.ndarray:
        """What a class's own axes add to its log-likelihood (n,), for centred samples times `precision`."""
        along = weighted @ self._axes(label).T - self.offsets[label]
        return along**2 @ self.gains[label] - self.log_volumes[label]

    def _freedom(self) -> int:
        return max(1, int(self.counts.sum() - np.count_nonzero(self.counts)))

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


def one_thread() -> threadpool_limits:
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
