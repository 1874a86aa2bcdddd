"""What the Gymnasium views share, single and vector."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from kenyon.data.errors import UserError, unknown_name

MAX_ENVS = 4096
NO_EPISODE = "There is no episode in progress. Call reset first."

Info = dict[str, Any]


def checked_render_mode(mode: str | None) -> str | None:
    if mode not in (None, *StreamEnv.metadata["render_modes"]):
        raise unknown_name("render mode", str(mode), StreamEnv.metadata["render_modes"])
    return mode


class StreamEnv(gym.Env[np.ndarray, Any]):
    """An environment whose episodes all have `episode_steps` steps."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 8}  # noqa: RUF012
    episode_steps: int
    _spec: EnvSpec | None = None

    def __init__(self, render_mode: str | None) -> None:
        self.render_mode = checked_render_mode(render_mode)
        self.metadata = dict(self.metadata)  # Gymnasium's vector environments write into it

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        # Wrappers such as TimeAwareObservation need the length, which is known only once the data is read.
        self._spec = spec and replace(spec, max_episode_steps=self.episode_steps)


class LockstepEnv(VectorEnv):
    """Episodes that start and end together, seeded as `SyncVectorEnv`'s are, to give the same samples."""

    metadata = StreamEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    reset_info: ClassVar[Info]

    def __init__(
        self, num_envs: int, stream: Any, render_mode: str | None, max_episode_steps: int | None
    ) -> None:
        observation_space, action_space = stream.observation_space, stream.action_space
        self.render_mode, self.metadata = checked_render_mode(render_mode), dict(self.metadata)
        self.max_episode_steps = None if max_episode_steps == -1 else max_episode_steps  # as in gym.make
        if self.max_episode_steps is not None and not self.max_episode_steps > 0:
            raise UserError(f"max_episode_steps must be above 0, not {max_episode_steps!r}.")
        if not 1 <= num_envs <= MAX_ENVS:
            raise UserError(f"num_envs must lie in 1..{MAX_ENVS}, not {num_envs}.")
        self.num_envs = num_envs
        self.single_observation_space, self.single_action_space = observation_space, action_space
        self.observation_space = batch_space(observation_space, num_envs)
        self.action_space = batch_space(action_space, num_envs)
        self._generators: list[np.random.Generator] = []
        self._yes, self._no = np.ones(num_envs, bool), np.zeros(num_envs, bool)
        self._done = False

    def _begin(self, generators: list[np.random.Generator]) -> np.ndarray:
        """Start an episode from each generator, and give the first observations."""
        raise NotImplementedError

    def _answer(self, actions: Any) -> tuple[np.ndarray, np.ndarray, bool, Info]:
        """The next observations, the rewards, whether the episodes are over, and the info."""
        raise NotImplementedError

    def _pictures(self) -> tuple[np.ndarray, ...]:
        raise NotImplementedError

    def render(self) -> Any:
        if self.render_mode and not self._generators:
            raise gym.error.ResetNeeded(NO_EPISODE)
        return self._pictures() if self.render_mode else None

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[np.ndarray, Info]:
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
        self._done, self._steps = False, 0
        return self._begin(self._generators), self._batched(self.reset_info)

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        if not self._generators:
            raise gym.error.ResetNeeded(NO_EPISODE)
        if self._done:
            observations, info = self.reset()
            return observations, np.zeros(self.num_envs), self._no.copy(), self._no.copy(), info
        observations, rewards, over, info = self._answer(actions)
        self._steps += 1
        cut_short = self._steps == self.max_episode_steps
        self._done = over or cut_short
        terminated, truncated = (self._yes if over else self._no), (self._yes if cut_short else self._no)
        return observations, rewards, terminated.copy(), truncated.copy(), self._batched(info)

    def _batched(self, info: Info) -> Info:
        """Gymnasium's vector form: an array for each key, and a mask of who has it."""
        batched = {}
        for key, value in info.items():
            batched[key] = value if isinstance(value, np.ndarray) else np.array(value).repeat(self.num_envs)
            batched["_" + key] = self._yes.copy()
        return batched
