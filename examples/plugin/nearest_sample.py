"""An agent that pyproject.toml registers with kenyon. It need not import kenyon."""

import numpy as np


class NearestSample:
    """Keeps a few samples of each experience, and answers with the class of the nearest."""

    tasks = frozenset({"classes"})

    def __init__(self, observation_space, action_space, *, seed, kept: int = 40):
        self.x, self.y = np.empty((0, *observation_space.shape), np.float32), np.empty(0, int)
        self.kept = kept

    def learn(self, experience):
        x, y = next(experience.batches(self.kept))
        self.x, self.y = np.concatenate([self.x, x]), np.concatenate([self.y, y])

    def act(self, observations, state):
        distances = (self.x**2).sum(1) - 2 * observations @ self.x.T
        return self.y[distances.argmin(1)], state
