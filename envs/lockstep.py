"""What the native vector environments share: all their episodes start and end together."""

from collections.abc import Sequence
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from kenyon.data.errors import UserError, unknown_name

MAX_ENVS = 4096
METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 8}
NO_EPISODE = "There is no episode in progress. Call reset first."

Info = dict[str, Any]


def checked_render_mode(mode: str | None) -> str | None:
    if mode not in (None, *METADATA["render_modes"]):
        raise unknown_name("render mode", str(mode), METADATA["render_modes"])
    return mode


class LockstepEnv(VectorEnv):
    """Seeded and reset as `SyncVectorEnv` is, so the two give the same samples."""

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    reset_info: ClassVar[Info]

    def __init__(self, num_envs: int, observation_space: gym.Space, action_space: gym.Space) -> None:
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
        self._done = False
        return self._begin(self._generators), self._batched(self.reset_info)

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        if not self._generators:
            raise gym.error.ResetNeeded(NO_EPISODE)
        if self._done:
            observations, info = self.reset()
            return observations, np.zeros(self.num_envs), self._no.copy(), self._no.copy(), info
        observations, rewards, self._done, info = self._answer(actions)
        ended = (self._yes if self._done else self._no).copy()
        return observations, rewards, ended, self._no.copy(), self._batched(info)

    def _batched(self, info: Info) -> Info:
        """Gymnasium's vector form: an array for each key, and a mask of who has it."""
        batched = {}
        for key, value in info.items():
            batched[key] = value if isinstance(value, np.ndarray) else np.array(value).repeat(self.num_envs)
            batched["_" + key] = self._yes.copy()
        return batched
