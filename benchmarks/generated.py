"""Generated features of CIFAR-100's shape, at any size."""

from pathlib import Path

import numpy as np


def write_features(folder: Path, samples: int, classes: int) -> Path:
    rng, arrays = np.random.default_rng(0), {}
    for split, count in (("train", samples), ("test", samples // 5)):
        arrays[f"{split}_x"] = rng.random((count, 512), np.float32)
        arrays[f"{split}_y"] = np.arange(count) % classes
    path = folder / f"{samples}-{classes}.npz"
    np.savez(path, **arrays)
    return path
