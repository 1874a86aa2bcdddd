"""What NCM, SLDA and RanPAC share: running statistics, from which a linear readout is solved."""

import math
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from kenyon.agents.scaling import Scaling
from kenyon.agents.scoring import ScoringAgent
from kenyon.envs import UserError
from kenyon.envs.classes.stream import ClassExperience
from kenyon.envs.settings import setting

Features = Literal["raw", "unit", "root"]

MAX_MATRIX_SIDE = 16_384  # such a matrix of float32 takes 1 GiB
CHUNK = 2048  # samples handled at once


class ClosedForm(ScoringAgent):
    """A method defines `update` and `scores`, and `solve` if it has work to do after an experience."""

    version = 2

    features: Features = setting(
        "root",
        "Each scaled sample as it is (raw), at length 1 (unit), or its square roots at length 1 (root)",
    )

    def __post_init__(self) -> None:
        self.scaling = Scaling(self.inputs)

    @property
    def inputs(self) -> int:
        return math.prod(self.observation_space.shape)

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
        if self.features == "root":
            x = np.copysign(np.sqrt(np.abs(x)), x)
        lengths = np.sqrt(np.vecdot(x, x))
        return x / np.where(lengths > 0, lengths, 1)[:, None]

    def learn(self, experience: ClassExperience) -> None:
        for x, y in self.scaling.fitting(experience.batches(CHUNK)):
            self.update(self.prepare(x), y)
        self.solve()

    def class_scores(self, observations: np.ndarray) -> np.ndarray:
        chunks = np.split(observations, range(CHUNK, len(observations), CHUNK))
        return np.concatenate([self.scores(self.prepare(chunk)) for chunk in chunks])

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


def one_hot(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes present, and a row for each that marks its samples."""
    present = np.unique(y)
    return present, (present[:, None] == y).astype(np.float32)
