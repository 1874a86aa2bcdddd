"""Scenarios: which training rows each experience has, and how the test samples are grouped."""

from typing import Any

import numpy as np

from kenyon.data.errors import UserError, unknown_name
from kenyon.envs.classes.scenarios.base import Scenario, WithShots, checked_rows
from kenyon.envs.classes.scenarios.blurry import Blurry
from kenyon.envs.classes.scenarios.class_incremental import ClassIncremental
from kenyon.envs.classes.scenarios.domains import DomainIncremental
from kenyon.envs.classes.scenarios.permuted import Permuted

__all__ = ["SCENARIOS", "ClassIncremental", "Scenario", "scenario_class"]

SCENARIOS: dict[str, type[Scenario]] = {
    "classes": ClassIncremental,
    "blurry": Blurry,
    "domains": DomainIncremental,
    "permuted": Permuted,
}


def scenario_class(scenario: Any) -> type[Scenario]:
    """A scenario's name, its function of (labels, rng) or its class, as a class."""
    if scenario is None:
        return ClassIncremental
    if isinstance(scenario, str):
        if scenario not in SCENARIOS:
            raise unknown_name("scenario", scenario, SCENARIOS)
        return SCENARIOS[scenario]
    if isinstance(scenario, type) and issubclass(scenario, Scenario):
        return scenario
    if not callable(scenario):
        raise UserError(
            f"A scenario is a name, a function of (labels, rng) or a Scenario class, not {scenario!r}."
        )

    class Function(WithShots):
        def split(self, labels: np.ndarray, rng: np.random.Generator, domains: np.ndarray | None) -> Any:
            return self.thinned(checked_rows(scenario(labels, rng), len(labels)), labels, rng)

    return Function
