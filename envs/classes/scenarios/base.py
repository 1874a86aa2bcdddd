"""What a scenario is, and the ways of cutting that scenarios share."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import numpy as np

from kenyon.data.datasets import Dataset
from kenyon.data.errors import UserError
from kenyon.data.splits import rows_by
from kenyon.envs.settings import Settings, setting


class Scenario(Settings):
    """A scenario with settings of its own. One without any can be a plain function of (labels, rng)."""

    # A test sample belongs to the experience that first brought its class, or its domain.
    tested_by: ClassVar[Literal["class", "domain"]] = "class"
    reads_domains: ClassVar = True  # whether those are the data's own, so that folders are DOMAIN/CLASS/

    def prepared(self, dataset: Dataset) -> Dataset:
        """The data to cut up, for a scenario that changes the samples themselves."""
        return dataset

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


class WithShots(Scenario):
    shots: int | None = setting(None, "Samples that a class keeps, after the first experience", ge=1)

    def thinned(
        self, parts: list[np.ndarray], labels: np.ndarray, rng: np.random.Generator
    ) -> list[np.ndarray]:
        """The first of `parts` whole, and the others with at most `shots` rows of each class."""
        if self.shots is None:
            return parts
        if len(parts) == 1:
            raise UserError("shots spares the first experience, and there is only one. Set shots=None.")
        most = np.full(labels.max() + 1, min(self.shots, len(labels)))
        return [parts[0], *(drawn_by_class(rows, labels, most, rng) for rows in parts[1:])]


def drawn_by_class(
    rows: np.ndarray, labels: np.ndarray, most: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A sorted random choice of `rows`, with `most[label]` of each label, or all where it has fewer."""
    rows = rng.permutation(rows)
    rows = rows[np.argsort(labels[rows], kind="stable")]
    own = labels[rows]
    return np.sort(rows[np.arange(len(rows)) - np.searchsorted(own, own) < most[own]])


def group_sizes(experiences: Any, total: int, noun: str) -> list[int]:
    """How many of the `total` classes or domains each experience has, from a count or a list."""

    def fits(number: Any) -> bool:
        whole = isinstance(number, int | np.integer) and not isinstance(number, bool)
        return whole and 1 <= number <= total

    if fits(experiences):
        return even_sizes(total, int(experiences))
    if not isinstance(experiences, list | tuple | np.ndarray) or not all(map(fits, experiences)):
        raise UserError(
            f"experiences must be a whole number from 1 to the {total} {noun}, or a list of sizes that "
            f"add up to {total}, not {experiences!r}."
        )
    if sum(experiences) != total:
        raise UserError(
            f"The sizes in experiences add up to {sum(experiences)}, and the data has {total} {noun}. "
            f"List sizes that add up to {total}."
        )
    return list(experiences)


def even_sizes(total: int, count: int) -> list[int]:
    return [total // count + (index < total % count) for index in range(count)]


def in_groups(keys: np.ndarray, sizes: list[int]) -> list[np.ndarray]:
    """The rows of `keys` (samples,) that have the first `sizes[0]` keys, then the next `sizes[1]`..."""
    return rows_by(np.arange(len(sizes)).repeat(sizes)[keys], len(sizes))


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
