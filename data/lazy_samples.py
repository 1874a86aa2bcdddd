"""Samples that are made when they are asked for, so that memory does not grow with their number."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class LazySamples:
    """Stands for a uint8 array (n, *sample_shape). Indexing it gives real arrays."""

    keys: np.ndarray  # (n,), from which `make` makes the samples
    make: Callable[[np.ndarray], np.ndarray]
    sample_shape: tuple[int, ...]
    digests: np.ndarray  # (n,), equal for copies of one sample

    dtype = np.dtype(np.uint8)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self), *self.sample_shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: Any) -> np.ndarray:
        rows, *within = index if isinstance(index, tuple) else (index,)
        if rows is Ellipsis or rows is None:
            return self[:][index]
        if isinstance(rows, int | np.integer):
            return self.make(self.keys[[int(rows)]])[0, *within]
        return self.make(self.keys[rows])[:, *within]

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.__getitem__, range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


SampleArray = np.ndarray | LazySamples


def subset(x: SampleArray, rows: np.ndarray | slice) -> SampleArray:
    """Those rows, which stay lazy if they are."""
    return replace(x, keys=x.keys[rows], digests=x.digests[rows]) if isinstance(x, LazySamples) else x[rows]


def taken(x: SampleArray, rows: np.ndarray) -> np.ndarray:
    """Those rows, as a new array."""
    return x[rows] if isinstance(x, LazySamples) else x.take(rows, axis=0)  # which is quicker than indexing
