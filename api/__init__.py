"""Continual-learning benchmarks, agents and a leaderboard."""

import importlib
from typing import TYPE_CHECKING, Any

from kenyon.envs.catalogue import register_environments

if TYPE_CHECKING:
    from kenyon.agents.registry import register_agent
    from kenyon.data.errors import UserError
    from kenyon.envs.classes.avalanche import avalanche_benchmark
    from kenyon.evaluation.running.runner import evaluate
    from kenyon.leaderboard.reports.frame import load_entries

__all__ = ["UserError", "avalanche_benchmark", "evaluate", "load_entries", "register_agent"]

_HOMES = {
    "UserError": "kenyon.data.errors",
    "avalanche_benchmark": "kenyon.envs.classes.avalanche",
    "evaluate": "kenyon.evaluation.running.runner",
    "load_entries": "kenyon.leaderboard.reports.frame",
    "register_agent": "kenyon.agents.registry",
}

register_environments()


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that `gym.make` pays for none of them."""
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("kenyon")
    if name not in _HOMES:
        raise AttributeError(f"module 'kenyon' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
