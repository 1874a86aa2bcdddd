"""One way in for every labelled data set."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kenyon.data.arrays import samples_from_arrays
from kenyon.data.embedding import embedded
from kenyon.data.errors import UserError, unknown_name
from kenyon.data.npz import read_npz
from kenyon.data.samples import Samples

DEFAULT_BACKBONE = "resnet18.tv_in1k"


@dataclass(frozen=True)
class Dataset:
    """Samples by class, in an order that depends on their content alone.

    x is float32 (n, features), or uint8 (n, 3, height, width) for pixels. y is int64 and indexes `classes`.
    """

    train_x: np.ndarray
    train_y: np.ndarray
    test_x: np.ndarray
    test_y: np.ndarray
    classes: tuple[str, ...]
    fingerprint: str


def load_dataset(source: Path | str, *, backbone: str = DEFAULT_BACKBONE, device: str = "cpu") -> Dataset:
    """Load a folder or file, or one of "cifar100", "cifar10" and "digits". Images go through `backbone`."""
    samples = read_samples(source)
    if samples.are_images:
        samples = embedded(samples, backbone, device)
    train, test = slice(samples.train_count), slice(samples.train_count, None)
    x, y = samples.x, samples.y
    return Dataset(x[train], y[train], x[test], y[test], samples.classes, samples.fingerprint)


def read_samples(source: Path | str) -> Samples:
    if source == "digits":
        return _digits()
    if isinstance(source, str):
        raise unknown_name("data set", source, ["cifar100", "cifar10", "digits"])
    if not source.exists():
        raise UserError(f"{source} does not exist. Give a folder of class folders, or an .npz file.")
    return read_npz(source)


def _digits() -> Samples:
    from sklearn.datasets import load_digits

    x, y = load_digits(return_X_y=True)
    return samples_from_arrays({"train_x": x / 16, "train_y": y})
