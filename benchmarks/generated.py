"""Generated features of CIFAR-100's shape, at any size."""

import tempfile
from pathlib import Path

import numpy as np
from timing import REAL_DATA

from kenyon.data.datasets import Dataset, load_dataset


def write_features(folder: Path, samples: int, classes: int) -> Path:
    rng, arrays = np.random.default_rng(0), {}
    for split, count in (("train", samples), ("test", samples // 5)):
        arrays[f"{split}_x"] = rng.random((count, 512), np.float32)
        arrays[f"{split}_y"] = np.arange(count) % classes
    path = folder / f"{samples}-{classes}.npz"
    np.savez(path, **arrays)
    return path


def cifar_features(name: str) -> Dataset:
    """That file of the real data, or else generated features."""
    if REAL_DATA:
        return load_dataset(REAL_DATA / name)
    with tempfile.TemporaryDirectory() as scratch:
        return load_dataset(write_features(Path(scratch), 50_000, 100))
