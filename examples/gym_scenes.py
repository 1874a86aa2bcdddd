"""A plain Gymnasium loop on scene detection. Without a memory, no policy does better than about 2/3."""

from collections import deque

import gymnasium as gym
import numpy as np

INTERVAL, FRAMES = 5, 4

env = gym.make("kenyon:kenyon/SceneDetection-v0", interval=INTERVAL, frames=FRAMES)
recent = deque(maxlen=(INTERVAL + 1) * FRAMES)

observation, info = env.reset(seed=0)
terminated = False
while not terminated:
    recent.append(observation)
    frames = np.array(recent)
    # A repeat has the same frames in another order, so their sum is the same.
    familiar = len(recent) == recent.maxlen and (frames[:FRAMES].sum(0) == frames[-FRAMES:].sum(0)).all()
    observation, reward, terminated, truncated, info = env.step(int(familiar))

print(f"accuracy: {info['accuracy']:.2f}")
