"""A Hebbian memory: the sum of the outer products of keys and symbols."""

import numpy as np


class OuterProduct:
    tasks = frozenset({"recall"})

    def __init__(self, observation_space, action_space, *, seed, decay: float = 1.0):
        self.synapses = np.zeros((action_space.n, *observation_space.shape), np.float32)
        self.decay = decay

    def learn(self, experience):
        for key, symbol in experience.batches(1):
            self.synapses *= self.decay
            self.synapses[symbol] += key

    def act(self, observations, state):
        return (observations @ self.synapses.T).argmax(1), state
