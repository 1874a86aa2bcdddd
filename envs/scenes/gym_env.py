"""The scene stream as a Gymnasium environment, single and vector."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from kenyon.data.errors import UserError
from kenyon.envs.answers import checked_action, checked_actions
from kenyon.envs.gym_base import NO_EPISODE, Info, LockstepEnv, StreamEnv
from kenyon.envs.scenes.settings import open_stream
from kenyon.envs.scenes.stream import MOST_VALUES_AN_EPISODE

PICTURE_FRAMES = 48
PICTURE_HEIGHT = 150


class SceneEnv(StreamEnv):
    """Frames, one a step, in scenes that are either new or a repeat from `interval` scenes ago.

    Observation: a frame. Nothing marks where a scene ends.
    Action: 0 for novel, 1 for familiar.
    Reward: 1 for the right answer on a scene's last frame, and 0 otherwise.
    Info: `label` is the truth for the frame just answered, −1 where unscored. The last step adds the
        episode's `accuracy`.
    Start: `reset` draws a new episode.
    End: after the last frame, which the final observation repeats.
    """

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        super().__init__(render_mode)
        self.stream = open_stream(**settings)
        self.observation_space, self.action_space = self.stream.observation_space, self.stream.action_space
        self.episode_steps = self._position = self.stream.steps

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[np.ndarray, Info]:
        super().reset(seed=seed)
        x, y = self.stream.episodes(self.np_random, 1)
        self._frames, self._labels = x[0], y[0].tolist()
        self._position = self._right = 0
        return self._frames[0].copy(), {"label": -1}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, Info]:
        position = self._position
        if position == self.episode_steps:
            raise gym.error.ResetNeeded(NO_EPISODE)
        action = checked_action(action, 2)
        label = self._labels[position]
        reward = 0.0
        if action == label:
            reward = 1.0
            self._right += 1
        self._position = position = position + 1
        if position < self.episode_steps:
            return self._frames[position].copy(), reward, False, False, {"label": label}
        info = {"label": label, "accuracy": self._right / self.stream.scene_count}
        return self._frames[-1].copy(), reward, True, False, info

    def render(self) -> Any:
        return _picture(self._frames[: self._position + 1]) if self.render_mode else None


class SceneVectorEnv(LockstepEnv):
    """Many `SceneEnv`s in step."""

    reset_info: ClassVar[Info] = {"label": -1}

    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **settings: Any,
    ) -> None:
        self.stream = open_stream(**settings)
        super().__init__(num_envs, self.stream, render_mode, max_episode_steps)
        if num_envs * self.stream.steps * self.stream.frame_size > 4 * MOST_VALUES_AN_EPISODE:
            raise UserError(
                f"These episodes would hold over {4 * MOST_VALUES_AN_EPISODE:,} values. "
                "Lower num_envs or interval."
            )

    def _begin(self, generators: list[np.random.Generator]) -> np.ndarray:
        self._frames, labels = self.stream.build(
            np.concatenate([self.stream.draw(rng, 1) for rng in generators])
        )
        self._labels = labels.T.copy()
        self._position, self._right = 0, np.zeros(self.num_envs)
        return self._frames[:, 0].copy()

    def _answer(self, actions: Any) -> tuple[np.ndarray, np.ndarray, bool, Info]:
        labels = self._labels[self._position].copy()
        rewards = (checked_actions(actions, self.num_envs, 2) == labels).astype(np.float64)
        self._right += rewards
        self._position += 1
        if self._position < self.stream.steps:
            return self._frames[:, self._position].copy(), rewards, False, {"label": labels}
        info = {"label": labels, "accuracy": self._right / self.stream.scene_count}
        return self._frames[:, -1].copy(), rewards, True, info

    def _pictures(self) -> tuple[np.ndarray, ...]:
        return tuple(map(_picture, self._frames[:, : self._position + 1]))


def _picture(shown: np.ndarray) -> np.ndarray:
    """The latest frames as columns, the current one on the right."""
    recent = shown[-PICTURE_FRAMES:].clip(-1, 1).T
    greys = np.pad(recent, ((0, 0), (PICTURE_FRAMES - recent.shape[1], 0))) * 127 + 128
    zoom = max(1, PICTURE_HEIGHT // len(greys))
    return greys.astype(np.uint8).repeat(zoom, axis=0).repeat(zoom, axis=1)[:, :, None].repeat(3, axis=2)
