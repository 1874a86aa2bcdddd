"""What the class baselines share: how settings are declared, and their bounds."""

from dataclasses import dataclass, field
from typing import Annotated, ClassVar, dataclass_transform

from gymnasium.spaces import Box, Discrete
from pydantic import Field

Count = Annotated[int, Field(ge=1, le=10**9)]
Positive = Annotated[float, Field(gt=0, le=1e12)]
Strength = Annotated[float, Field(ge=0, le=1e12)]


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
class Settings:
    """Makes every subclass a dataclass, so that each annotated attribute is a setting, written once."""

    def __init_subclass__(cls) -> None:
        dataclass(cls, kw_only=True, eq=False)


class ClassAgent(Settings):
    """Subclasses declare their settings as attributes, and build their state in `__post_init__`."""

    tasks: ClassVar = {"classes"}

    observation_space: Box = field(kw_only=False)
    action_space: Discrete = field(kw_only=False)
    seed: int

    @property
    def classes(self) -> int:
        return int(self.action_space.n)
