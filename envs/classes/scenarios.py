"""Scenarios: which training rows each experience has, and how the test samples are grouped."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal

import numpy as np

from kenyon.data.errors import UserError
from kenyon.envs.settings import Settings, setting

DEFAULT_EXPERIENCES = 5


class Scenario(Settings):
    """A scenario with settings of its own. One without any can be a plain function of (labels, rng)."""

    # A test sample belongs to the experience that first brought its class, or its domain.
    tested_by: ClassVar[Literal["class", "domain"]] = "class"

    def split(
        self, labels: np.ndarray, rng: np.random.Generator, domains: np.ndarray | None
    ) -> Sequence[np.ndarray]:
        """The rows of each experience, as indices into `labels` (samples,), which follow `class_order`.

        Validation samples are already held out. `domains` (samples,) is None where the data has none.
        """
        raise NotImplementedError

    def in_effect(self, classes: int) -> dict[str, Any]:
        """The settings as an entry records them, for data with this many classes."""
        return dict(vars(self))


class ClassIncremental(Scenario):
    """The classes arrive in groups of equal size, each class once."""

    experiences: int | None = setting(None, "Groups of classes; else 5, or one for each class if fewer")

    def split(
        self, labels: np.ndarray, rng: np.random.Generator, domains: np.ndarray | None
    ) -> Sequence[np.ndarray]:
        classes = int(labels.max()) + 1
        count = self.in_effect(classes)["experiences"]
        if not isinstance(count, int | np.integer) or isinstance(count, bool) or not 1 <= count <= classes:
            raise UserError(
                f"experiences must be a whole number from 1 to the {classes} classes, not {count!r}."
            )
        sizes = classes // count + (np.arange(count) < classes % count)
        return rows_by(np.arange(count).repeat(sizes)[labels], int(count))

    def in_effect(self, classes: int) -> dict[str, Any]:
        usual = min(DEFAULT_EXPERIENCES, classes)
        return {"experiences": usual if self.experiences is None else self.experiences}


def scenario_class(scenario: type[Scenario] | Callable[..., Any] | None) -> type[Scenario]:
    """What `register_env` was given as its scenario, as a class."""
    if scenario is None:
        return ClassIncremental
    if isinstance(scenario, type) and issubclass(scenario, Scenario):
        return scenario
    function: Any = scenario
    if not callable(function):
        raise UserError(f"A scenario is a function of (labels, rng) or a Scenario class, not {scenario!r}.")

    class Function(Scenario):
        def split(self, labels: np.ndarray, rng: np.random.Generator, domains: np.ndarray | None) -> Any:
            return function(labels, rng)

    return Function


def rows_by(keys: np.ndarray, count: int) -> list[np.ndarray]:
    """For each key below `count`, the rows of `keys` (samples,) that have it."""
    ends = np.bincount(keys, minlength=count).cumsum()
    return np.split(np.argsort(keys, kind="stable"), ends[:-1])[:count]


def checked_rows(experiences: Any, samples: int) -> list[np.ndarray]:
    """What a scenario returned, as arrays of row numbers. A mask stands for the rows that it marks."""
    parts = [np.asarray(rows) for rows in experiences] if np.iterable(experiences) else []
    if not parts or any(rows.ndim != 1 for rows in parts):
        raise UserError("A scenario must return a list with one array of row numbers for each experience.")
    parts = [np.flatnonzero(rows) if rows.dtype == bool and len(rows) == samples else rows for rows in parts]
    for index, rows in enumerate(parts):
        if not len(rows):
            raise UserError(f"The scenario gave experience {index} no sample.")
        if rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= samples:
            raise UserError(f"The scenario's rows for experience {index} are not all in 0..{samples - 1}.")
    return parts
