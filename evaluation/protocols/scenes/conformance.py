"""How `kenyon check` teaches and questions an agent on a scene task."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from kenyon.envs import UserError
from kenyon.envs.scenes.stream import SceneExperience
from kenyon.evaluation.protocols.conformance import Probe, strict_answers
from kenyon.evaluation.protocols.scenes.episodes import answers, check_memory_is_in_state, peak_state
from kenyon.evaluation.protocols.scenes.protocol import SceneTask
from kenyon.evaluation.protocols.trial import Trial

ROUNDS = 2
ROUND_EPISODES = 32
STREAMS = 8
SCENES = 24


class SceneProbe(Probe):
    def __init__(self, task: SceneTask, trial: Trial) -> None:
        self._stream, self._test_stream = task.stream, task.test_stream
        super().__init__(trial, task.stream.observation_space, task.stream.action_space, ROUNDS)
        rng, steps = np.random.default_rng(0), SCENES * task.stream.frames
        self._probes, *self._shown = (task.test_stream.episodes(rng, STREAMS).x[:, :steps] for _ in range(3))

    def teach(self, agent: Any, stage: int) -> None:
        rng = np.random.default_rng([1, stage])
        agent.learn(SceneExperience(stage, self._stream, rng, ROUND_EPISODES, lambda frames: None))

    def answer(self, agent: Any) -> np.ndarray:
        return answers(agent, self._probes)[0]

    def show(self, agent: Any, which: int) -> None:
        answers(agent, self._shown[which])

    def check_form(self, agent: Any) -> None:
        strict_answers(agent.act(self._probes[:, 0].copy(), None), STREAMS, 2)
        peak_state(agent, self._test_stream, np.random.default_rng(0))

    def own_checks(self) -> dict[str, Callable[[], None]]:
        return {"nothing is remembered outside state": self._memory_is_in_state}

    def _memory_is_in_state(self) -> None:
        rng = np.random.default_rng(0)
        check_memory_is_in_state(self.trained(), self._test_stream, rng, lambda: self.trial.reseed(0))

        # A barely trained agent may answer "novel" whatever it remembers, so look at what it holds too.
        state = answers(self.trained(), self._probes)[1]

        def step_from_state(agent: Any) -> np.ndarray:
            return answers(agent, self._probes[:, :1], copy.deepcopy(state))[0]

        if self.twins_differ(step_from_state):
            raise UserError(
                "The agent holds something of earlier frames outside `state`. Keep all that act needs from "
                "them in the state that it returns."
            )
