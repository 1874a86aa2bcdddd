"""What NCM, SLDA and RanPAC share: running statistics, from which a linear readout is solved."""

import math
from typing import Any, ClassVar, Literal

import numpy as np

from kenyon.baselines.settings import ClassAgent
from kenyon.envs.classes.stream import ClassExperience

# As they come; scaled to unit length; or their signed square roots scaled to unit length.
Features = Literal["raw", "unit", "root"]

MAX_MATRIX_SIDE = 16_384
CHUNK = 1024  # samples handled at once


class ClosedForm(ClassAgent):
    """A method defines `update` and `scores`, and `solve` if it has work to do after an experience."""

    saved: ClassVar[tuple[str, ...]]

    features: Features = "root"

    @property
    def inputs(self) -> int:
        return math.prod(self.observation_space.shape)

    def update(self, x: np.ndarray, y: np.ndarray) -> None:
        raise NotImplementedError

    def solve(self) -> None:
        pass

    def scores(self, x: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def prepare(self, observations: np.ndarray) -> np.ndarray:
        x = observations.reshape(len(observations), self.inputs).astype(np.float32, copy=False)
        if self.features == "raw":
            return x
        if self.features == "root":
            x = np.copysign(np.sqrt(np.abs(x)), x)
        lengths = np.sqrt(np.vecdot(x, x))
        return x / np.where(lengths > 0, lengths, 1)[:, None]

    def one_hot(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The classes present, and a row for each that marks its samples."""
        present = np.unique(y)
        return present, (present[:, None] == y).astype(np.float32)

    def learn(self, experience: ClassExperience) -> None:
        for x, y in experience.batches(CHUNK):
            self.update(self.prepare(x), y)
        self.solve()

    def act(self, observations: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        return self.scores(self.prepare(observations)).argmax(1), state

    def state_dict(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name).copy() for name in self.saved}

    def load_state_dict(self, arrays: dict[str, np.ndarray]) -> None:
        for name in self.saved:
            getattr(self, name)[...] = arrays[name]
