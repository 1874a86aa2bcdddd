"""The class-incremental stream. The environments, the evaluator and Avalanche all show this one."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from kenyon.data.datasets import DEFAULT_BACKBONE, Dataset, load_dataset
from kenyon.data.errors import UserError, unknown_name
from kenyon.envs.answers import checked_actions

DEFAULT_EXPERIENCES = 5
VALIDATION_SHARE = 0.1
# A test batch has at most this many samples, and fewer where they hold more than this many values.
TEST_BATCH_SAMPLES = 1024
TEST_BATCH_VALUES = 2**22

ClassOrder = Literal["shuffled", "natural"] | Sequence[int | str]
Split = Literal["test", "validation"]
Predict = Callable[[np.ndarray], Any]

_CLASS_ORDER, _VALIDATION, _LATER_PASSES, _TEST_ORDER = range(4)


def _generator(seed: int, *purpose: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=purpose))


def as_observations(x: np.ndarray) -> np.ndarray:
    """Pixels are stored as bytes and shown as float32 in 0..1."""
    return x / np.float32(255) if x.itemsize == 1 else x


class ClassExperience:
    """One group of new classes. It holds its own samples and nothing else of the stream."""

    def __init__(
        self,
        index: int,
        classes: tuple[int, ...],
        x: np.ndarray,
        y: np.ndarray,
        rng: np.random.Generator,
        drawn: Counter[int],
    ) -> None:
        self.index = index
        self.classes = classes
        self._x, self._y, self._rng, self._drawn = x, y, rng, drawn
        self._first_pass = True

    def __len__(self) -> int:
        return len(self._y)

    def batches(self, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """One shuffled pass, in fresh arrays. The first has the order that the environment shows."""
        if not isinstance(size, int | np.integer) or size < 1:
            raise UserError(f"A batch size must be a whole number of at least 1, not {size!r}.")
        order = np.arange(len(self)) if self._first_pass else self._rng.permutation(len(self))
        self._first_pass = False
        for start in range(0, len(order), size):
            rows = order[start : start + size]
            self._drawn[self.index] += len(rows)
            yield as_observations(self._x.take(rows, axis=0)), self._y[rows]


class ClassStream:
    """A dataset cut into experiences, with labels renumbered in order of arrival.

    `groups[i]` holds the labels of experience i, and `class_names[label]` the original class.
    """

    def __init__(
        self,
        dataset: Dataset,
        *,
        experiences: int | None = None,
        class_order: ClassOrder = "shuffled",
        order_seed: int = 0,
        split: Split = "test",
    ) -> None:
        count = len(dataset.classes)
        experiences = min(DEFAULT_EXPERIENCES, count) if experiences is None else experiences
        if not isinstance(experiences, int | np.integer) or not 1 <= experiences <= count:
            raise UserError(
                f"experiences must be a whole number from 1 to the {count} classes, not {experiences!r}."
            )
        if not isinstance(order_seed, int | np.integer) or order_seed < 0:
            raise UserError(f"order_seed must be a whole number of at least 0, not {order_seed!r}.")
        if split not in ("test", "validation"):
            raise unknown_name("split", str(split), ("test", "validation"))

        arrival = _arrival(class_order, dataset.classes, order_seed)
        label_of = np.argsort(arrival)
        self.class_names = tuple(dataset.classes[original] for original in arrival)
        self.groups = [tuple(group.tolist()) for group in np.array_split(np.arange(count), experiences)]
        self.fingerprint = dataset.fingerprint
        self._order_seed = order_seed
        self._group_of = np.repeat(np.arange(experiences), [len(group) for group in self.groups])

        self._train_x, self.train_labels = dataset.train_x, label_of[dataset.train_y]
        if split == "validation":
            held_out = _held_out(dataset.train_y, count)
            train_rows, test_rows = np.flatnonzero(~held_out), np.flatnonzero(held_out)
            self._test_x, self._test_labels = self._train_x, self.train_labels
        else:
            train_rows, test_rows = np.arange(len(dataset.train_y)), np.arange(len(dataset.test_y))
            self._test_x, self._test_labels = dataset.test_x, label_of[dataset.test_y]
        if not len(test_rows):
            raise UserError(f"The {split} split is empty. Give at least one class two training samples.")
        self._train_rows = _grouped(train_rows, self._group_of[self.train_labels[train_rows]], experiences)
        self._test_rows = _grouped(test_rows, self._group_of[self._test_labels[test_rows]], experiences)
        self.train_sizes = [len(rows) for rows in self._train_rows]
        self.test_sizes = [len(rows) for rows in self._test_rows]

        self.observation_space = _observation_space(self._train_x, self._test_x)
        self.action_space: spaces.Discrete = spaces.Discrete(count)

    def shuffled(self, rng: np.random.Generator) -> list[np.ndarray]:
        """For each experience, its rows of the training set in the order of one episode."""
        return [rng.permutation(rows) for rows in self._train_rows]

    def observation(self, row: int) -> np.ndarray:
        """A fresh copy of one training sample."""
        return as_observations(self._train_x[row].copy())

    def observations(self, rows: np.ndarray) -> np.ndarray:
        return as_observations(self._train_x.take(rows, axis=0))

    def experiences(
        self, seed: int, *, start: int = 0, drawn: Counter[int] | None = None
    ) -> Iterator[ClassExperience]:
        """The episode that `reset(seed=seed)` gives. `drawn` counts the samples taken from each."""
        drawn = Counter() if drawn is None else drawn
        episode = self.shuffled(np.random.default_rng(seed))
        for index, rows in enumerate(episode[start:], start):
            x, y = self._train_x.take(rows, axis=0), self.train_labels[rows]
            rng = _generator(seed, _LATER_PASSES, index)
            yield ClassExperience(index, self.groups[index], x, y, rng, drawn)

    def test_set(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """The held-out samples and labels of one experience."""
        rows = self._test_rows[index]
        return as_observations(self._test_x.take(rows, axis=0)), self._test_labels[rows]

    def test(self, predict: Predict, seen: int) -> list[float]:
        """Held-out accuracy on each of the first `seen` experiences; NaN where one has no test sample.

        The experiences are mixed and shuffled anew at each stage, so that a batch's order tells nothing.
        """
        if not seen:
            return []
        rows = _generator(self._order_seed, _TEST_ORDER, seen).permutation(
            np.concatenate(self._test_rows[:seen])
        )
        size = max(1, min(TEST_BATCH_SAMPLES, TEST_BATCH_VALUES // self._test_x[0].size))
        answers = np.empty(len(rows), np.int64)
        for start in range(0, len(rows), size):
            batch = rows[start : start + size]
            actions = predict(as_observations(self._test_x.take(batch, axis=0)))
            answers[start : start + size] = checked_actions(actions, len(batch), len(self.class_names))
        labels = self._test_labels[rows]
        right = np.bincount(self._group_of[labels[answers == labels]], minlength=seen)
        with np.errstate(invalid="ignore"):
            return (right / self.test_sizes[:seen]).tolist()


def open_dataset(
    builtin: str | None, data: str | os.PathLike[str] | None, backbone: str, device: str = "cpu"
) -> Dataset:
    source = builtin if data is None else Path(data).expanduser()
    if source is None:
        raise UserError(
            "This environment needs your data: a folder of class folders, or an .npz. "
            "Give --data PATH, or data=PATH in Python."
        )
    return load_dataset(source, backbone=backbone, device=device)


def open_stream(
    builtin: str | None = None,
    data: str | os.PathLike[str] | None = None,
    backbone: str = DEFAULT_BACKBONE,
    **settings: Any,
) -> ClassStream:
    """The stream that an environment's keyword arguments describe."""
    known = ("data", "backbone", "experiences", "class_order", "order_seed", "split")
    for name in sorted(settings.keys() - known):
        raise unknown_name("environment setting", name, known)
    return ClassStream(open_dataset(builtin, data, backbone), **settings)


