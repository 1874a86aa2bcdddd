"""Avalanche's strategies as agents. Importing this module needs the avalanche extra."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from kenyon.baselines.avalanche.buffers import compact_datasets
from kenyon.baselines.models import TrainedModel, check_finite
from kenyon.baselines.settings import Count, Positive, Strength
from kenyon.envs import import_extra
from kenyon.envs.classes.avalanche import Samples, as_benchmark
from kenyon.envs.classes.stream import ClassExperience

_training = import_extra("avalanche.training", "avalanche")


@contextmanager
def _without_noise() -> Iterator[None]:
    """Avalanche warns of its own deprecated calls at every experience, and overrides any filter to do so."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    for warning in caught:
        if not str(warning.message).startswith(("Call to deprecated", "No loggers")):
            warnings.showwarning(warning.message, warning.category, warning.filename, warning.lineno)


class AvalancheAgent(TrainedModel):
    """Subclass this and define `make_strategy` to enter any supervised Avalanche strategy."""

    @_without_noise()
    def __post_init__(self) -> None:
        module = self.new_module()
        self.groups: list[tuple[int, ...]] = []
        self.strategy = self.make_strategy(
            model=module,
            optimizer=torch.optim.SGD(module.parameters(), self.learning_rate),
            criterion=torch.nn.CrossEntropyLoss(),
            train_mb_size=self.batch_size,
            train_epochs=self.epochs,
            eval_mb_size=self.batch_size,
            device=self.device,
            evaluator=_training.plugins.EvaluationPlugin(loggers=[], collect_all=False),
        )

    def make_strategy(self, **common: Any) -> Any:
        """Build the strategy from `common`, the arguments that Avalanche's strategies share."""
        raise NotImplementedError

    @_without_noise()
    def learn(self, experience: ClassExperience) -> None:
        samples = Samples.of_experience(experience)
        # Past experiences stay in the stream, empty, so that the strategy sees this one's true position.
        past = [Samples([]) for _ in self.groups]
        self.groups.append(experience.classes)
        self.strategy.train(as_benchmark(self.groups, self.classes, train=[*past, samples]).train_stream[-1])

        # The strategy read a copy. Draw as many passes as it made, so that the entry counts them.
        for _ in range(round(samples.reads / len(samples)) - 1):
            next(experience.batches(len(experience)))
        compact_datasets(self.strategy)
        check_finite(self.strategy.model, experience.index)

    def act(self, observations: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        x = torch.as_tensor(observations, device=self.device)
        self.strategy.model.eval()
        self.strategy.mbatch = [x, None, x.new_zeros(len(x), dtype=torch.int64)]
        with torch.no_grad():
            logits = self.strategy.forward()
        self.strategy.mbatch = None
        return logits.cpu().numpy().argmax(1), state


class AvalancheNaive(AvalancheAgent):
    """Avalanche's own Naive strategy."""

    learning_rate: Positive = 0.3

    def make_strategy(self, **common: Any) -> Any:
        return _training.Naive(**common)


class AvalancheEWC(AvalancheAgent):
    """Avalanche's own EWC strategy, with one penalty for each past experience."""

    learning_rate: Positive = 0.0003
    ewc_lambda: Strength = 100.0

    def make_strategy(self, **common: Any) -> Any:
        return _training.EWC(ewc_lambda=self.ewc_lambda, **common)


class AvalancheReplay(AvalancheAgent):
    """Avalanche's own Replay strategy, whose buffer is shared equally among past experiences."""

    learning_rate: Positive = 0.3
    buffer_size: Count = 2000

    def make_strategy(self, **common: Any) -> Any:
        return _training.Replay(mem_size=self.buffer_size, **common)
