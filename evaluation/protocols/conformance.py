"""The checks that both tasks share. Each raises where the agent breaks a rule."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import safetensors.numpy
from gymnasium import Space

from kenyon.envs import UserError
from kenyon.envs.answers import actions_and_state, checked_actions
from kenyon.evaluation.measuring.optional_methods import can_resume, summary_of, weights_of
from kenyon.evaluation.memory import arrays_in, weigh
from kenyon.evaluation.protocols.trial import Trial

# A counter or a timer that act starts is no memory of test samples.
HARMLESS_GROWTH = 64


class NotApplicable(Exception):
    """A check that this agent gives no hold for."""


class Probe(ABC):
    """A task says how to teach and question an agent; the checks are built from that."""

    def __init__(self, trial: Trial, observation_space: Space, action_space: Space, stages: int) -> None:
        self.trial, self.stages = trial, stages
        self._spaces = observation_space, action_space

    @abstractmethod
    def teach(self, agent: Any, stage: int) -> None: ...

    @abstractmethod
    def answer(self, agent: Any) -> np.ndarray:
        """The agent's answers to a fixed set of questions."""

    @abstractmethod
    def show(self, agent: Any, which: int) -> None:
        """Have the agent act on one of two different sets of test samples, of the same size."""

    @abstractmethod
    def check_form(self, agent: Any) -> None: ...

    @abstractmethod
    def own_checks(self) -> dict[str, Callable[[], None]]: ...

    def checks(self) -> dict[str, Callable[[], None]]:
        """By title. The others rest on the first two."""
        return {
            "learns, and answers with the right shapes and dtypes": self._runs,
            "one seed repeats": self._repeats,
            "act does not learn from test samples": self._act_learns_nothing,
            **self.own_checks(),
            "state_dict holds all that is needed to resume": self._resumes,
        }

    def trained(self, stages: int | None = None) -> Any:
        agent = self.trial.make_agent(*self._spaces)
        for stage in range(self.stages if stages is None else stages):
            self._stage(agent, stage)
        return agent

    def twins_differ(self, question: Callable[[Any], np.ndarray]) -> bool:
        """Twins are shown different samples, then asked the same. That also overwrites any scratch array."""
        before, after, answers, growth = [], [], [], []
        for which in (0, 1):
            agent = self.trained()
            question(agent)
            before.append(_digest(agent))
            size = sum(weigh(agent).values())
            self.show(agent, which)
            answers.append(question(agent))
            after.append(_digest(agent))
            growth.append(sum(weigh(agent).values()) - size)
        drifted = before[0] == before[1] and after[0] != after[1]
        return drifted or min(growth) > HARMLESS_GROWTH or not np.array_equal(answers[0], answers[1])

    def _stage(self, agent: Any, stage: int) -> None:
        self.trial.reseed(stage + 1)
        self.teach(agent, stage)

    def _runs(self) -> None:
        agent = self.trained()
        self.answer(agent)
        self.check_form(agent)
        summary_of(agent)
        weights_of(agent)

    def _repeats(self) -> None:
        if self._record(self.trained()) != self._record(self.trained()):
            raise UserError(
                "Two agents with one seed came out different. Draw all randomness from "
                "np.random.default_rng(seed) or the global generators, and keep nothing in class attributes "
                "or globals."
            )

    def _act_learns_nothing(self) -> None:
        if self.twins_differ(self.answer):
            raise UserError(
                "act changed the agent. Store and update nothing in act; in torch, call model.eval() there, "
                "or batch normalisation learns from the test samples."
            )

    def _resumes(self) -> None:
        last = self.stages - 1
        unbroken = self.trained(last)
        if not can_resume(unbroken):
            raise NotApplicable("it has no state_dict and load_state_dict of its own")
        saved = safetensors.numpy.save(weights_of(unbroken) or {})
        self._stage(unbroken, last)
        expected = self._record(unbroken)
        resumed = self.trained(0)
        resumed.load_state_dict(safetensors.numpy.load(saved))
        self._stage(resumed, last)
        if self._record(resumed) != expected:
            raise UserError(
                "An agent restored by load_state_dict went on differently. Save the optimiser, any buffer "
                "and counters too, and make each experience's generator from (seed, experience.index)."
            )

    def _record(self, agent: Any) -> tuple[bytes, bytes]:
        return self.answer(agent).tobytes(), safetensors.numpy.save(weights_of(agent) or {})


def strict_answers(returned: Any, count: int, choices: int) -> np.ndarray:
    """The actions that `act` returned. A run forgives whole floats; Gymnasium's Discrete space does not."""
    actions = actions_and_state(returned)[0]
    answers = checked_actions(actions, count, choices)
    if (dtype := np.asarray(actions).dtype).kind == "f":
        raise UserError(f"The actions have dtype {dtype}. Return integers: actions.astype(int).")
    return answers


def _digest(agent: Any) -> bytes:
    digest = hashlib.sha256()
    for array in arrays_in(agent):
        digest.update(array.tobytes())
    return digest.digest()
