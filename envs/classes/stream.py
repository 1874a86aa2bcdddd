"""A stream of labelled samples. The environments, the evaluator and Avalanche all show this one."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from gymnasium import spaces

from kenyon.data.datasets import Dataset, validation_split
from kenyon.data.errors import UserError, unknown_name
from kenyon.data.lazy_samples import LazySamples as LazySamples
from kenyon.data.lazy_samples import SampleArray, subset, taken
from kenyon.data.splits import rows_by
from kenyon.envs.answers import checked_actions, checked_batch_size
from kenyon.envs.catalogue import defaults_under
from kenyon.envs.classes.long_tail import long_tail
from kenyon.envs.classes.scenarios import SCENARIOS, ClassIncremental, Scenario, scenario_class
from kenyon.envs.classes.scenarios.base import checked_rows
from kenyon.envs.settings import Settings, setting, settings_from
from kenyon.envs.sources import DataSettings

# A test batch has at most this many samples, and fewer where they hold more than this many values.
TEST_BATCH_SAMPLES = 1024
TEST_BATCH_VALUES = 2**22
PYCIL_SEED = 1993

ClassOrder = Literal["shuffled", "natural", "pycil"] | Sequence[int | str]
Predict = Callable[[np.ndarray], Any]

_CLASS_ORDER, _SCENARIO, _LATER_PASSES, _TEST_ORDER, _LONG_TAIL = range(5)


class StreamSettings(Settings):
    scenario: str | None = setting("classes", f"One of {', '.join(SCENARIOS)}")
    class_order: ClassOrder = setting("shuffled", "shuffled, natural, pycil, or a list of every class")
    imbalance: float = setting(1.0, "The first class's samples over the last one's", ge=1e-9, le=10**9)
    order_seed: int | None = setting(
        None, "Seeds the class order and the scenario; else the run's seed", ge=0
    )
    max_passes: float | None = setting(None, "An entry with more passes over the samples is unranked", gt=0)
    pretraining: bool = setting(True, "If false, an agent that declares pretrained weights is unranked")


class Answers(NamedTuple):
    """One test: for each sample, its row of the test set, its true label and the answer, in row order."""

    rows: np.ndarray
    labels: np.ndarray
    actions: np.ndarray


def _generator(seed: int, *purpose: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=purpose))


def as_observations(x: np.ndarray) -> np.ndarray:
    """Pixels are stored as bytes and shown as float32 in 0..1."""
    return x / np.float32(255) if x.itemsize == 1 else x


class ClassExperience:
    """One step of the stream. It holds its own samples and nothing else; `classes` are their labels."""

    def __init__(
        self,
        index: int,
        classes: tuple[int, ...],
        x: SampleArray,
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

    def shortened(self, most: int | None) -> ClassExperience:
        """Its first samples alone."""
        x, y = subset(self._x, slice(most)), self._y[:most]
        return ClassExperience(self.index, tuple(np.unique(y).tolist()), x, y, self._rng, self._drawn)

    def batches(self, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """One shuffled pass, as fresh x (size, *shape) and y (size,). The first has the view's order."""
        size = checked_batch_size(size)
        order = np.arange(len(self)) if self._first_pass else self._rng.permutation(len(self))
        self._first_pass = False
        for start in range(0, len(order), size):
            rows = order[start : start + size]
            self._drawn[self.index] += len(rows)
            yield as_observations(taken(self._x, rows)), self._y[rows]


