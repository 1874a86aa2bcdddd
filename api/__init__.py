"""Continual-learning benchmarks, agents and a leaderboard."""

import importlib
from typing import TYPE_CHECKING, Any

from kenyon.envs.built_in import register_built_in
from kenyon.envs.catalogue import Published, find_plugins, register_env
from kenyon.envs.settings import setting

if TYPE_CHECKING:
    from kenyon.agents.registry import register_agent
    from kenyon.agents.sequence import SequenceLearner
    from kenyon.classifier.estimator import Classifier
    from kenyon.data.datasets import DataSet
    from kenyon.data.errors import UserError
    from kenyon.envs.classes.avalanche import avalanche_benchmark
    from kenyon.envs.classes.scenarios import Scenario
    from kenyon.evaluation.protocols.protocol import Outcome, Protocol
    from kenyon.evaluation.running.runner import evaluate
    from kenyon.leaderboard.reports.frame import load_entries
    from kenyon.leaderboard.schema import MetricInfo

__all__ = [
    "Classifier",
    "DataSet",
    "MetricInfo",
    "Outcome",
    "Protocol",
    "Published",
    "Scenario",
    "SequenceLearner",
    "UserError",
    "avalanche_benchmark",
    "evaluate",
    "load_entries",
    "register_agent",
    "register_env",
    "setting",
]

_HOMES = {
    "Classifier": "kenyon.classifier.estimator",
    "DataSet": "kenyon.data.datasets",
    "MetricInfo": "kenyon.leaderboard.schema",
    "Outcome": "kenyon.evaluation.protocols.protocol",
    "Protocol": "kenyon.evaluation.protocols.protocol",
    "Scenario": "kenyon.envs.classes.scenarios",
    "SequenceLearner": "kenyon.agents.sequence",
    "UserError": "kenyon.data.errors",
    "avalanche_benchmark": "kenyon.envs.classes.avalanche",
    "evaluate": "kenyon.evaluation.running.runner",
    "load_entries": "kenyon.leaderboard.reports.frame",
    "register_agent": "kenyon.agents.registry",
}


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that `gym.make` pays for none of them."""
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("kenyon")
    if name not in _HOMES:
        raise AttributeError(f"module 'kenyon' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


# Last, because a plug-in uses the names above while it loads.
register_built_in()
find_plugins()
