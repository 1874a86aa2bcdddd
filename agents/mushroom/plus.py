"""`mb-plus`: the fly's gain control in front of a compact Gaussian memory of each class."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from kenyon.agents.mushroom.base import ENOUGH_SAMPLES, SAVED_COPIES, FeatureAgent
from kenyon.agents.mushroom.class_memory import ClassMemory
from kenyon.agents.mushroom.gaussians import ClassGaussians
from kenyon.agents.scoring import as_precise_as
from kenyon.envs.classes.stream import ClassExperience
from kenyon.envs.settings import setting

_SKEWED = 0.5  # ReLU features are near 1.5, and symmetric ones near 0


def gain_control(x: np.ndarray, compression: float, inhibition: float) -> np.ndarray:
    """Divide each row of `x` (n, features) by its strength, compress strong responses, and give some back."""
    strength = np.sqrt(np.square(x, dtype=np.float64).mean(axis=1, keepdims=True))
    responses = (x / np.where(strength > 0, strength, 1)).astype(np.float32)
    if compression:
        responses = np.arcsinh(np.float32(compression) * responses)
    return responses * (strength ** (1 - inhibition)).astype(np.float32)


def is_skewed(x: np.ndarray) -> bool:
    """Whether most varying columns of `x` (n, features) are, like firing rates, mostly low, rarely high."""
    centred = x - x.mean(axis=0, dtype=np.float64)
    squared = centred**2
    variances = squared.mean(axis=0)
    skewed = (squared * centred).mean(axis=0) > _SKEWED * variances**1.5
    return bool(2 * skewed.sum() > np.count_nonzero(variances))


class MushroomBodyPlus(FeatureAgent):
    """One pass, no gradient and no stored samples. Each class is a Gaussian and a few tuned cells."""

    version = 3
    display_name = "Mushroom body plus"
    reference = "After Robinson et al. (2022), Informing generative replay for continual learning"
    saved = (*FeatureAgent.saved, "controls_gain")
    remedy = "Lower rank, or use fewer features."

    compression: float = setting(3.0, "responses become arcsinh of this multiple, unless 0", ge=0, le=1000)
    inhibition: float = setting(0.75, "how much of a sample's overall strength is divided out", ge=0, le=1)
    rank: int = setting(64, "axes that a class keeps", ge=0, le=1024)
    own_weight: float = setting(0.2, "the most that a class's covariance adds to the shared", ge=0, le=1000)
    ridge: float = setting(1.0, "added to the shared correlations' diagonal", ge=0, le=1000)
    class_cells: int = setting(8, "cells that a class may recruit", ge=0, le=1024)
    cosines: bool = setting(True, "compare directions too, where they tell the classes apart")

    def build(self) -> None:
        gaussians = ClassGaussians(self.features, self.classes, self.rank, self.own_weight, self.ridge)
        self.memory = ClassMemory(gaussians, self.class_cells, self.cosines)
        # Gain control makes skewed features more Gaussian and others less, so the first samples decide.
        self.controls_gain = np.zeros(1, bool)

    def grow(self, classes: int) -> None:
        """Make room for that many classes in all."""
        grown = copy.copy(self)
        grown.action_space = Discrete(classes)
        grown.require_room()
        self.action_space = grown.action_space
        self.memory.grow(classes)

    def peak_bytes(self) -> int:
        rank, inverting = min(self.rank, self.features), 32 * self.features**2
        held = 8 * self.features**2 + self.classes * (
            (rank + 4 + 4 * self.class_cells) * self.features + 16 * rank
        )
        return max(SAVED_COPIES * held, held + inverting + 12 * self.classes * (self.features + 2 * rank))

    def learn(self, experience: ClassExperience) -> None:
        for x, y in experience.batches(self.chunk_size):
            if not self.memory.gaussians.counts.any():
                self.calibrate(x)
                first = self.rows(x)  # if they are few, a sample's features stand in for one another
                self.controls_gain[0] = is_skewed(first if len(x) >= ENOUGH_SAMPLES else first.T)
            self.memory.add(self._controlled(self.rows(x)), y)
        if self.memory.gaussians.counts.any():
            self.memory.settle()

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self.memory.scores(self._controlled(x))

    def class_scores(self, observations: np.ndarray) -> np.ndarray:
        chunks = np.split(observations, range(self.chunk_size, len(observations), self.chunk_size))
        controlled = (as_precise_as(x, self._controlled(self.rows(x))) for x in chunks)
        return np.concatenate([self.memory.scores(x) for x in controlled])

    def summary(self) -> dict[str, float]:
        return {
            "controls_gain": float(self.controls_gain[0]),
            "trust_in_cosines": float(self.memory.angular[0]),
        }

    def arrays(self) -> dict[str, Any]:
        return super().arrays() | self.memory.arrays()

    def before_loading(self, saved: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        saved = super().before_loading(saved)  # which may build the memory anew
        return self.memory.completed(saved)

    def _controlled(self, x: np.ndarray) -> np.ndarray:
        return gain_control(x, self.compression, self.inhibition) if self.controls_gain[0] else x
