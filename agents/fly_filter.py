"""`fly-filter`: the mushroom body as a novelty detector (after Dasgupta et al., 2018)."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import betaincinv

from kenyon.agents.pooling import ScenePooler
from kenyon.data.errors import UserError
from kenyon.envs.settings import setting

DEPTHS = 256
BEST_LOAD = math.log(2)  # firings of a cell in one interval. As in a Bloom filter, it leaves half at rest


class FlyFilter(ScenePooler):
    """A scene excites a few Kenyon cells and depresses their synapses, which recover over one interval.

    A scene is familiar when most of its cells find their synapses depressed. Each synapse is one byte of
    state. About `winners` cells fire, or fewer at long intervals.
    """

    display_name = "Fly Bloom filter"
    reference = "After Dasgupta et al. (2018), A neural data structure for novelty detection"
    saved = (*ScenePooler.saved, "wiring")

    cells: int = setting(14_900, "Kenyon cells", ge=2, le=1_000_000)
    winners: int = setting(48, "about how many cells fire", ge=1)
    denoise: bool = setting(True, "keep only the sign of a scene's summed frames")
    graded: bool = setting(True, "the most excited cells count most, since noise seldom silences them")
    coincidence: bool = setting(
        True, "count twice the most synapses that one earlier scene can have depressed"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.winners >= self.cells:
            raise UserError(f"winners must be fewer than the {self.cells} cells, not {self.winners}.")
        self.wiring = np.random.default_rng(self.seed).standard_normal((self.size, self.cells), np.float32)
        self.wiring /= np.linalg.norm(self.wiring, axis=0)

    def blank_memory(self, streams: int) -> np.ndarray:
        return np.zeros((streams, self.cells), np.uint8)

    def familiarity(self, scenes: np.ndarray, memory: np.ndarray, number: int) -> np.ndarray:
        x = (np.sign(scenes) if self.denoise else scenes).astype(np.float32)
        x /= np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12)
        drive = (x @ self.wiring).ravel()
        # Inhibition that grows with the input, as the APL neuron's does, stands in for picking the top cells.
        inhibition = _cosine_exceeded(min(self.winners / self.cells, BEST_LOAD / self.interval), self.size)
        firing = np.flatnonzero(drive > inhibition)
        rate = drive[firing] - inhibition if self.graded else np.ones(len(firing))
        slot = firing // memory.shape[1] * DEPTHS + memory.take(firing)
        by_depth = np.bincount(slot, rate, len(x) * DEPTHS).reshape(len(x), DEPTHS)
        depressed = by_depth[:, 1:].sum(1)
        if self.coincidence:
            # One scene's synapses have recovered equally far, whereas chance hits come from many scenes.
            # With none at rest it is an exact repeat, whatever has overwritten it since.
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
