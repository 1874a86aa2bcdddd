"""`mb-replay`: the mushroom body with its long-term-memory phase."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from kenyon.agents.kernels.winners import Codes
from kenyon.agents.mushroom.body import MushroomBody
from kenyon.agents.mushroom.circuit import MAX_COUNT
from kenyon.agents.mushroom.encoders import DenseEncoder
from kenyon.agents.mushroom.recall import Recall, replayed_classes, steps_after
from kenyon.agents.mushroom.synapses import Synapses
from kenyon.data.errors import UserError
from kenyon.envs.classes.stream import ClassExperience
from kenyon.envs.settings import setting


class ReplayMushroomBody(MushroomBody):
    """After each experience, the readout relearns every class from codes that its own weights recall."""

    display_name = "Mushroom body with replay"

    replay_steps: int = setting(256, "steps of replay after each experience", ge=0, le=MAX_COUNT)
    replay_batch_size: int = setting(64, "classes drawn in a step of replay", ge=1, le=4096)
    noise: float = setting(0.0, "the deviation of the noise on each cell in replay", ge=0, le=MAX_COUNT)
    feedback_correlation: float | None = setting(
        None, "unties the feedback weights, leaving this correlation with the readout", ge=0, le=1
    )

    def __post_init__(self) -> None:
        if self.sparsity == 1 and (self.noise or self.feedback_correlation is not None):
            raise UserError("noise and feedback_correlation need a sparse code. Set sparsity under 1.")
        super().__post_init__()

    def peak_bytes(self) -> int:
        recalled = self.replay_batch_size if self.noise else min(self.replay_batch_size, self.classes)
        return super().peak_bytes() + 16 * recalled * self.cells  # at worst every cell is a candidate

    def learn(self, experience: ClassExperience) -> None:
        steps = steps_after(experience, self.seen, self.replay_steps, self.replay_batch_size)
        super().learn(experience)
        if not steps:
            return
        rng = np.random.default_rng([self.seed, 1, experience.index])
        recall = self._recall(rng)
        for drawn in replayed_classes(self.seen, steps, self.replay_batch_size, rng):
            # Without noise, a class drawn twice has one code, which is counted twice.
            classes, counts = (
                (drawn, np.ones_like(drawn)) if self.noise else np.unique(drawn, return_counts=True)
            )
            self.readout.train(recall(classes), classes, counts, len(classes))

    def _recall(self, rng: np.random.Generator) -> Callable[[np.ndarray], Codes]:
        if isinstance(self.encoder, DenseEncoder):
            return partial(self.encoder.recall, self.readout)
        feedback = self.readout
        if self.feedback_correlation is not None:
            weights = untied(feedback.weights(), self.classes, self.feedback_correlation, self.seed)
            feedback = Synapses(weights)
        return Recall(feedback, self.seen, self.winners, self.noise, rng)


def untied(weights: np.ndarray, classes: int, correlation: float, seed: int) -> np.ndarray:
    """Feedback that mixes each column of `weights` (cells, up to `classes`) with a fixed Gaussian one."""
    scales = math.sqrt(1 - correlation**2) * weights.std(axis=0)
    innate = np.random.default_rng([seed, 2]).standard_normal((len(weights), classes), np.float32)
    mixed = innate[:, : len(scales)]
    mixed *= scales
    mixed += correlation * weights
    return mixed
