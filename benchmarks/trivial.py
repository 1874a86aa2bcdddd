"""An agent that does nothing, in a file of its own so that a worker imports no peer along with it."""

from typing import Any

import numpy as np


class Trivial:
    """Reads every sample and answers 0, so that all the time is the evaluator's."""

    def __init__(self, observation_space: Any, action_space: Any, *, seed: int, work: int = 0) -> None:
        self.work = work

    def learn(self, experience: Any) -> None:
        for _ in experience.batches(32):
            pass
        sum(range(self.work))

    def act(self, observations: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        return np.zeros(len(observations), np.int64), state
