"""`fly-filter`: the mushroom body as a novelty detector (after Dasgupta et al., 2018)."""

import math
from functools import lru_cache
from typing import Annotated

import numpy as np
from gymnasium import spaces
from pydantic import Field
from scipy.special import betaincinv

from kenyon.agents.pooling import ScenePooler
from kenyon.data.errors import UserError

DEPTHS = 256
BEST_LOAD = math.log(2)  # firings of a cell in one interval. As in a Bloom filter, it leaves half at rest


class FlyFilter(ScenePooler):
    """A scene excites a few Kenyon cells and depresses their synapses, which recover over one interval.

    A scene is familiar when most of its cells find their synapses depressed. Each synapse is one byte of
    state. About `winners` cells fire, or fewer at long intervals. Three parts can be switched off:

    - `denoise` keeps only the sign of a scene's summed frames.
    - `graded` lets the most excited cells count most, since noise seldom silences those.
    - `coincidence` counts twice the largest group of synapses that have recovered equally far. One earlier
      scene depressed those together, whereas chance hits come from many.
    """

    def __init__(
        self,
        observation_space: spaces.Box,
        action_space: spaces.Discrete,
        *,
        seed: int,
        cells: Annotated[int, Field(ge=2, le=1_000_000)] = 14_900,
        winners: Annotated[int, Field(ge=1)] = 48,
        denoise: bool = True,
        graded: bool = True,
        coincidence: bool = True,
    ) -> None:
        super().__init__(observation_space)
        if winners >= cells:
            raise UserError(f"winners must be fewer than the {cells} cells, not {winners}.")
        self.denoise, self.graded, self.coincidence = denoise, graded, coincidence
        self.wiring = np.random.default_rng(seed).standard_normal((self.size, cells), np.float32)
        self.wiring /= np.linalg.norm(self.wiring, axis=0)
        self.most_firing = winners / cells

    def blank_memory(self, streams: int) -> np.ndarray:
        return np.zeros((streams, self.wiring.shape[1]), np.uint8)

    def familiarity(self, scenes: np.ndarray, memory: np.ndarray, number: int) -> np.ndarray:
        x = (np.sign(scenes) if self.denoise else scenes).astype(np.float32)
        x /= np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12)
        drive = (x @ self.wiring).ravel()
        # Inhibition that grows with the input, as the APL neuron's does, stands in for picking the top cells.
        inhibition = _cosine_exceeded(min(self.most_firing, BEST_LOAD / self.interval), self.size)
        firing = np.flatnonzero(drive > inhibition)
        rate = drive[firing] - inhibition if self.graded else np.ones(len(firing))
        slot = firing // memory.shape[1] * DEPTHS + memory.take(firing)
        by_depth = np.bincount(slot, rate, len(x) * DEPTHS).reshape(len(x), DEPTHS)
        depressed = by_depth[:, 1:].sum(1)
        if self.coincidence:  # with none at rest it is an exact repeat, whatever has overwritten it since
            depressed += np.where(by_depth[:, 0] == 0, depressed, by_depth[:, 1:].max(1))

        scenes_a_step = -(-self.interval // (DEPTHS - 2))
        if number % scenes_a_step == 0:
            memory -= (memory > 0).view(np.uint8)
        memory.put(firing, 1 + -(-(self.interval - 1) // scenes_a_step))
        return depressed / np.maximum(by_depth.sum(1), 1e-12)


@lru_cache
def _cosine_exceeded(share: float, size: int) -> float:
    """The cosine with a fixed direction that this share of random directions exceed."""
    return float(1 - 2 * betaincinv((size - 1) / 2, (size - 1) / 2, share)) if size > 1 else 0.0
