"""The best rule within one scene. Whatever it scores above always answering "novel" is a leak."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from kenyon.agents.base import SceneAgent

_DEPTH = 12


class Memoryless(SceneAgent):
    """A decision tree on the overlaps between a scene's frames. Frames are random, so nothing else tells.

    The tree is kept as plain arrays, which can be weighed and saved.
    """

    display_name = "Memoryless"
    reference = "A control, from no paper"
    saved = ("timing", "children", "features", "thresholds", "answers")

    def __post_init__(self) -> None:
        self.timing = np.array([0, 1], np.int64)  # the interval that it was fitted at, and a scene's frames
        self._blank_tree(1)

    def learn(self, experience: Any) -> None:
        if tuple(self.timing) == (experience.interval, experience.frames):
            return
        for x, y in experience.batches(max(1, 1000 // experience.interval)):
            fitted = DecisionTreeClassifier(max_depth=_DEPTH, min_samples_leaf=200, random_state=self.seed)
            tree = fitted.fit(_overlaps(x.reshape(-1, experience.frames, x.shape[2])), y[y >= 0]).tree_
            self._blank_tree(tree.node_count)
            forks = tree.children_left >= 0
            self.children[forks] = np.c_[tree.children_left, tree.children_right][forks]
            self.features[forks], self.thresholds[:] = tree.feature[forks], tree.threshold
            self.answers[:] = fitted.classes_[tree.value[:, 0].argmax(axis=1)]
            self.timing[:] = experience.interval, experience.frames
            break

    def act(self, observations: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        (streams, size), frames = observations.shape, int(self.timing[1])
        scene, seen = state or (np.zeros((streams, frames, size), np.float32), np.zeros(streams, np.int32))
        scene[:, seen[0] % frames] = observations
        seen += 1
        if seen[0] % frames:
            return np.zeros(streams, np.int64), (scene, seen)
        overlaps, nodes = _overlaps(scene), np.zeros(streams, np.int64)
        for _ in range(_DEPTH):
            goes_right = overlaps[np.arange(streams), self.features[nodes]] > self.thresholds[nodes]
            nodes = self.children[nodes, goes_right.astype(np.int64)]
        return self.answers[nodes], (scene, seen)

    def before_loading(self, saved: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        if (nodes := saved.get("answers", self.answers).size) != len(self.answers):
            self._blank_tree(nodes)
        return saved

    def _blank_tree(self, nodes: int) -> None:
        self.children = np.arange(nodes, dtype=np.int64)[:, None].repeat(2, axis=1)  # a leaf leads to itself
        self.features, self.answers = np.zeros(nodes, np.int64), np.zeros(nodes, np.int64)
        self.thresholds = np.zeros(nodes)


def _overlaps(scenes: np.ndarray) -> np.ndarray:
    rows, columns = np.triu_indices(scenes.shape[1])
    return (scenes @ scenes.swapaxes(1, 2))[:, rows, columns]
