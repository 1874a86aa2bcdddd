"""A lookup table: keep the last R scenes and compare. It bounds what a learned memory can do."""

import numpy as np

from kenyon.agents.pooling import ScenePooler


class Window(ScenePooler):
    display_name = "Window"
    reference = "A bound, from no paper"
    unranked = "a lookup table, shown as a bound"

    def blank_memory(self, streams: int) -> np.ndarray:
        return np.zeros((streams, self.interval, self.size), self.sum_type)

    def familiarity(self, scenes: np.ndarray, memory: np.ndarray, number: int) -> np.ndarray:
        gaps = np.subtract(memory, scenes[:, None], dtype=np.float32)
        memory[:, number % self.interval] = scenes
        return -np.einsum("swi,swi->sw", gaps, gaps).min(1)
