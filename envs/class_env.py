"""The class-incremental stream as a Gymnasium environment, single and vector."""

import math
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from kenyon.data.errors import UserError, unknown_name
from kenyon.envs.answers import checked_actions
from kenyon.envs.class_stream import ClassStream, Predict, open_stream

PICTURE_SIDE = 128
MAX_ENVS = 4096

_METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 8}
_RESET_INFO = {"label": -1, "experience": 0, "experience_done": False}


class _Cursor:
    """A place in the stream. Every episode has the same experiences at the same steps."""

    def __init__(self, render_mode: str | None, settings: dict[str, Any]) -> None:
        if render_mode not in (None, "rgb_array"):
            raise unknown_name("render mode", render_mode, ["rgb_array"])
        self.render_mode = render_mode
        self.stream = open_stream(**settings)
        sizes = self.stream.train_sizes
        self._experience = np.repeat(np.arange(len(sizes)), sizes).tolist()
        self._last_steps = set((np.cumsum(sizes) - 1).tolist())
        self._length = self._position = sum(sizes)
        self._seen = 0

    def test(self, predict: Predict) -> list[float]:
        """Held-out accuracy on each experience seen so far. `predict` maps a batch to its classes."""
        return self.stream.test(predict, self._seen)

    def _advance(self, label: Any) -> dict[str, Any]:
        step = self._position
        self._position = step + 1
        experience = self._experience[step]
        self._seen = experience + 1
        return {"label": label, "experience": experience, "experience_done": step in self._last_steps}


class ClassEnv(_Cursor, gym.Env[np.ndarray, Any]):
    """Training samples, one a step, with new classes arriving in groups.

    Observation: a sample's features, or its pixels as (3, height, width) in 0..1.
    Action: a class. Labels are numbered in order of arrival.
    Reward: 1 for the right class. It does not measure retention: `test` does.
    Info: `label`, `experience` and `experience_done` are those of the sample just answered. The last
        step adds the episode's `accuracy`.
    Start: `reset` reshuffles the samples within each experience. The class order stays.
    End: after the last sample, which the final observation repeats.
    """

    metadata = _METADATA

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        super().__init__(render_mode, settings)
        self.observation_space = self.stream.observation_space
        self.action_space = self.stream.action_space
        self._classes = len(self.stream.class_names)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        rows = _episode(self.stream, self.np_random)
        self._rows, self._labels = rows.tolist(), self.stream.train_labels[rows].tolist()
        self._position = self._seen = self._right = 0
        return self.stream.observations(self._rows[0]), dict(_RESET_INFO)

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self._position == self._length:
            raise gym.error.ResetNeeded("There is no episode in progress. Call reset first.")
        answer = int(action)
        if not 0 <= answer < self._classes:
            raise UserError(f"The action must lie in 0..{self._classes - 1}, not {action!r}.")
        label = self._labels[self._position]
        info = self._advance(label)
        right = answer == label
        self._right += right
        if done := self._position == self._length:
            info["accuracy"] = self._right / self._length
        return self.stream.observations(self._rows[self._position]), float(right), done, False, info

    def render(self) -> Any:
        return _picture(self.stream.observations(self._rows[self._position])) if self.render_mode else None


class ClassVectorEnv(_Cursor, VectorEnv):
    """Many `ClassEnv`s in step, sharing one dataset and class order, each with its own shuffle."""

    metadata = _METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(self, num_envs: int = 1, render_mode: str | None = None, **settings: Any) -> None:
        if not 1 <= num_envs <= MAX_ENVS:
            raise UserError(f"num_envs must lie in 1..{MAX_ENVS}, not {num_envs}.")
        super().__init__(render_mode, settings)
        self.num_envs = num_envs
        self.single_observation_space = self.stream.observation_space
        self.single_action_space = self.stream.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._generators: list[np.random.Generator] = []
        self._yes, self._no = np.ones(num_envs, bool), np.zeros(num_envs, bool)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        if options and not np.all(options.get("reset_mask", True)):
            raise UserError("These environments move in step. To reset some, use vectorization_mode='sync'.")
        if isinstance(seed, int):
            super().reset(seed=seed)
            seed = range(seed, seed + self.num_envs)
        seeds = [None] * self.num_envs if seed is None else seed
        if len(seeds) != self.num_envs:
            raise UserError(f"Give one seed, or one for each of the {self.num_envs} environments.")
        self._generators = [
            self._generators[index] if own is None and self._generators else seeding.np_random(own)[0]
            for index, own in enumerate(seeds)
        ]
        self._rows = np.stack([_episode(self.stream, rng) for rng in self._generators], axis=1)
        self._position = self._seen = 0
        self._right = np.zeros(self.num_envs)
        return self.stream.observations(self._rows[0]), self._batched(_RESET_INFO)

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        if not self._generators:
            raise gym.error.ResetNeeded("There is no episode in progress. Call reset first.")
        if self._position == self._length:
            observations, info = self.reset()
            return observations, np.zeros(self.num_envs), self._no.copy(), self._no.copy(), info
        answers = checked_actions(actions, self.num_envs, len(self.stream.class_names))
        labels = self.stream.train_labels[self._rows[self._position]]
        info = self._advance(labels)
        rewards = (answers == labels).astype(np.float64)
        self._right += rewards
        if done := self._position == self._length:
            info["accuracy"] = self._right / self._length
        observations = self.stream.observations(self._rows[self._position])
        return (
            observations,
            rewards,
            (self._yes if done else self._no).copy(),
            self._no.copy(),
            self._batched(info),
        )

    def render(self) -> Any:
        if not self.render_mode:
            return None
        return tuple(map(_picture, self.stream.observations(self._rows[self._position])))

    def _batched(self, info: dict[str, Any]) -> dict[str, Any]:
        """Gymnasium's vector form: an array for each key, and a mask of who has it."""
        batched = {}
        for key, value in info.items():
            batched[key] = value if isinstance(value, np.ndarray) else np.array(value).repeat(self.num_envs)
            batched["_" + key] = self._yes.copy()
        return batched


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
