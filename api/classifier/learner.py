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
from kenyon.data.errors import UserError
from kenyon.envs.classes.stream import ClassExperience

AGENTS = ("mb-plus", "slda", "ncm", "fecam", "ranpac", "fly-cl", "acil", "randumb")


def agent_settings(agent: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Every setting of that agent, checked."""
    if agent not in AGENTS:
        raise UserError(f"A classifier's agent is one of {', '.join(AGENTS)}, not {agent!r}.")
    cls = load_agent(agent)
    return {name: setting.default for name, setting in settings_of(cls).items()} | checked_settings(cls, given)


class Learner:
    def __init__(self, agent: str, settings: Mapping[str, Any], seed: int, features: int, classes: int) -> None:
        self.name, self.settings, self.seed = agent, agent_settings(agent, settings), seed
        spaces = Box(-np.inf, np.inf, (features,), np.float32), Discrete(classes)
        self.agent = load_agent(agent)(*spaces, seed=seed, **self.settings)
        self.calibration = Calibration()
        self.counts = np.zeros(classes, np.int64)  # the samples learned of each class
        self.lessons = np.zeros(1, np.int64)

    def after(self, x: np.ndarray, y: np.ndarray) -> "Learner":
        """A learner that knows these samples too. This one stays as it is, whatever goes wrong."""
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
        return self.calibration.probabilities(self.agent.class_scores(x))

    def state_dict(self) -> dict[str, np.ndarray]:
        return {f"agent.{name}": array for name, array in self.agent.arrays().items()} | self._own_arrays()

    def load_state_dict(self, saved: Mapping[str, np.ndarray]) -> None:
        of_agent = (name for name in saved if name.startswith("agent."))
        self.agent.load_state_dict({name.removeprefix("agent."): saved[name] for name in of_agent})
        for name, array in self._own_arrays().items():
            array[...] = saved[name]

    def _own_arrays(self) -> dict[str, np.ndarray]:
        return {"counts": self.counts, "lessons": self.lessons, **self.calibration.arrays()}
