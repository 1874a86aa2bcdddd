"""What the built-in agents are made from: declared settings, and one way to save arrays."""

from collections.abc import Mapping
from dataclasses import field
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Box, Discrete

from kenyon.envs import UserError
from kenyon.envs.settings import Settings


class BaseAgent(Settings):
    """A subclass declares its settings as attributes, and builds its state in `__post_init__`."""

    # Raise it when a change moves the agent's results: the golden runs fail until you do.
    version: ClassVar[int] = 1
    display_name: ClassVar[str] = ""
    reference: ClassVar[str] = ""  # the paper that it follows
    saved: ClassVar[tuple[str, ...]] = ()  # the attributes that hold what it learns

    observation_space: Box = field(kw_only=False)
    action_space: Discrete = field(kw_only=False)
    seed: int

    def arrays(self) -> dict[str, Any]:
        """The arrays and tensors that a resumed run needs, by name. They are the agent's own, not copies."""
        return {name: getattr(self, name) for name in self.saved}

    def before_loading(self, saved: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        """Give whatever grows, such as a buffer, the shape that it has in `saved`. Returns what to load."""
        return saved

    def after_loading(self) -> None:
        """Renew whatever is derived from the arrays."""

    def state_dict(self) -> dict[str, np.ndarray]:
        return {name: _as_numpy(array).copy() for name, array in self.arrays().items()}

    def load_state_dict(self, saved: Mapping[str, np.ndarray]) -> None:
        """Overwrites the agent's arrays in place, once all the saved ones are known to fit."""
        saved = self.before_loading(saved)
        own = self.arrays()
        for name, array in own.items():
            like = _as_numpy(array)
            if name not in saved or (saved[name].shape, saved[name].dtype) != (like.shape, like.dtype):
                raise UserError(
                    f"The saved weights lack {name!r} of shape {like.shape}. Use the same settings."
                )
            if not (np.isfinite(saved[name]) | (saved[name] == like)).all():  # a fixed λ = 0 is -inf
                raise UserError(f"The saved weights are damaged: {name!r} holds NaN or infinity.")
        for name, array in own.items():
            if isinstance(array, np.ndarray):
                array[...] = saved[name]
            else:
                array.detach().copy_(array.new_tensor(saved[name]))
        self.after_loading()


class ClassAgent(BaseAgent):
    tasks: ClassVar = {"classes"}

    @property
    def classes(self) -> int:
        return int(self.action_space.n)


def with_rows(array: np.ndarray, rows: int) -> np.ndarray:
    """`array`, followed by zeros up to that many rows."""
    return np.concatenate([array, np.zeros((rows - len(array), *array.shape[1:]), array.dtype)])


class SceneAgent(BaseAgent):
    tasks: ClassVar = {"scenes"}


def _as_numpy(array: Any) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.numpy(force=True)
