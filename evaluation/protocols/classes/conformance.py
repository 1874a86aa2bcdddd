"""How an agent is taught and questioned to check its conduct on a stream of labelled samples."""

from typing import Any

import numpy as np

from kenyon.envs.answers import stateless_answers
from kenyon.envs.classes.stream import ClassStream
from kenyon.evaluation.measuring.conduct import alike_batches, leans_on_batch
from kenyon.evaluation.protocols.classes.probabilities import gives_probabilities, probabilities_of
from kenyon.evaluation.protocols.conformance import Conformance, strict_answers
from kenyon.evaluation.protocols.trial import Trial


class ClassConformance(Conformance):
    """Teaches the first `stages` experiences, or `most_taught` samples of each. Asks `size` at a time."""

    def __init__(
        self, stream: ClassStream, trial: Trial, stages: int, size: int, most_taught: int | None = None
    ) -> None:
        super().__init__(
            trial, stream.observation_space, stream.action_space, min(stages, len(stream.groups))
        )
        self._stream, self._most_taught = stream, most_taught
        tested = [index for index, count in enumerate(stream.test_sizes) if count][:stages]
        x, y = map(np.concatenate, zip(*map(stream.test_set, tested), strict=True))
        rng = np.random.default_rng(0)

        def blends(samples: np.ndarray) -> np.ndarray:
            """New to the agent, and near the borders between classes, where any change in it shows."""
            first, second = rng.integers(len(samples), size=(2, size))
            return (samples[first] + samples[second]) / 2

        self.questions, self.shown = blends(x), [blends(x[y == label]) for label in (y.min(), y.max())]

    def teach(self, agent: Any, stage: int) -> None:
        agent.learn(next(self._stream.experiences(self.trial.seed, start=stage)).shortened(self._most_taught))

    def ask(self, agent: Any, batch: np.ndarray) -> np.ndarray:
        return stateless_answers(agent, batch.copy(), len(self._stream.class_names))

    def check_form(self, agent: Any) -> None:
        strict_answers(agent.act(self.questions[:1].copy(), None), 1, len(self._stream.class_names))
        if gives_probabilities(agent):
            probabilities_of(agent, self.questions[:2].copy(), len(self._stream.class_names))

    def leans_on_batch(self, agent: Any) -> bool:
        answers = self.ask(agent, self.questions)
        return leans_on_batch(
            lambda rows: self.ask(agent, self.questions[rows]), answers, alike_batches(answers)
        )
