"""What a protocol is handed for one seed, and what it hands back."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from kenyon.leaderboard.schema import ClassRun, SceneRun

Arrays = dict[str, np.ndarray]


class Checkpoint(Protocol):
    """Progress within one seed: JSON values and arrays, replaced as one."""

    def save(self, progress: dict[str, Any], arrays: Arrays) -> None: ...

    def load(self) -> tuple[dict[str, Any], Arrays] | None: ...

    def rescue(self, weights: Arrays) -> Path | None:
        """Keep the best weights of a run that is failing, and say where."""


@dataclass(frozen=True)
class Trial:
    seed: int
    # Seeds the global generators, then builds the agent from (observation_space, action_space).
    make_agent: Callable[[Any, Any], Any]
    # Seeds the global generators for a stage, so that a resumed run draws what an unbroken one does.
    reseed: Callable[[int], None]
    checkpoint: Checkpoint
    # Shows the fraction done and a short status.
    report: Callable[[float, str], None]


@dataclass(frozen=True)
class Outcome:
    metrics: dict[str, float]
    run: ClassRun | SceneRun
    weights: Arrays | None
