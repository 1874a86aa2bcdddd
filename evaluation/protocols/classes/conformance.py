"""How `kenyon check` teaches and questions an agent on a class-incremental task."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kenyon.envs import UserError
from kenyon.evaluation.protocols.classes.protocol import ClassTask
from kenyon.evaluation.protocols.conformance import NotApplicable, Probe, strict_answers
from kenyon.evaluation.protocols.trial import Trial

EXPERIENCES = 3
PROBES = 512
SMALL_BATCHES = 64
SHOWINGS = 5
# Another batch size rounds sums differently, which can tip a near tie.
TIPPED_SHARE = 0.01


class ClassProbe(Probe):
    def __init__(self, task: ClassTask, trial: Trial) -> None:
        self._stream = stream = task.stream(trial.seed)
        super().__init__(
            trial, stream.observation_space, stream.action_space, min(EXPERIENCES, len(stream.groups))
        )
        x, y = map(np.concatenate, zip(*map(stream.test_set, range(self.stages)), strict=True))
        first, second = np.random.default_rng(0).integers(len(x), size=(2, PROBES))
        # Blends of two samples lie near the borders between classes, where any change in an agent shows.
        self._probes = (x[first] + x[second]) / 2
        self._shown = [np.resize(x[y == label], self._probes.shape) for label in (y.min(), y.max())]

    def teach(self, agent: Any, stage: int) -> None:
        agent.learn(next(self._stream.experiences(self.trial.seed, start=stage)))

    def answer(self, agent: Any) -> np.ndarray:
        return self._answers(agent, self._probes)

    def show(self, agent: Any, which: int) -> None:
        for _ in range(SHOWINGS):
            self._answers(agent, self._shown[which])

    def check_form(self, agent: Any) -> None:
        self._answers(agent, self._probes[:1])

    def own_checks(self) -> dict[str, Callable[[], None]]:
        return {"an answer does not depend on the rest of its batch": self._samples_stand_alone}

    def _samples_stand_alone(self) -> None:
        agent = self.trained()
        together = self.answer(agent)
        if not np.array_equal(together, self.answer(agent)):
            raise NotApplicable("act does not repeat itself")
        order = np.argsort(together, kind="stable")
        apart = [self._answers(agent, self._probes[rows]) for rows in np.array_split(order, SMALL_BATCHES)]
        if np.mean(np.concatenate(apart) != together[order]) > TIPPED_SHARE:
            raise UserError(
                "A sample got another answer in another batch. Answer each from its own values alone: use "
                "neither its place in the batch nor the batch's statistics."
            )

    def _answers(self, agent: Any, samples: np.ndarray) -> np.ndarray:
        return strict_answers(agent.act(samples.copy(), None), len(samples), len(self._stream.class_names))
