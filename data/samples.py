"""Labelled samples in an order, and with a fingerprint, that depend on their content alone."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from kenyon.data.errors import UserError

HELD_OUT = 5  # without a test set, one sample in this many becomes one


@dataclass(frozen=True)
class Samples:
    """The training samples by class, then the test samples by class."""

    x: np.ndarray  # float32 (n, features), uint8 (n, height, width, 3), or (n,) paths of image files
    y: np.ndarray
    train_count: int
    classes: tuple[str, ...]
    fingerprint: str
    backbone: str = ""  # what made the features, when that is known

    @property
    def are_images(self) -> bool:
        return self.x.ndim != 2


def fingerprint_of(*parts: str | np.ndarray) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(
            hashlib.sha256(
                part.encode() if isinstance(part, str) else part.ravel().view(np.uint8).data
            ).digest()
        )
    return total.hexdigest()[:16]


def digests_of(samples: Iterable[np.ndarray]) -> np.ndarray:
    """A 64-bit number for each sample's shape and values."""
    digests = bytearray()
    for sample in samples:
        digest = hashlib.sha256(str(sample.shape).encode())
        digest.update(sample.ravel().data)
        digests += digest.digest()[:8]
    return np.frombuffer(digests, "<u8")


def in_class_order(names: Iterable[str]) -> tuple[str, ...]:
    """Sorted, and by value when all are numbers, so that a folder `10` is the label 10."""
    ordered = sorted(names)
    return tuple(sorted(ordered, key=int) if all(name.isdecimal() for name in ordered) else ordered)


def arrange(
    x: np.ndarray, digests: np.ndarray, y: np.ndarray, is_test: np.ndarray, classes: Sequence[str]
) -> Samples:
    """Sort the samples by split, class and digest, holding some out if none is marked for testing."""
    if len(classes) < 2:
        raise UserError(f"The data needs at least two classes, and has only {list(classes)}.")
    if not is_test.any():
        is_test = _hold_out(digests, y, len(classes))
    if untaught := [classes[label] for label in np.setdiff1d(y, y[~is_test])]:
        raise UserError(f"These classes have test samples but no training samples: {untaught[:5]}.")
    order = np.lexsort((digests, y, is_test))
    y = y[order].astype("<i8")
    train_count = int(np.count_nonzero(~is_test))
    fingerprint = fingerprint_of(digests[order], y, str(train_count))
    return Samples(x[order], y, train_count, tuple(classes), fingerprint)


def _hold_out(digests: np.ndarray, y: np.ndarray, class_count: int) -> np.ndarray:
    """Mark a share of each class. Copies of one sample stay together, or the test would leak."""
    is_test = np.zeros(len(y), bool)
    by_class = np.split(np.argsort(y, kind="stable"), np.cumsum(np.bincount(y, minlength=class_count))[:-1])
    for members in by_class:
        distinct = np.unique(digests[members])
        if len(distinct) > 1:
            is_test[members] = digests[members] >= distinct[-max(1, len(distinct) // HELD_OUT)]
    if not is_test.any():
        raise UserError("No class has two different samples, so nothing is left to test on. Add samples.")
    return is_test
