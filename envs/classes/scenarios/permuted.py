"""Every experience has all the samples, with their pixels or features in another fixed order."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from kenyon.data.datasets import Dataset
from kenyon.data.errors import UserError
from kenyon.data.lazy_samples import LazySamples, SampleArray, taken
from kenyon.data.pixels import digests_as_read
from kenyon.data.splits import rows_by
from kenyon.envs.classes.scenarios.base import Scenario
from kenyon.envs.settings import setting

MAX_FEATURE_BYTES = 8 * 2**30  # unlike pixels, features are held once for each permutation


class Permuted(Scenario):
    tested_by: ClassVar = "domain"
    reads_domains: ClassVar = False

    experiences: int = setting(10, "Permutations, which are the same for every seed", ge=1, le=100)

    def prepared(self, dataset: Dataset) -> Dataset:
        """A copy of the data for each permutation, as a domain. Grey images get one channel."""
        count, parts = self.experiences, (dataset.train_x, dataset.test_x)
        shape = dataset.train_x.shape[1:]
        if len(shape) == 1 and count * sum(x.nbytes for x in parts) > MAX_FEATURE_BYTES:
            raise UserError(f"{count} permutations of these features are over 8 GiB. Set fewer experiences.")
        if len(shape) == 3 and all(map(_are_grey, parts)):
            shape = (1, *shape[1:])
        # The legacy generator, whose draws no version of NumPy changes.
        orders = np.array(
            [np.random.RandomState(index).permutation(np.prod(shape)) for index in range(count)]
        )
        copies: dict[str, Any] = {"domains": tuple(f"permutation {index + 1}" for index in range(count))}
        for split, x, y in (("train", parts[0], dataset.train_y), ("test", parts[1], dataset.test_y)):
            keys, make = np.arange(count * len(y)), partial(_permuted, x, orders, shape)
            # A sample's permutations count as its copies, so they stay on one side of the validation split.
            lazy = LazySamples(keys, make, shape, np.tile(digests_as_read(x), count))
            copies[f"{split}_x"] = lazy if len(shape) == 3 else make(keys)
            copies |= {f"{split}_y": np.tile(y, count), f"{split}_domain": keys // len(y)}
        groups = np.arange(len(dataset.train_y)) if dataset.train_group is None else dataset.train_group
        return replace(dataset, train_group=np.tile(groups, count), **copies)

    def split(
        self, labels: np.ndarray, rng: np.random.Generator, domains: np.ndarray | None
    ) -> Sequence[np.ndarray]:
        assert domains is not None
        return rows_by(domains, self.experiences)


def _are_grey(x: SampleArray) -> bool:
    blocks = (x[start : start + 256] for start in range(0, len(x), 256))
    return all((block == block[:, :1]).all() for block in blocks)


def _permuted(x: SampleArray, orders: np.ndarray, shape: tuple[int, ...], keys: np.ndarray) -> np.ndarray:
    which, rows = np.divmod(keys, len(x))
    values = taken(x, rows).reshape(len(rows), np.prod(x.shape[1:]))
    permuted = np.empty((len(rows), orders.shape[1]), values.dtype)
    for index in np.unique(which):
        permuted[which == index] = values[which == index].take(orders[index], axis=1)
    return permuted.reshape(-1, *shape)
