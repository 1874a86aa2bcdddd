"""A class-incremental agent in NumPy. Run: kenyon run kenyon/SplitDigits-v0 numpy_agent.py:CosineMeans"""

import numpy as np


class CosineMeans:
    """Answers with the class whose mean points the same way as the sample."""

    tasks = frozenset({"classes"})

    def __init__(self, observation_space, action_space, *, seed, batch_size: int = 256):
        self.sums = np.zeros((action_space.n, observation_space.shape[0]), np.float32)
        self.batch_size = batch_size

    def learn(self, experience):
        for x, y in experience.batches(self.batch_size):
            np.add.at(self.sums, y, x)

    def act(self, observations, state):
        lengths = np.linalg.norm(self.sums, axis=1)
        seen = np.flatnonzero(lengths)
        return seen[(observations @ self.sums[seen].T / lengths[seen]).argmax(1)], state

    # These two are optional. They give saved weights, and resuming within a seed.
    def state_dict(self):
        return {"sums": self.sums}

    def load_state_dict(self, arrays):
        self.sums = arrays["sums"]
