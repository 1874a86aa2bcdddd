"""The stream, and its Gymnasium view."""

import gymnasium as gym
import numpy as np

KEY_SIZE, SYMBOLS = 64, 16
SPACES = gym.spaces.Box(-1, 1, (KEY_SIZE,), np.float32), gym.spaces.Discrete(SYMBOLS)


def draw_pairs(rng, pairs, noise):
    """Keys (pairs, KEY_SIZE) of ±1, their symbols (pairs,), and the keys with a share `noise` flipped."""
    keys = rng.choice(np.float32([-1, 1]), (pairs, KEY_SIZE))
    return keys, rng.integers(SYMBOLS, size=pairs), np.where(rng.random(keys.shape) < noise, -keys, keys)


class RecallEnv(gym.Env):
    """Shows each key, then each noisy key. `info["label"]` tells a symbol once; a right recall earns 1."""

    def __init__(self, pairs=100, noise=0.1):
        self.observation_space, self.action_space = SPACES
        self.pairs, self.noise = pairs, noise

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        keys, self.symbols, cues = draw_pairs(self.np_random, self.pairs, self.noise)
        self.shown, self.steps = np.concatenate([keys, cues, cues[-1:]]), 0
        return self.shown[0].copy(), {"label": -1}

    def step(self, action):
        recalling, pair = divmod(self.steps, self.pairs)
        self.steps += 1
        reward = float(recalling and action == self.symbols[pair])
        info = {"label": -1 if recalling else int(self.symbols[pair])}
        return self.shown[self.steps].copy(), reward, self.steps == 2 * self.pairs, False, info
