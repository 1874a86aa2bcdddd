"""`fly-filter`: the mushroom body as a novelty detector (after Dasgupta et al., 2018)."""

from typing import Annotated

import numpy as np
from gymnasium import spaces
from pydantic import Field
from scipy.special import betaincinv

from kenyon.agents.pooling import ScenePooler
from kenyon.data.errors import UserError

DEEPEST = 255


class FlyFilter(ScenePooler):
    """A scene excites a few Kenyon cells and depresses their synapses, which recover over one interval.

    A scene is familiar when most of its cells find their synapses depressed. Each synapse is one byte of state.
    About `winners` cells fire. `graded` lets the most excited count most, since noise seldom silences those,
    and `denoise` keeps only the sign of a scene's summed frames.
    """

    def __init__(
        self,
        observation_space: spaces.Box,
        action_space: spaces.Discrete,
        *,
        seed: int,
        cells: Annotated[int, Field(ge=2, le=1_000_000)] = 14_900,
        winners: Annotated[int, Field(ge=1)] = 32,
        graded: bool = True,
        denoise: bool = True,
    ) -> None:
        super().__init__(observation_space)
        if winners >= cells:
            raise UserError(f"winners must be fewer than the {cells} cells, not {winners}.")
        self.graded, self.denoise = graded, denoise
        self.wiring = np.random.default_rng(seed).standard_normal((self.size, cells), np.float32)
        self.wiring /= np.linalg.norm(self.wiring, axis=0)
        # Inhibition that grows with the input, as the APL neuron's does, stands in for picking the top cells.
        self.inhibition = _cosine_exceeded(winners / cells, self.size)

    def blank_memory(self, streams: int) -> np.ndarray:
        return np.zeros((streams, self.wiring.shape[1]), np.uint8)

    def familiarity(self, scenes: np.ndarray, memory: np.ndarray, number: int) -> np.ndarray:
        x = (np.sign(scenes) if self.denoise else scenes).astype(np.float32)
        x /= np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12)
        drive = (x @ self.wiring).ravel()
        firing = np.flatnonzero(drive > self.inhibition)
        rate = drive[firing] - self.inhibition if self.graded else np.ones(len(firing))
        stream = firing // memory.shape[1]
        depressed = np.bincount(stream, rate * (memory.take(firing) > 0), len(x))
        total = np.bincount(stream, rate, len(x))

        scenes_a_step = -(-self.interval // (DEEPEST - 1))
        if number % scenes_a_step == 0:
            memory -= (memory > 0).view(np.uint8)
        memory.put(firing, 1 + -(-(self.interval - 1) // scenes_a_step))
        return depressed / np.maximum(total, 1e-12)


def _cosine_exceeded(share: float, size: int) -> float:
    """The cosine with a fixed direction that this share of random directions exceed."""
    return float(1 - 2 * betaincinv((size - 1) / 2, (size - 1) / 2, share)) if size > 1 else 0.0
