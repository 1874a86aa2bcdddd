"""For agents that are told the length of a scene: they answer once a scene, from the sum of its frames."""

from typing import Any, ClassVar

import numpy as np

from kenyon.agents.base import SceneAgent

CALIBRATION_SCENES = 20_000


class ScenePooler(SceneAgent):
    """Calls a scene familiar when `familiarity` passes a threshold, which is fitted once at each interval."""

    saved: ClassVar[tuple[str, ...]] = ("timing", "threshold")

    def __post_init__(self) -> None:
        self.size = self.observation_space.shape[0]
        self.is_binary = bool((self.observation_space.high == 1).all())
        self.timing = np.zeros(2, np.int64)  # the interval and the frames of a scene; zeros until fitted
        self.threshold = np.zeros(1)

    @property
    def interval(self) -> int:
        return max(1, int(self.timing[0]))

    @property
    def frames(self) -> int:
        return max(1, int(self.timing[1]))

    @property
    def sum_type(self) -> type:
        return np.int8 if self.is_binary and self.frames < 128 else np.float32

    def blank_memory(self, streams: int) -> np.ndarray:
        """The state at an episode's start: (streams, ...)."""
        raise NotImplementedError

    def familiarity(self, scenes: np.ndarray, memory: np.ndarray, number: int) -> np.ndarray:
        """Score `scenes` (streams, size), each its episode's `number`th, then store them in `memory`."""
        raise NotImplementedError

    def learn(self, experience: Any) -> None:
        if tuple(self.timing) == (experience.interval, experience.frames):
            return
        before, self.timing = self.timing, np.array([experience.interval, experience.frames], np.int64)
        scores, labels = [], []
        for x, y in experience.batches(max(1, CALIBRATION_SCENES // max(100, 20 * self.interval))):
            scenes = x.reshape(len(x), -1, self.frames, self.size).sum(2).astype(self.sum_type)
            memory = self.blank_memory(len(x))
            scores += [self.familiarity(scenes[:, n].copy(), memory, n) for n in range(scenes.shape[1])]
            labels += list(y[:, self.frames - 1 :: self.frames].T)
            if len(x) * len(labels) >= CALIBRATION_SCENES // 2:
                break
        if scores:
            self.threshold[0] = best_threshold(np.concatenate(scores), np.concatenate(labels))
        else:  # the budget had run out
            self.timing = before

    def act(self, observations: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        streams = len(observations)
        if state is None:
            state = {
                "memory": self.blank_memory(streams),
                "sum": np.zeros((streams, self.size), self.sum_type),
                "frames_seen": np.zeros(streams, np.int32),
            }
        state["sum"] += observations.astype(self.sum_type)
        state["frames_seen"] += 1
        scenes_done, within_scene = divmod(int(state["frames_seen"][0]), self.frames)
        if within_scene:
            return np.zeros(streams, np.int64), state
        score = self.familiarity(state["sum"], state["memory"], scenes_done - 1)
        state["sum"][:] = 0
        return (score > self.threshold.item()).astype(np.int64), state

    def summary(self) -> dict[str, float]:
        return {"threshold": self.threshold.item()}


def best_threshold(scores: np.ndarray, labels: np.ndarray) -> float:
    """The cut, midway between two of `scores` (n,), that gets the most `labels` (n,) of 0 and 1 right."""
    values, position = np.unique(scores.astype(np.float64), return_inverse=True)
    # Raising the cut past a score gains its novel scenes and loses its familiar ones.
    best = int(np.cumsum(np.bincount(position, 1 - 2 * labels)).argmax())
    return float(values[best : best + 2].mean())
