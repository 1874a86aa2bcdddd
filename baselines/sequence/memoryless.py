"""The best rule within one scene. Whatever it scores above always answering "novel" is a leak."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from sklearn.tree import DecisionTreeClassifier


class Memoryless:
    """A decision tree on the overlaps between a scene's frames. Frames are random, so nothing else tells."""

    tasks: ClassVar[set[str]] = {"scenes"}

    def __init__(self, observation_space: spaces.Box, action_space: spaces.Discrete, *, seed: int) -> None:
        self.tree = DecisionTreeClassifier(max_depth=12, min_samples_leaf=200, random_state=seed)
        self.frames = 1
        self.fitted_interval: int | None = None

    def learn(self, experience: Any) -> None:
        self.frames = experience.frames
        if experience.interval == self.fitted_interval:
            return
        for x, y in experience.batches(max(1, 1000 // experience.interval)):
            self.tree.fit(_overlaps(x.reshape(-1, self.frames, x.shape[2])), y[y >= 0])
            self.fitted_interval = experience.interval
            break

    def act(self, observations: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        streams, size = observations.shape
        scene, seen = state or (
            np.zeros((streams, self.frames, size), np.float32),
            np.zeros(streams, np.int32),
        )
        scene[:, seen[0] % self.frames] = observations
        seen += 1
        if seen[0] % self.frames or self.fitted_interval is None:
            return np.zeros(streams, np.int64), (scene, seen)
        return self.tree.predict(_overlaps(scene)), (scene, seen)


def _overlaps(scenes: np.ndarray) -> np.ndarray:
    rows, columns = np.triu_indices(scenes.shape[1])
    return (scenes @ scenes.swapaxes(1, 2))[:, rows, columns]