def _arrival(class_order: ClassOrder, names: tuple[str, ...], order_seed: int) -> np.ndarray:
    """The dataset's class indices in order of arrival."""
    if isinstance(class_order, str):
        if class_order == "shuffled":
            return _generator(order_seed, _CLASS_ORDER).permutation(len(names))
        if class_order == "natural":
            return np.arange(len(names))
        raise UserError(f"class_order must be 'shuffled', 'natural' or a list, not {class_order!r}.")
    index_of = {name: index for index, name in enumerate(names)}
    listed = list(class_order) if np.iterable(class_order) else []
    # Whole numbers are first read as names, since the labels of an .npz may be numbers with gaps.
    if sorted(map(str, listed)) == sorted(names):
        return np.array([index_of[str(name)] for name in listed])
    if all(isinstance(item, int | np.integer) for item in listed) and sorted(listed) == list(
        range(len(names))
    ):
        return np.array(listed)
    for item in listed:
        if isinstance(item, str) and item not in index_of:
            raise unknown_name("class", item, names)
    raise UserError(f"class_order must list each of the {len(names)} classes once, by name or by index.")


def _grouped(rows: np.ndarray, keys: np.ndarray, count: int) -> list[np.ndarray]:
    ends = np.bincount(keys, minlength=count).cumsum()
    return np.split(rows[np.argsort(keys, kind="stable")], ends[:-1])


def _held_out(labels: np.ndarray, classes: int) -> np.ndarray:
    """A share of each class, the same for every seed. A class always keeps a sample to train on."""
    held_out = np.zeros(len(labels), bool)
    rng = _generator(0, _VALIDATION)
    for rows in _grouped(np.arange(len(labels)), labels, classes):
        if len(rows) > 1:
            held_out[rng.permutation(rows)[: max(1, round(VALIDATION_SHARE * len(rows)))]] = True
    return held_out


def _observation_space(train_x: np.ndarray, test_x: np.ndarray) -> spaces.Box:
    low, high = 0.0, 1.0
    if train_x.dtype != np.uint8:
        low = np.floor(min(low, train_x.min(), test_x.min()))
        high = np.ceil(max(high, train_x.max(), test_x.max()))
    return spaces.Box(float(low), float(high), train_x.shape[1:], np.float32)
