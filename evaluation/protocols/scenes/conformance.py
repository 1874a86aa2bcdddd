"""How an agent is taught and questioned to check its conduct on scenes."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from kenyon.envs import UserError
from kenyon.envs.scenes.stream import SceneExperience, SceneStream
from kenyon.evaluation.measuring.conduct import leans_on_batch
from kenyon.evaluation.memory import weigh
from kenyon.evaluation.protocols.conformance import Conformance, strict_answers
from kenyon.evaluation.protocols.scenes.episodes import answers, check_memory_is_in_state, weigh_state
from kenyon.evaluation.protocols.trial import Trial

ROUNDS = 2
ROUND_EPISODES = 32
STREAMS, SMALL_BATCHES = 32, 8
SCENES = 24


class SceneConformance(Conformance):
    def __init__(self, train: SceneStream, test: SceneStream, trial: Trial) -> None:
        super().__init__(trial, train.observation_space, train.action_space, ROUNDS)
        self._train, self._test, self.calls_a_batch = train, test, SCENES * test.frames
        rng = np.random.default_rng(0)
        self.questions, *self.shown = (
            np.concatenate([test.episodes(rng, 1).x[:, : self.calls_a_batch].copy() for _ in range(STREAMS)])
            for _ in range(3)
        )

    def teach(self, agent: Any, stage: int) -> None:
        rng = np.random.default_rng([1, stage])
        agent.learn(SceneExperience(stage, self._train, rng, ROUND_EPISODES, lambda frames: None))

    def ask(self, agent: Any, batch: np.ndarray) -> np.ndarray:
        return answers(agent, batch)[0]

    def check_form(self, agent: Any) -> None:
        strict_answers(agent.act(self.questions[:, 0].copy(), None), STREAMS, 2)
        weigh_state(agent, self._test, np.random.default_rng(0), weigh)

    def leans_on_batch(self, agent: Any) -> bool:
        batches = np.array_split(np.arange(STREAMS), SMALL_BATCHES)
        return leans_on_batch(
            lambda rows: self.ask(agent, self.questions[rows]), self.ask(agent, self.questions), batches
        )

    def own_checks(self) -> dict[str, Callable[[], None]]:
        return {"nothing is remembered outside state": self._memory_is_in_state}

    def _memory_is_in_state(self) -> None:
        rng = np.random.default_rng(0)
        check_memory_is_in_state(self.trained(), self._test, rng, lambda: self.trial.reseed(0))

        # A barely trained agent may answer "novel" whatever it remembers, so look at what it holds too.
        state = answers(self.trained(), self.questions)[1]
        if self.twins_differ(lambda agent: answers(agent, self.questions[:, :1], copy.deepcopy(state))[0]):
            raise UserError(
                "The agent holds something of earlier frames outside `state`. Keep all that act needs from "
                "them in the state that it returns."
            )
