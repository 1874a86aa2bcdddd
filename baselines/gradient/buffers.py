"""Stores of past samples. A sample is one row of each named column, such as `x` and `y`."""

from collections.abc import Iterable, Mapping

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor

from kenyon.baselines.models import MAX_COUNT
from kenyon.envs.classes.stream import as_observations
from kenyon.envs.settings import setting


def buffer_size_setting() -> int:
    return setting(2000, "Samples kept", ge=1, le=MAX_COUNT)


def replay_size_setting(default: int = 32) -> int:
    return setting(default, "Stored samples in a replayed batch", ge=1, le=MAX_COUNT)


class Buffer:
    """Up to `capacity` labels `y`, with a float32 column for each of `shapes`, such as `logits=(100,)`.

    An observation space can stand for a shape. If it is one of images, they are kept as the bytes they were.
    """

    prefix = ""  # of the columns' names when saved

    def __init__(self, capacity: int, **shapes: tuple[int, ...] | Box) -> None:
        self.capacity = capacity
        self.columns = {name: _empty_column(shape) for name, shape in shapes.items()}
        self.columns["y"] = np.empty(0, np.int64)

    def __len__(self) -> int:
        return len(self.columns["y"])

    def rows(self, chosen: np.ndarray) -> dict[str, np.ndarray]:
        return {name: as_observations(column.take(chosen, axis=0)) for name, column in self.columns.items()}

    def trim(self) -> None:
        """Give back the room that growth reserved, so that measured memory is what is held."""
        self._resize(len(self))

    def arrays(self) -> dict[str, np.ndarray]:
        return {self.prefix + name: column for name, column in self.columns.items()}

    def before_loading(self, saved: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        """Makes room for the saved rows. Weights of format 1 have images as floats."""
        self._resize(min(self.capacity, np.size(saved.get(self.prefix + "y", ()))))
        own = ((name, self.prefix + name) for name in self.columns)
        return {**saved, **{key: self._stored(name, saved[key]) for name, key in own if key in saved}}

    def _stored(self, name: str, values: np.ndarray) -> np.ndarray:
        are_images = self.columns[name].dtype == np.uint8 and values.dtype.kind == "f"
        return np.rint(values * 255).clip(0, 255).astype(np.uint8) if are_images else values

    def _resize(self, rows: int) -> None:
        for name, column in self.columns.items():
            if len(column) != rows:
                self.columns[name] = np.zeros((rows, *column.shape[1:]), column.dtype)
                self.columns[name][: len(column)] = column[:rows]


class Reservoir(Buffer):
    """Holds a uniform sample of everything added."""

    prefix = "buffer."

    def __init__(self, capacity: int, device: str = "cpu", **shapes: tuple[int, ...] | Box) -> None:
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
            column[slots[kept]] = self._stored(name, batch[name].numpy(force=True)[kept])

    def draw(self, rng: np.random.Generator, count: int) -> dict[str, Tensor]:
        """`count` different rows, or all when there are fewer."""
        chosen = rng.choice(len(self), min(count, len(self)), replace=False, shuffle=False)
        return {name: torch.as_tensor(rows, device=self.device) for name, rows in self.rows(chosen).items()}

    def arrays(self) -> dict[str, np.ndarray]:
        return super().arrays() | {"seen": self.seen}


class BalancedBuffer(Buffer):
    """Holds each class's earliest samples, in equal shares, with a small class's spare room shared."""

    def add(self, **batch: np.ndarray) -> None:
        """Offer a batch, with one array (n, ...) for each column."""
        self.extend([batch])
        self.keep(np.arange(len(self)))

    def extend(self, batches: Iterable[Mapping[str, np.ndarray]]) -> None:
        """Take in all the rows, past its capacity if need be."""
        parts = [self.columns, *({k: self._stored(k, batch[k]) for k in self.columns} for batch in batches)]
        self.columns = {name: np.concatenate([part[name] for part in parts]) for name in self.columns}

    def keep(self, rows: np.ndarray) -> None:
        """Keep only these rows, and of each class the first that fit."""
        by_class = np.argsort(self.columns["y"][rows], kind="stable")
        labels = self.columns["y"][rows[by_class]]
        place_in_class = np.arange(len(labels)) - np.searchsorted(labels, labels)
        kept = rows[np.sort(by_class[np.argsort(place_in_class, kind="stable")[: self.capacity]])]
        self.columns = {name: column[kept] for name, column in self.columns.items()}


def _empty_column(shape: tuple[int, ...] | Box) -> np.ndarray:
    if not isinstance(shape, Box):
        return np.empty((0, *shape), np.float32)
    are_images = len(shape.shape) == 3 and (shape.low.min(), shape.high.max()) == (0, 1)
    return np.empty((0, *shape.shape), np.uint8 if are_images else np.float32)
