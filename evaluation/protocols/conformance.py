"""The checks that the built-in protocols share. Each raises where the agent breaks a rule."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import safetensors.numpy
from gymnasium import Space

from kenyon.envs import UserError
from kenyon.envs.answers import actions_and_state, checked_actions
from kenyon.evaluation.measuring.conduct import ACT_LEARNS, LEANS_ON_BATCH, keeps_learning
from kenyon.evaluation.measuring.optional_methods import can_resume, summary_of, weights_of
from kenyon.evaluation.memory import Weighing
from kenyon.evaluation.protocols.trial import Trial


class NotApplicable(Exception):
    """A check that this agent gives no hold for."""


class Conformance(ABC):
    """A protocol says how to teach and question an agent; the checks are built from that."""

    # Three batches of one size: what the agent is asked, and two unlike sets of test samples to show it.
    questions: np.ndarray
    shown: list[np.ndarray]
    calls_a_batch = 1  # of act

    def __init__(self, trial: Trial, observation_space: Space, action_space: Space, stages: int) -> None:
        self.trial, self.stages = trial, stages
        self._spaces = observation_space, action_space

    @abstractmethod
    def teach(self, agent: Any, stage: int) -> None: ...

    @abstractmethod
    def ask(self, agent: Any, batch: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def check_form(self, agent: Any) -> None: ...

    @abstractmethod
    def leans_on_batch(self, agent: Any) -> bool: ...

    def own_checks(self) -> dict[str, Callable[[], None]]:
        return {}

    def checks(self) -> dict[str, Callable[[], None]]:
        return {
            "learns, and answers with the right shapes and dtypes": self._runs,
            "one seed repeats": self._repeats,
            "act does not learn from test samples": self._act_learns_nothing,
            **self.own_checks(),
            "an answer does not depend on the rest of its batch": self._samples_stand_alone,
            "all that it holds can be weighed": self._can_be_weighed,
            "state_dict holds all that is needed to resume": self._resumes,
        }

    def trained(self, stages: int | None = None) -> Any:
        agent = self.trial.make_agent(*self._spaces)
        for stage in range(self.stages if stages is None else stages):
            self._stage(agent, stage)
        return agent

    def keeps_learning(self, agent: Any) -> bool:
        return keeps_learning(
            agent, partial(self.ask, agent), self.questions, self.shown[0], self.calls_a_batch
        )

    def twins_differ(self, question: Callable[[Any], np.ndarray] | None = None) -> bool:
        """Twins are shown different samples, then asked the same, both at once and after learning again.

        That catches what only a first batch sets, and a last batch that is kept to be used later.
        """
        first, before, after = max(1, self.stages - 1), [], []
        for batch in self.shown:
            agent, trace = self.trained(first), []
            before.append(Weighing(agent).snapshot().checksum)
            for later_stages in range(0), range(first, self.stages):
                self.ask(agent, batch)
                for stage in later_stages:
                    self._stage(agent, stage)
                answers = question(agent) if question else self.ask(agent, self.questions)
                trace.append((Weighing(agent).snapshot().checksum, answers.tobytes()))
            after.append(trace)
        # Twins that differ with no cause, as on a GPU, prove nothing.
        return before[0] == before[1] and after[0] != after[1]

    def _stage(self, agent: Any, stage: int) -> None:
        self.trial.reseed(stage + 1)
        self.teach(agent, stage)

    def _runs(self) -> None:
        agent = self.trained()
        self.ask(agent, self.questions)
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
        if self.keeps_learning(self.trained()) or self.twins_differ():
            raise UserError(ACT_LEARNS)

    def _samples_stand_alone(self) -> None:
        if self.leans_on_batch(self.trained()):
            raise UserError(LEANS_ON_BATCH)

    def _can_be_weighed(self) -> None:
        self.trial.weigh(self.trained())
        if self.trial.unranked:
            raise UserError(" ".join(self.trial.unranked))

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
        return self.ask(agent, self.questions).tobytes(), safetensors.numpy.save(weights_of(agent) or {})


def strict_answers(returned: Any, count: int, choices: int) -> np.ndarray:
    """The actions that `act` returned. A run forgives whole floats; Gymnasium's Discrete space does not."""
    actions = actions_and_state(returned)[0]
    answers = checked_actions(actions, count, choices)
    if (dtype := np.asarray(actions).dtype).kind == "f":
        raise UserError(f"The actions have dtype {dtype}. Return integers: actions.astype(int).")
    return answers
