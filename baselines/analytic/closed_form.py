"""What the closed-form methods share: running statistics, from which a readout is solved."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np
from gymnasium.spaces import Discrete

from kenyon.agents.base import with_rows
from kenyon.agents.scaling import Scaling
from kenyon.agents.scoring import ScoringAgent, as_precise_as
from kenyon.envs import UserError
from kenyon.envs.classes.stream import ClassExperience
from kenyon.envs.settings import setting

Features = Literal["raw", "unit", "root", "centred"]

MAX_MATRIX_SIDE = 16_384  # such a matrix of float32 takes 1 GiB
CHUNK = 2048  # samples handled at once
_FAR = 16  # deviations, which a ViT's features stay within
_SIGNED = 2  # deviations from a feature's floor to its mean: about 1 after a ReLU, and 2.2 to 3 for a ViT


class ClosedForm(ScoringAgent):
    """A method defines `update` and `scores`, and `solve` if it has work to do after an experience."""

    version = 2
    by_class: ClassVar[tuple[str, ...]]  # the arrays with a row for each class

    features: Features = setting(
        "root",
        "Each scaled sample as it is (raw), or at length 1: itself (unit), its square roots (root), "
        "or its difference from a typical feature's mean (centred)",
    )

    def __post_init__(self) -> None:
        self.scaling = Scaling(self.inputs)

    @property
    def inputs(self) -> int:
        return math.prod(self.observation_space.shape)

    def grow(self, classes: int) -> None:
        """Make room for that many classes in all."""
        for name in self.by_class:
            setattr(self, name, with_rows(getattr(self, name), classes))
        self.action_space = Discrete(classes)

    def update(self, x: np.ndarray, y: np.ndarray) -> None:
        """Take in prepared samples (n, inputs) and their labels (n,)."""
        raise NotImplementedError

    def solve(self) -> None:
        """Bring the readout up to date."""

    def scores(self, x: np.ndarray) -> np.ndarray:
        """For prepared samples (n, inputs), a score for each class: (n, classes)."""
        raise NotImplementedError

    def prepare(self, observations: np.ndarray) -> np.ndarray:
        x = self.scaling(observations).reshape(len(observations), self.inputs)
        if self.features == "raw":
            return x
        if self.features == "centred" or (self.features == "unit" and are_signed(self.scaling)):
            x -= shared_centre(self.scaling)
        if self.features == "root":
            negative = x < 0
            np.sqrt(np.abs(x, out=x), out=x)
            x[negative] *= -1
        lengths = np.sqrt(np.vecdot(x, x))
        x /= np.where(lengths > 0, lengths, 1)[:, None]
        return x

    def learn(self, experience: ClassExperience) -> None:
        for x, y in self.scaling.fitting(experience.batches(CHUNK)):
            self.update(self.prepare(x), y)
        self.solve()

    def class_scores(self, observations: np.ndarray) -> np.ndarray:
        chunks = np.split(observations, range(CHUNK, len(observations), CHUNK))
        return np.concatenate([self.scores(as_precise_as(x, self.prepare(x))) for x in chunks])

    def arrays(self) -> dict[str, Any]:
        return super().arrays() | self.scaling.arrays()

    def before_loading(self, saved: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        return self.scaling.completed(saved)

    def refuse_too_many_features(self) -> None:
        if self.inputs > MAX_MATRIX_SIDE:
            raise UserError(
                f"{self.display_name} takes at most {MAX_MATRIX_SIDE:,} features, not {self.inputs:,}. "
                "Use a backbone's features, or ncm."
            )


def are_signed(scaling: Scaling) -> bool:
    """Whether the features spread both ways, so that their floor is no natural origin."""
    return bool(np.median(scaling.mean) > _SIGNED)


def shared_centre(scaling: Scaling) -> np.ndarray:
    """The median of the features' means, in each one's scaled units. One far from it keeps its own mean.

    For signed features, such as a transformer's, it finds zero again, whatever offset they were given.
    """
    means = scaling.floor + scaling.mean / scaling.gain
    distances = (means - np.median(means)) * scaling.gain
    return scaling.mean - np.where(np.abs(distances) < _FAR, distances, 0)


def one_hot(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes present, and a row for each that marks its samples."""
    present = np.unique(y)
    return present, (present[:, None] == y).astype(np.float32)
