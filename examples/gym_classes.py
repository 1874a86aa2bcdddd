"""A plain Gymnasium loop on a class-incremental task. The reward flatters online SGD; `test` does not."""

import gymnasium as gym
import numpy as np

env = gym.make("kenyon:kenyon/SplitDigits-v0")
weights = np.zeros((env.observation_space.shape[0], env.action_space.n))

observation, info = env.reset(seed=0)
terminated = False
while not terminated:
    scores = np.exp(observation @ weights)
    next_observation, reward, terminated, truncated, info = env.step(scores.argmax())
    error = scores / scores.sum()
    error[info["label"]] -= 1
    weights -= 0.3 * np.outer(observation, error)
    observation = next_observation
    if info["experience_done"]:
        held_out = env.unwrapped.test(lambda x, weights=weights: (x @ weights).argmax(1))
        print(f"after experience {info['experience']}: {np.round(held_out, 2)}")

print(f"reward per step: {info['accuracy']:.2f}")
print(f"held-out accuracy: {np.mean(held_out):.2f}")
