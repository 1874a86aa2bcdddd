"""`mb-plus`: the fly's gain control in front of a compact Gaussian memory of each class."""

from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Box, Discrete, flatdim

from kenyon.agents.mushroom.gaussians import ClassGaussians
from kenyon.agents.mushroom.limits import as_rows, load_in_place, require_within
from kenyon.envs.classes.stream import ClassExperience

_CHUNK = 4096  # samples learned at a time
_SKEWED = 0.5  # ReLU features are near 1.5, and symmetric ones near 0


def gain_control(x: np.ndarray, compression: float, inhibition: float) -> np.ndarray:
    """Divide each sample by its overall strength, compress strong responses, and give some strength back."""
    strength = np.sqrt(np.square(x, dtype=np.float64).mean(axis=1, keepdims=True))
    responses = (x / np.where(strength > 0, strength, 1)).astype(np.float32)
    if compression:
        responses = np.arcsinh(np.float32(compression) * responses)
    return responses * (strength ** (1 - inhibition)).astype(np.float32)


def is_skewed(x: np.ndarray) -> bool:
    """Whether most features that vary are, like firing rates, mostly low and sometimes high."""
    centred = x - x.mean(axis=0, dtype=np.float64)
    squared = centred**2
    variances = squared.mean(axis=0)
    skewed = (squared * centred).mean(axis=0) > _SKEWED * variances**1.5
    return bool(2 * skewed.sum() > np.count_nonzero(variances))


class MushroomBodyPlus:
    """One pass, no gradient and no stored samples. Each class is a mean and `rank` axes of variation."""

    tasks: ClassVar[set[str]] = {"classes"}

    def __init__(
        self,
        observation_space: Box,
        action_space: Discrete,
        *,
        seed: int,
        compression: float = 3.0,
        inhibition: float = 0.75,
        rank: int = 64,
        own_weight: float = 0.2,
        ridge: float = 0.3,
    ) -> None:
        require_within(0, 1000, compression=compression, own_weight=own_weight, ridge=ridge)
        require_within(0, 1, inhibition=inhibition)
        require_within(0, 1024, rank=rank)
        self.features, self.compression, self.inhibition = flatdim(observation_space), compression, inhibition
        self.memory = ClassGaussians(self.features, int(action_space.n), rank, own_weight, ridge)
        # Gain control makes skewed features more Gaussian and others less, so the first samples decide.
        self.controls_gain = np.zeros(1, bool)

    def learn(self, experience: ClassExperience) -> None:
        for x, y in experience.batches(_CHUNK):
            if not self.memory.counts.any():
                self.controls_gain[0] = is_skewed(as_rows(x, self.features))
            self.memory.add(self._sensed(x), y)
        self.memory.settle()

    def act(self, observations: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        return self.memory.log_likelihoods(self._sensed(observations)).argmax(axis=1), state

    def summary(self) -> dict[str, float]:
        return {"controls_gain": float(self.controls_gain[0])}

    def state_dict(self) -> dict[str, np.ndarray]:
        return {name: array.copy() for name, array in self._state().items()}

    def load_state_dict(self, state: dict[str, np.ndarray]) -> None:
        load_in_place(self._state(), state)

    def _state(self) -> dict[str, np.ndarray]:
        return self.memory.state() | {"controls_gain": self.controls_gain}

    def _sensed(self, x: np.ndarray) -> np.ndarray:
        x = as_rows(x, self.features)
        return gain_control(x, self.compression, self.inhibition) if self.controls_gain[0] else x
