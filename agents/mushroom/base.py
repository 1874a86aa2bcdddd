"""What every agent of the family shares: how features come in, and the limit on memory."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import flatdim

from kenyon.agents.base import ClassAgent
from kenyon.agents.scaling import Scaling
from kenyon.data.errors import UserError

MAX_BYTES = 2**30  # the agent's peak, whether it learns, answers or is saved
SAVING = 3  # copies of an array while it is saved: the agent's, `state_dict`'s and the file's
CHUNK_VALUES = 2**22  # in a chunk of samples, of their codes or of their scores
_CHUNK_BYTES = 48 * CHUNK_VALUES  # with all that is made from it
_ORDINARY_FLOOR = 1.0  # in deviations from zero


class FeatureAgent(ClassAgent):
    """Takes flat features as they come, unless the first samples show offsets or mixed units.

    A unit common to all features needs no mending: every agent here is blind to it.
    """

    remedy: ClassVar[str]  # for settings that pass the limit

    def __post_init__(self) -> None:
        self.features = flatdim(self.observation_space)
        self.scaling: Scaling | None = None
        self.require_room()

    def peak_bytes(self) -> int:
        """The most memory that these settings can need, beside one chunk of samples."""
        raise NotImplementedError

    def scores(self, x: np.ndarray) -> np.ndarray:
        """For `rows` (n, features), a score for each class: (n, classes)."""
        raise NotImplementedError

    def spare_bytes(self) -> int:
        return MAX_BYTES - _CHUNK_BYTES - self.peak_bytes()

    def require_room(self, more: int = 0, remedy: str = "") -> None:
        if (lacking := more - self.spare_bytes()) > 0:
            raise UserError(
                f"With {self.features:,} features and {self.classes:,} classes, this agent would need "
                f"{math.ceil(10 * (MAX_BYTES + lacking) / 2**30) / 10:,} GiB at its peak, and its limit is 1 GiB. "
                + (remedy or self.remedy)
            )

    @property
    def chunk_size(self) -> int:
        """How many samples are taken at a time."""
        return max(1, CHUNK_VALUES // max(1024, self.features, self.classes))

    def fit_scaling(self, x: np.ndarray) -> None:
        """Decide from the first training samples (n, ...) whether the features need rescaling."""
        self.scaling = scaling = Scaling(self.features)
        scaling.fit(x)
        if np.ptp(scaling.gain) == 0 and np.abs(scaling.floor * scaling.gain).max() <= _ORDINARY_FLOOR:
            self.scaling = None

    def rows(self, x: np.ndarray) -> np.ndarray:
        """Samples (n, ...) as float32 (n, features), rescaled if they need it."""
        x = np.asarray(x, np.float32)
        if math.prod(x.shape[1:]) != self.features:
            raise UserError(
                f"This agent takes samples of {self.features} features, not a batch of {x.shape}."
            )
        x = x.reshape(len(x), self.features)
        return self.scaling(x) if self.scaling else x

    def act(self, observations: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        answers = np.empty(len(observations), np.int64)
        for start in range(0, len(observations), self.chunk_size):
            part = slice(start, start + self.chunk_size)
            answers[part] = self.scores(self.rows(observations[part])).argmax(axis=1)
        return answers, state

    def arrays(self) -> dict[str, Any]:
        return super().arrays() | (self.scaling.arrays() if self.scaling else {})

    def before_loading(self, saved: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        self.scaling = (self.scaling or Scaling(self.features)) if "scaling.gain" in saved else None
        return saved
