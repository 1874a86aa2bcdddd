"""`mb-replay`: the mushroom body with its long-term-memory phase."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from kenyon.agents.mushroom.body import MushroomBody
from kenyon.agents.mushroom.dense import DenseEncoder
from kenyon.agents.mushroom.limits import MAX_COUNT, MAX_REPLAY_BATCH, require_within
from kenyon.agents.mushroom.recall import Recall, replayed_classes
from kenyon.agents.mushroom.synapses import Synapses
from kenyon.agents.mushroom.winners import Codes
from kenyon.data.errors import UserError
from kenyon.envs.classes.stream import ClassExperience


class ReplayMushroomBody(MushroomBody):
    """After each experience, the readout relearns every class from codes that its own weights recall."""

    def __init__(
        self,
        observation_space: Box,
        action_space: Discrete,
        *,
        seed: int,
        replay_steps: int = 256,
        replay_batch_size: int = 64,
        noise: float = 0.0,
        feedback_correlation: float | None = None,
        **waking: Any,
    ) -> None:
        require_within(0, MAX_COUNT, replay_steps=replay_steps, noise=noise)
        require_within(1, MAX_REPLAY_BATCH, replay_batch_size=replay_batch_size)
        require_within(0, 1, feedback_correlation=feedback_correlation or 0)
        super().__init__(observation_space, action_space, seed=seed, **waking)
        if isinstance(self.encoder, DenseEncoder) and (noise or feedback_correlation is not None):
            raise UserError("noise and feedback_correlation need a sparse code. Set sparsity under 1.")
        self.replay_steps, self.replay_batch_size = replay_steps, replay_batch_size
        self.seed, self.noise, self.feedback_correlation = seed, noise, feedback_correlation

    def learn(self, experience: ClassExperience) -> None:
        super().learn(experience)
        rng = np.random.default_rng([self.seed, 1, experience.index])
        recall, everyone = self._recall(rng), np.arange(len(self.seen))
        for drawn in replayed_classes(self.seen, self.replay_steps, self.replay_batch_size, rng):
            # Without noise, a class drawn twice has one code, which is counted twice.
            classes, counts = (
                (drawn, np.ones_like(drawn)) if self.noise else np.unique(drawn, return_counts=True)
            )
            self.readout.train(recall(classes), classes, counts, len(classes), everyone)

    def _recall(self, rng: np.random.Generator) -> Callable[[np.ndarray], Codes]:
        if isinstance(self.encoder, DenseEncoder):
            return partial(self.encoder.recall, self.readout)
        feedback: Synapses = self.readout
        if self.feedback_correlation is not None:
            feedback = Synapses(untied(self.readout.weights(), self.feedback_correlation, self.seed))
        return Recall(feedback, self.encoder.winners, self.noise, rng)


def untied(weights: np.ndarray, correlation: float, seed: int) -> np.ndarray:
    """Feedback whose columns mix those of `weights` with innate Gaussian ones, the same at every call."""
    innate = np.random.default_rng([seed, 2]).standard_normal(weights.shape, np.float32)
    mixed = correlation * weights + math.sqrt(1 - correlation**2) * weights.std(axis=0) * innate
    return mixed.astype(np.float32)
