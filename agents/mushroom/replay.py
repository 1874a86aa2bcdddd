"""`mb-replay`: the mushroom body with its long-term-memory phase."""

import math
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from gymnasium.spaces import Box, Discrete

from kenyon.agents.mushroom.body import MushroomBody
from kenyon.agents.mushroom.dense import DenseEncoder
from kenyon.agents.mushroom.limits import MAX_COUNT, require_within
from kenyon.agents.mushroom.recall import Recall, replayed_classes
from kenyon.agents.mushroom.sgd import SGDSynapses
from kenyon.agents.mushroom.synapses import Synapses
from kenyon.agents.mushroom.winners import Codes
from kenyon.data.errors import UserError
from kenyon.envs.class_stream import ClassExperience


class ReplayMushroomBody(MushroomBody):
    """After each experience, the readout relearns every class from codes that its own weights recall."""

    def __init__(
        self,
        observation_space: Box,
        action_space: Discrete,
        *,
        seed: int,
        cells: int = 20_480,
        density: float = 0.1,
        sparsity: float = 0.01,
        learning_rate: float = 1e-3,
        momentum: float = 0.9,
        batch_size: int = 32,
        epochs: int = 1,
        restrict_loss: bool = False,
        replay_steps: int = 256,
        replay_batch_size: int = 64,
        noise: float = 0.0,
        feedback_correlation: float | None = None,
    ) -> None:
        require_within(0, MAX_COUNT, replay_steps=replay_steps, noise=noise)
        require_within(1, MAX_COUNT, replay_batch_size=replay_batch_size)
        require_within(0, 1, feedback_correlation=feedback_correlation or 0)
        if sparsity == 1 and (noise or feedback_correlation is not None):
            raise UserError("noise and feedback_correlation need a sparse code. Set sparsity under 1.")
        super().__init__(
            observation_space,
            action_space,
            seed=seed,
            cells=cells,
            density=density,
            sparsity=sparsity,
            learning_rate=learning_rate,
            momentum=momentum,
            batch_size=batch_size,
            epochs=epochs,
            restrict_loss=restrict_loss,
        )
        self.replay_steps, self.replay_batch_size = replay_steps, replay_batch_size
        self.seed, self.noise, self.feedback_correlation = seed, noise, feedback_correlation

    def learn(self, experience: ClassExperience) -> None:
        super().learn(experience)
        rng = np.random.default_rng([self.seed, 1, experience.index])
        batches = replayed_classes(self.seen, self.replay_steps, self.replay_batch_size, rng)
        consolidate(self.readout, self._recall(rng), batches, merge=not self.noise)

    def _recall(self, rng: np.random.Generator) -> Callable[[np.ndarray], Codes]:
        if isinstance(self.encoder, DenseEncoder):
            return partial(self.encoder.recall, self.readout)
        feedback: Synapses = self.readout
        if self.feedback_correlation is not None:
            feedback = Synapses(untied(self.readout.weights(), self.feedback_correlation, self.seed))
        return Recall(feedback, self.encoder.winners, self.noise, rng)


def consolidate(
    readout: SGDSynapses, recall: Callable[[np.ndarray], Codes], batches: Iterable[np.ndarray], merge: bool
) -> None:
    """One SGD step for each batch of classes. With `merge`, a class drawn twice is recalled once."""
    rivals = np.arange(readout.classes)
    for drawn in batches:
        classes, counts = np.unique(drawn, return_counts=True) if merge else (drawn, np.ones_like(drawn))
        readout.train(recall(classes), classes, counts, len(classes), rivals)


def untied(weights: np.ndarray, correlation: float, seed: int) -> np.ndarray:
    """Feedback whose columns mix those of `weights` with innate Gaussian ones, the same at every call."""
    innate = np.random.default_rng([seed, 2]).standard_normal(weights.shape, np.float32)
    mixed = correlation * weights + math.sqrt(1 - correlation**2) * weights.std(axis=0) * innate
    return mixed.astype(np.float32)
