"""A scene agent in NumPy.

Run: kenyon run kenyon/SceneDetection-v0 scene_agent.py:Compare --seeds 1 --env-set max_interval=8
"""

import numpy as np


class Compare:
    """Keeps the sum of each recent scene's frames, and calls a scene familiar if it matches the one R ago."""

    tasks = frozenset({"scenes"})

    def __init__(self, observation_space, action_space, *, seed):
        self.interval = self.frames = 1

    def learn(self, experience):
        self.interval, self.frames = experience.interval, experience.frames

    def act(self, observations, state):
        # All that is remembered within an episode is in `state`, with the streams along its first axis.
        streams, size = observations.shape
        if state is None:
            state = {
                "steps": np.zeros(streams, int),
                "sums": np.zeros((streams, self.interval + 1, size), np.int8),
            }
        scene, frame = divmod(state["steps"][0], self.frames)
        now = state["sums"][:, scene % (self.interval + 1)]
        then = state["sums"][:, (scene + 1) % (self.interval + 1)]
        now[:] = observations + (now if frame else 0)
        state["steps"] += 1
        return (now == then).all(1).astype(int), state
