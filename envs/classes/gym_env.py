"""A stream of labelled samples as a Gymnasium environment, single and vector."""

import math
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from kenyon.data.errors import UserError
from kenyon.envs.answers import checked_action, checked_actions
from kenyon.envs.classes.stream import ClassStream, Predict, open_stream
from kenyon.envs.classes.wrappers import through, wrappers_around
from kenyon.envs.gym_base import NO_EPISODE, Info, LockstepEnv, StreamEnv

PICTURE_SIDE = 128
MOST_STEPS_HELD = 2**28

_RESET_INFO = {"label": -1, "experience": 0, "experience_done": False}


class _Cursor:
    """A place in the stream. Every episode has the same experiences at the same steps."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.stream = open_stream(**settings)
        sizes = self.stream.train_sizes
        self._classes = len(self.stream.class_names)
        self._experience = np.repeat(np.arange(len(sizes)), sizes).tolist()
        self._last_steps = set((np.cumsum(sizes) - 1).tolist())
        self._length = self._position = sum(sizes)
        self._seen = 0
        self._wrappers: list[Any] = []

    def test(self, predict: Predict) -> list[float]:
        """Held-out accuracy on each experience seen so far. `predict` maps a batch to its classes.

        The samples pass through the observation wrappers that the environment was last reset through.
        """
        transform = through(self._wrappers)
        return self.stream.test(lambda batch: predict(transform(batch)), self._seen)

    def _advance(self, label: Any) -> Info:
        step = self._position
        self._position = step + 1
        experience = self._experience[step]
        self._seen = experience + 1
        return {"label": label, "experience": experience, "experience_done": step in self._last_steps}


class ClassEnv(_Cursor, StreamEnv):
    """Training samples, one a step, in the experiences of a scenario.

    Observation: a sample's features, or its pixels as (3, height, width) in 0..1.
    Action: a class. Labels are numbered in order of arrival.
    Reward: 1 for the right class. It does not measure retention: `test` does.
    Info: `label`, `experience` and `experience_done` are those of the sample just answered. The last
        step adds the episode's `accuracy`.
    Start: `reset` reshuffles the samples within each experience. The class order stays.
    End: after the last sample, which the final observation repeats.
    """

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        StreamEnv.__init__(self, render_mode)
        _Cursor.__init__(self, settings)
        self.episode_steps = self._length
        self.observation_space, self.action_space = self.stream.observation_space, self.stream.action_space

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[np.ndarray, Info]:
        super().reset(seed=seed)
        rows, self._wrappers = _episode(self.stream, self.np_random), wrappers_around(self)
        self._rows, self._labels = rows.tolist(), self.stream.train_labels[rows].tolist()
        self._position = self._seen = self._right = 0
        return self.stream.observation(self._rows[0]), dict(_RESET_INFO)

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, Info]:
        if self._position == self._length:
            raise gym.error.ResetNeeded(NO_EPISODE)
        answer = checked_action(action, self._classes)
        label = self._labels[self._position]
        info = self._advance(label)
        right = answer == label
        self._right += right
        if done := self._position == self._length:
            info["accuracy"] = self._right / self._length
        return self.stream.observation(self._rows[self._position]), float(right), done, False, info

    def render(self) -> Any:
        return _picture(self.stream.observation(self._rows[self._position])) if self.render_mode else None


class ClassVectorEnv(_Cursor, LockstepEnv):
    """Many `ClassEnv`s in step, sharing one dataset and class order, each with its own shuffle."""

    reset_info: ClassVar[Info] = _RESET_INFO

    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **settings: Any,
    ) -> None:
        _Cursor.__init__(self, settings)
        LockstepEnv.__init__(self, num_envs, self.stream, render_mode, max_episode_steps)
        if num_envs * self._length > MOST_STEPS_HELD:
            raise UserError(f"These episodes would have over {MOST_STEPS_HELD:,} steps. Lower num_envs.")

    def _begin(self, generators: list[np.random.Generator]) -> np.ndarray:
        self._rows = np.stack([_episode(self.stream, rng) for rng in generators], axis=1)
        self._position, self._seen, self._wrappers = 0, 0, wrappers_around(self)
        self._right = np.zeros(self.num_envs)
        return self.stream.observations(self._rows[0])

    def _answer(self, actions: Any) -> tuple[np.ndarray, np.ndarray, bool, Info]:
        labels = self.stream.train_labels.take(self._rows[self._position])
        rewards = (checked_actions(actions, self.num_envs, self._classes) == labels).astype(np.float64)
        info = self._advance(labels)
        self._right += rewards
        if done := self._position == self._length:
            info["accuracy"] = self._right / self._length
        return self.stream.observations(self._rows[self._position]), rewards, done, info

    def _pictures(self) -> tuple[np.ndarray, ...]:
        return tuple(map(_picture, self.stream.observations(self._rows[self._position])))


def _episode(stream: ClassStream, rng: np.random.Generator) -> np.ndarray:
    """The row shown at each step, and once more the last, as the final observation."""
    rows = np.concatenate(stream.shuffled(rng))
    return np.append(rows, rows[-1]).astype(np.int32)


def _picture(observation: np.ndarray) -> np.ndarray:
    """Pixels as they are; features as a square of greys."""
    if observation.ndim == 3:
        image = observation.transpose(1, 2, 0)
    else:
        side = math.ceil(math.sqrt(observation.size))
        greys = (observation - observation.min()) / (np.ptp(observation) or 1)
        image = np.pad(greys, (0, side * side - greys.size)).reshape(side, side, 1).repeat(3, axis=2)
    zoom = max(1, PICTURE_SIDE // max(image.shape[:2]))
    return (255 * image).round().astype(np.uint8).repeat(zoom, axis=0).repeat(zoom, axis=1)
