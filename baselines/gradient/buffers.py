"""Stores of past samples. A sample is one row of each named column, such as `x` and `y`."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from kenyon.baselines.models import MAX_COUNT
from kenyon.envs.settings import setting


def buffer_size_setting() -> int:
    return setting(2000, "Samples kept", ge=1, le=MAX_COUNT)


def replay_size_setting(default: int = 32) -> int:
    return setting(default, "Stored samples in a replayed batch", ge=1, le=MAX_COUNT)


class Buffer:
    """Up to `capacity` labels `y`, with a float32 column for each of `shapes`, such as `x=(512,)`."""

    prefix = ""  # of the columns' names when saved

    def __init__(self, capacity: int, **shapes: tuple[int, ...]) -> None:
        self.capacity = capacity
        self.columns = {name: np.empty((0, *shape), np.float32) for name, shape in shapes.items()}
        self.columns["y"] = np.empty(0, np.int64)

    def __len__(self) -> int:
        return len(self.columns["y"])

    def trim(self) -> None:
        """Give back the room that growth reserved, so that measured memory is what is held."""
        self._resize(len(self))

    def arrays(self) -> dict[str, np.ndarray]:
        return {self.prefix + name: column for name, column in self.columns.items()}

    def resize_for(self, saved: Mapping[str, np.ndarray]) -> None:
        self._resize(min(self.capacity, np.size(saved.get(self.prefix + "y", ()))))

    def _resize(self, rows: int) -> None:
        for name, column in self.columns.items():
            if len(column) != rows:
                self.columns[name] = np.zeros((rows, *column.shape[1:]), column.dtype)
                self.columns[name][: len(column)] = column[:rows]


class Reservoir(Buffer):
    """Holds a uniform sample of everything added."""

    prefix = "buffer."

    def __init__(self, capacity: int, device: str = "cpu", **shapes: tuple[int, ...]) -> None:
        super().__init__(capacity, **shapes)
        self.device = device
        self.seen = np.zeros(1, np.int64)

    def __len__(self) -> int:
        return min(self.capacity, self.seen.item())

    def add(self, rng: np.random.Generator, **batch: Tensor) -> None:
        """Offer a batch, with one tensor (n, ...) for each column."""
        arrivals = self.seen + np.arange(len(batch["y"]))
        drawn = (rng.random(len(arrivals)) * (arrivals + 1)).astype(int)  # far quicker than rng.integers
        slots = np.where(arrivals < self.capacity, arrivals, drawn)
        (kept,) = np.nonzero(slots < self.capacity)
        self.seen += len(arrivals)
        if len(self.columns["y"]) < len(self):
            self._resize(min(self.capacity, 2 * len(self)))
        for name, column in self.columns.items():
            column[slots[kept]] = batch[name].numpy(force=True)[kept]

    def draw(self, rng: np.random.Generator, count: int) -> dict[str, Tensor]:
        """`count` different rows, or all when there are fewer."""
        chosen = rng.choice(len(self), min(count, len(self)), replace=False, shuffle=False)
        return {
            name: torch.as_tensor(column.take(chosen, axis=0), device=self.device)
            for name, column in self.columns.items()
        }

    def arrays(self) -> dict[str, np.ndarray]:
        return super().arrays() | {"seen": self.seen}


class BalancedBuffer(Buffer):
    """Holds each class's earliest samples, in equal shares, with a small class's spare room shared."""

    def add(self, **batch: np.ndarray) -> None:
        """Offer a batch, with one array (n, ...) for each column."""
        joined = {name: np.concatenate([column, batch[name]]) for name, column in self.columns.items()}
        by_class = np.argsort(joined["y"], kind="stable")
        labels = joined["y"][by_class]
        place_in_class = np.arange(len(labels)) - np.searchsorted(labels, labels)
        kept = np.sort(by_class[np.argsort(place_in_class, kind="stable")[: self.capacity]])
        self.columns = {name: column[kept] for name, column in joined.items()}
