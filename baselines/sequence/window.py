"""A lookup table: keep the last R scenes and compare."""

import numpy as np

from kenyon.agents.pooling import ScenePooler


class Window(ScenePooler):
    display_name = "Window"
    reference = "A lookup table, from no paper"

    def blank_memory(self, streams: int) -> np.ndarray:
        return np.zeros((streams, self.interval, self.size), self.sum_type)

    def familiarity(self, scenes: np.ndarray, memory: np.ndarray, number: int) -> np.ndarray:
        gaps = np.subtract(memory, scenes[:, None], dtype=np.float32)
        memory[:, number % self.interval] = scenes
        return -np.einsum("swi,swi->sw", gaps, gaps).min(1)
