"""An agent whose classes grow, with calibrated probabilities. It knows only features and class numbers."""

import copy
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from kenyon.agents.base import with_rows
from kenyon.agents.interface import checked_settings, settings_of
from kenyon.agents.registry import load_agent
from kenyon.classifier.calibration import Calibration, held_out
from kenyon.classifier.model_file import Description
from kenyon.data.errors import UserError
from kenyon.envs.classes.stream import ClassExperience

AGENTS = ("mb-plus", "slda", "ncm", "fecam", "ranpac", "fly-cl", "acil", "randumb")
_LARGEST = 1e15  # sums of the squares of such features stay within float32


def agent_settings(agent: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Every setting of that agent, checked."""
    if agent not in AGENTS:
        raise UserError(f"A classifier's agent is one of {', '.join(AGENTS)}, not {agent!r}.")
    cls = load_agent(agent)
    return {name: setting.default for name, setting in settings_of(cls).items()} | checked_settings(
        cls, given
    )


class Learner:
    def __init__(
        self, agent: str, settings: Mapping[str, Any], seed: int, features: int, classes: int
    ) -> None:
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise UserError(f"seed must be a whole number, at least 0, not {seed!r}.")
        self.name, self.settings, self.seed = agent, agent_settings(agent, settings), int(seed)
        spaces = Box(-np.inf, np.inf, (features,), np.float32), Discrete(classes)
        self.agent = load_agent(agent)(*spaces, seed=seed, **self.settings)
        self.calibration = Calibration()
        self.counts = np.zeros(classes, np.int64)  # the samples learned of each class
        self.lessons = np.zeros(1, np.int64)

    def after(self, x: np.ndarray, y: np.ndarray) -> Learner:
        """A learner that knows these samples too. This one stays as it is, whatever goes wrong."""
        if max(x.max(), -x.min()) > _LARGEST:
            raise UserError(
                f"A feature is too large to compute with, at over {_LARGEST:g}. Drop or scale it."
            )
        learner = copy.deepcopy(self)
        learner._learn(x, y)
        return learner

    def _learn(self, x: np.ndarray, y: np.ndarray) -> None:
        if (classes := int(y.max()) + 1) > len(self.counts):
            self.agent.grow(classes)
            self.counts = with_rows(self.counts, classes)
        self.calibration.fade(self.counts.sum() / (self.counts.sum() + len(y)))
        if len(self.counts) > 1 and (held := held_out(y, self.counts)).any():
            # The agent itself learns the lesson whole and in order, as it would in the evaluator.
            twin = self.agent if held.all() else self._taught(copy.deepcopy(self.agent), x[~held], y[~held])
            self.calibration.add(twin.class_scores(x[held]), y[held])
            del twin
        self._taught(self.agent, x, y)
        self.counts += np.bincount(y, minlength=len(self.counts))
        self.lessons += 1

    def _taught(self, agent: Any, x: np.ndarray, y: np.ndarray) -> Any:
        classes, rng = tuple(np.unique(y).tolist()), np.random.default_rng(self.seed)
        agent.learn(ClassExperience(int(self.lessons[0]), classes, x, y, rng, Counter()))
        return agent

    def answers(self, x: np.ndarray) -> np.ndarray:
        return self.agent.act(x, None)[0]

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        return self.calibration.probabilities(self.agent.class_scores(x.astype(np.float64)))

    def state_dict(self) -> dict[str, np.ndarray]:
        return {f"agent.{name}": array for name, array in self.agent.arrays().items()} | self._own_arrays()

    @classmethod
    def restored(cls, saved: Description, arrays: Mapping[str, np.ndarray]) -> Learner:
        if saved.features + len(saved.classes) > sum(array.size for array in arrays.values()):
            raise ValueError("it describes more than it holds")
        learner = cls(saved.agent, saved.settings, saved.seed, saved.features, len(saved.classes))
        if saved.agent_version > learner.agent.version:
            raise UserError(f"It has version {saved.agent_version} of {saved.agent}.")
        of_agent = (name for name in arrays if name.startswith("agent."))
        learner.agent.load_state_dict({name.removeprefix("agent."): arrays[name] for name in of_agent})
        for name, array in learner._own_arrays().items():
            array[...] = arrays[name]
        return learner

    def _own_arrays(self) -> dict[str, np.ndarray]:
        return {"counts": self.counts, "lessons": self.lessons, **self.calibration.arrays()}
