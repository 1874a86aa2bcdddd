"""Taking the units out of features, so that one set of defaults suits any data."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

import numpy as np

Batch = tuple[np.ndarray, np.ndarray]

FIT_SAMPLES = 1024
_ENOUGH_SAMPLES = 30  # with fewer, a feature's own range says little
_WIDER, _NARROWER = 8, 30  # a range this many times from the typical one is in other units
_NO_LIMIT = np.finfo(np.float32).max


class Scaling:
    """Measures each feature from its floor, in a unit that makes the features' mean variance 1.

    It is fitted once, on the first training samples, and does nothing until then. All features share the
    unit, so ReLU outputs keep their geometry; only one that is plainly in other units gets its own.
    A later sample may fall below a floor, so results are seldom negative, but can be.
    """

    def __init__(self, features: int) -> None:
        self.floor = np.zeros(features, np.float32)
        self.gain = np.ones(features, np.float32)
        self.limit = np.full(features, _NO_LIMIT)
        self.mean = np.zeros(features, np.float32)  # of the scaled samples
        self.fitted = np.zeros(1, bool)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Samples (n, ...) as rates above the floor: float32, of the same shape."""
        rows = np.subtract(x.reshape(len(x), len(self.floor)), self.floor, dtype=np.float32)
        rows *= self.gain
        if (limited := np.flatnonzero(self.limit < _NO_LIMIT)).size:
            rows[:, limited] = rows[:, limited].clip(-self.limit[limited], self.limit[limited])
        return rows.reshape(x.shape)

    def centred(self, x: np.ndarray) -> np.ndarray:
        """Samples (n, ...) measured from the first samples' mean instead."""
        rates = self(x)
        rates -= self.mean.reshape(x.shape[1:])
        return rates

    def fitting(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """The same `(x, y)` batches, unscaled. If need be it first fits on the earliest, at no extra pass."""
        batches, earliest, count = iter(batches), [], 0
        while not self.fitted[0] and count < FIT_SAMPLES and (batch := next(batches, None)):
            earliest.append(batch)
            count += len(batch[0])
        if count:
            self.fit(np.concatenate([x[:FIT_SAMPLES] for x, _ in earliest])[:FIT_SAMPLES])
        return chain(earliest, batches)

    def fit(self, x: np.ndarray) -> None:
        """Fit on samples (n, ...). One is enough."""
        x = np.sort(x.reshape(len(x), -1), axis=0)  # each feature by itself
        low, ranges = x[0].astype(np.float64), x[-1].astype(np.float64) - x[0]
        varies, widths = ranges > 0, np.ones_like(low)
        rare = 2 * (x != x[len(x) // 2]).sum(0) < len(x)  # perhaps idle only in the first classes
        if varies.any():
            relative = ranges / np.median(ranges[varies])
            narrow = (relative < 1 / _NARROWER) & ~rare & (len(x) >= _ENOUGH_SAMPLES)
            widths = np.where((relative > _WIDER) | narrow, relative, 1)
            unit = np.sqrt(np.mean((x.var(0, np.float64) / widths**2)[varies]))
        else:  # a single sample: its features stand in for one another
            apart = np.abs(low - np.median(low))
            unit = np.median(apart[apart > 0]) * 1.5 if apart.any() else 1

        # Few samples seldom reach the floor, so a feature whose least value is near the others' takes theirs.
        shared = np.quantile(low, 0.1, method="higher")
        near = np.abs(low - shared) <= _WIDER * unit * widths / np.sqrt(len(x))
        self.floor[:] = np.where(near, shared, low)
        self.gain[:] = 1 / (unit * widths)
        self.mean[:] = (x.mean(0, np.float64) - self.floor) * self.gain
        if len(x) >= _ENOUGH_SAMPLES and varies.any():
            # A rare feature's units are unknown, so it may not outgrow the others.
            self.limit[rare] = np.abs((x[[0, -1]] - self.floor) * self.gain).max()
        self.fitted[0] = True

    def arrays(self) -> dict[str, np.ndarray]:
        """Its own arrays, to be merged into an agent's `arrays()`."""
        return {f"scaling.{name}": array for name, array in vars(self).items()}

    def completed(self, saved: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        """For `before_loading`: weights saved without a scaling were learned on the features as they come."""
        if any(name.startswith("scaling.") for name in saved):
            return saved
        return {**saved, **Scaling(len(self.floor)).arrays(), "scaling.fitted": np.ones(1, bool)}
