"""What the class baselines share: how settings are declared, and their bounds."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, ClassVar

from gymnasium.spaces import Box, Discrete
from pydantic import Field

Count = Annotated[int, Field(ge=1, le=10**9)]
Positive = Annotated[float, Field(gt=0, le=1e12)]
Strength = Annotated[float, Field(ge=0, le=1e12)]


@dataclass(eq=False)
class ClassAgent:
    """Subclasses declare their settings as keyword-only fields, and build their state in `__post_init__`."""

    tasks: ClassVar = {"classes"}

    observation_space: Box
    action_space: Discrete
    _: KW_ONLY
    seed: int

    @property
    def classes(self) -> int:
        return int(self.action_space.n)
