"""Stores of past samples. A sample is one row of each named column, such as `x` and `y`."""

import numpy as np

Columns = dict[str, np.ndarray]


class Reservoir:
    """Holds a uniform sample of everything added: min(capacity, seen) rows."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.seen = 0
        self.columns: Columns = {}

    def __len__(self) -> int:
        return min(self.capacity, self.seen)

    def add(self, rng: np.random.Generator, **batch: np.ndarray) -> None:
        arrivals = np.arange(self.seen, self.seen + len(batch["y"]))
        drawn = (rng.random(len(arrivals)) * (arrivals + 1)).astype(int)  # far quicker than rng.integers
        slots = np.where(arrivals < self.capacity, arrivals, drawn)
        (kept,) = np.nonzero(slots < self.capacity)
        self.seen += len(arrivals)
        for name, rows in batch.items():
            self._column(name, rows)[slots[kept]] = rows[kept]

    def draw(self, rng: np.random.Generator, count: int) -> Columns:
        """`count` different rows, or all when there are fewer."""
        chosen = rng.choice(len(self), min(count, len(self)), replace=False, shuffle=False)
        return {name: column.take(chosen, axis=0) for name, column in self.columns.items()}

    def trim(self) -> None:
        """Give back the room that growth reserved, so that measured memory is what is held."""
        for name, column in self.columns.items():
            if len(column) > len(self):
                self.columns[name] = column[: len(self)].copy()

    def _column(self, name: str, like: np.ndarray) -> np.ndarray:
        column = self.columns.get(name, like[:0])
        if len(column) < len(self):
            grown = np.empty((min(self.capacity, 2 * len(self)), *like.shape[1:]), like.dtype)
            grown[: len(column)] = column
            column = self.columns[name] = grown
        return column


def balanced_rows(labels: np.ndarray, capacity: int) -> np.ndarray:
    """Which rows to keep: each class's earliest, in equal shares, with a small class's spare room shared."""
    by_class = np.argsort(labels, kind="stable")
    place_in_class = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    return np.sort(by_class[np.argsort(place_in_class, kind="stable")[:capacity]])