class ClassStream:
    """A data set cut into experiences by a scenario, with labels numbered in order of first arrival.

    `groups[i]` holds the labels present in experience i, and `class_names[label]` the original class.
    `test_domains[row]` indexes the data set's domains, if it has any.
    """

    def __init__(
        self,
        dataset: Dataset,
        scenario: Scenario | None = None,
        *,
        class_order: ClassOrder = "shuffled",
        order_seed: int = 0,
        imbalance: float = 1.0,
        split: str = "test",
    ) -> None:
        scenario, self._order_seed = scenario or ClassIncremental(), order_seed
        self._train_x, domains = dataset.train_x, dataset.train_domain
        if split == "validation":
            train_rows, test_rows = validation_split(dataset)
            self._test_x, test_y, test_domains = dataset.train_x, dataset.train_y, domains
        else:
            train_rows, test_rows = np.arange(len(dataset.train_y)), np.arange(len(dataset.test_y))
            self._test_x, test_y, test_domains = dataset.test_x, dataset.test_y, dataset.test_domain
        if imbalance != 1:
            train_rows = long_tail(dataset.train_y, train_rows, imbalance, _generator(order_seed, _LONG_TAIL))

        place_of = np.argsort(_class_order(class_order, dataset.classes, order_seed))
        parts = scenario.split(
            place_of[dataset.train_y[train_rows]],
            _generator(order_seed, _SCENARIO),
            None if domains is None else domains[train_rows],
        )
        self._train_rows = [train_rows[rows] for rows in checked_rows(parts, len(train_rows))]
        count = len(self._train_rows)

        arrives_in = self._first_experiences(dataset.train_y, len(dataset.classes))
        arrival = np.lexsort((place_of, arrives_in))
        label_of = np.argsort(arrival)
        self.class_names = tuple(dataset.classes[index] for index in arrival if arrives_in[index] < count)
        self.train_labels, self._test_labels = label_of[dataset.train_y], label_of[test_y]
        self.groups = [tuple(np.unique(self.train_labels[rows]).tolist()) for rows in self._train_rows]

        self._tested_in, self.test_domains = arrives_in[test_y], test_domains
        self.domain_order: tuple[str, ...] = ()
        if scenario.tested_by == "domain":
            if domains is None or test_domains is None:
                raise UserError("This scenario tests by domain, and the data has no domains.")
            first = self._first_experiences(domains, len(dataset.domains))
            self._tested_in = np.maximum(self._tested_in, first[test_domains])
            self.domain_order = tuple(
                dataset.domains[d] for d in first.argsort(kind="stable") if first[d] < count
            )
        # What never arrives is never tested.
        self._test_rows = [test_rows[rows] for rows in rows_by(self._tested_in[test_rows], count + 1)[:-1]]
        self.train_sizes = [len(rows) for rows in self._train_rows]
        self.test_sizes = [len(rows) for rows in self._test_rows]
        self.tests_every_sample = sum(self.test_sizes) == len(test_rows)
        if not any(self.test_sizes):
            raise UserError(f"The {split} split is empty. Give at least one class two training samples.")

        self.observation_space = _observation_space(self._train_x, np.concatenate(self._train_rows))
        self.action_space: spaces.Discrete = spaces.Discrete(len(self.class_names))

    def shuffled(self, rng: np.random.Generator) -> list[np.ndarray]:
        """For each experience, its rows of the training set in the order of one episode."""
        return [rng.permutation(rows) for rows in self._train_rows]

    def observation(self, row: int) -> np.ndarray:
        """A fresh copy of one training sample."""
        return as_observations(self._train_x[row].copy())

    def observations(self, rows: np.ndarray) -> np.ndarray:
        return as_observations(taken(self._train_x, rows))

    def experiences(
        self, seed: int, *, start: int = 0, drawn: Counter[int] | None = None
    ) -> Iterator[ClassExperience]:
        """The episode that `reset(seed=seed)` gives. `drawn` counts the samples taken from each."""
        drawn = Counter() if drawn is None else drawn
        episode = self.shuffled(np.random.default_rng(seed))
        for index, rows in enumerate(episode[start:], start):
            x, y = subset(self._train_x, rows), self.train_labels[rows]
            rng = _generator(seed, _LATER_PASSES, index)
            yield ClassExperience(index, self.groups[index], x, y, rng, drawn)

    def test_set(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """The held-out samples and labels of one experience."""
        rows = self._test_rows[index]
        return self.test_samples(rows), self._test_labels[rows]

    def test_samples(self, rows: np.ndarray) -> np.ndarray:
        return as_observations(taken(self._test_x, rows))

    def ask(self, predict: Predict, seen: int) -> Answers:
        """What `predict` answers to the held-out samples of the first `seen` experiences."""
        actions = np.full(len(self._test_labels), -1, np.int64)
        for rows, batch, _ in self.test_batches(seen):
            actions[rows] = checked_actions(predict(batch), len(rows), len(self.class_names))
        rows = np.flatnonzero(actions >= 0)
        return Answers(rows, self._test_labels[rows], actions[rows])

    def test_batches(self, seen: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Rows, samples and labels, mixed and shuffled anew at each stage so that order tells nothing."""
        rng = _generator(self._order_seed, _TEST_ORDER, seen)
        mixed = rng.permutation(np.concatenate([np.empty(0, int), *self._test_rows[:seen]]))
        for start in range(0, len(mixed), size := self.test_batch_size):
            rows = mixed[start : start + size]
            yield rows, self.test_samples(rows), self._test_labels[rows]

    def accuracies(self, answers: Answers, seen: int) -> list[float]:
        """On each of the first `seen` experiences; NaN where one has no test sample."""
        right = np.bincount(self._tested_in[answers.rows[answers.actions == answers.labels]], minlength=seen)
        with np.errstate(invalid="ignore"):
            return (right / np.array(self.test_sizes[:seen])).tolist()

    def test(self, predict: Predict, seen: int) -> list[float]:
        return self.accuracies(self.ask(predict, seen), seen)

    @property
    def test_batch_size(self) -> int:
        return max(1, min(TEST_BATCH_SAMPLES, TEST_BATCH_VALUES // math.prod(self._test_x.shape[1:])))

    def _first_experiences(self, keys: np.ndarray, count: int) -> np.ndarray:
        """For each class or domain, the experience that brings it, or the number of experiences if none."""
        first = np.full(count, len(self._train_rows))
        for index, rows in reversed(list(enumerate(self._train_rows))):
            first[keys[rows]] = index
        return first


class ClassTask:
    """An environment's data and settings, from which each seed's stream is cut."""

    def __init__(
        self,
        data_set: Any = None,
        scenario: Any = None,
        default_backbone: str | None = None,
        *,
        settings: dict[str, Any],
        device: str = "cpu",
    ) -> None:
        chosen = settings.get("scenario", None if scenario else "classes")
        if not isinstance(chosen, str) and (chosen is not None or not scenario):
            raise unknown_name("scenario", str(chosen), SCENARIOS)
        self.source, self.order, self.scenario = settings_from(settings, *self.declared(chosen or scenario))
        by_domain = self.scenario.tested_by == "domain" and self.scenario.reads_domains
        loaded = self.source.load(data_set, default_backbone, device, by_domain)
        self.dataset: Dataset = self.scenario.prepared(loaded)

    @staticmethod
    def declared(scenario: Any) -> list[type[Settings]]:
        return [DataSettings, StreamSettings, scenario_class(scenario)]

    def stream(self, seed: int = 0) -> ClassStream:
        StreamSettings.checked({"order_seed": seed})
        return ClassStream(
            self.dataset,
            self.scenario,
            class_order=self.order.class_order,
            order_seed=seed if self.order.order_seed is None else self.order.order_seed,
            imbalance=self.order.imbalance,
            split=self.source.split,
        )


def open_stream(
    data_set: Any = None,
    scenario: Any = None,
    default_backbone: str | None = None,
    defaults: Mapping[str, Any] | None = None,
    **settings: Any,
) -> ClassStream:
    """The stream that an environment's keyword arguments describe, over its own `defaults`."""
    if scenario is not None and not callable(scenario):
        settings["scenario"] = scenario
    settings = defaults_under(defaults or {}, settings) | settings
    return ClassTask(data_set, scenario, default_backbone, settings=settings).stream()


def _class_order(class_order: ClassOrder, names: tuple[str, ...], order_seed: int) -> np.ndarray:
    """The dataset's class indices in the order asked for."""
    if isinstance(class_order, str):
        if class_order == "shuffled":
            return _generator(order_seed, _CLASS_ORDER).permutation(len(names))
        if class_order == "natural":
            return np.arange(len(names))
        if class_order == "pycil":
            return np.random.RandomState(PYCIL_SEED).permutation(len(names))
        raise UserError(f"class_order must be 'shuffled', 'natural', 'pycil' or a list, not {class_order!r}.")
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


def _observation_space(x: np.ndarray, rows: np.ndarray) -> spaces.Box:
    """Bounded by the rows that are trained on, so that it tells nothing of what is held out."""
    low, high = 0.0, 1.0
    if x.dtype != np.uint8:
        low, high = np.floor(min(low, x.min(1)[rows].min())), np.ceil(max(high, x.max(1)[rows].max()))
    return spaces.Box(float(low), float(high), x.shape[1:], np.float32)
