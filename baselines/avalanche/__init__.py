"""Avalanche's strategies as agents. Importing this module needs the avalanche extra."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from kenyon.baselines.avalanche.buffers import compact_datasets
from kenyon.baselines.gradient.buffers import buffer_size_setting
from kenyon.baselines.models import MAX_FACTOR, TrainedModel, check_finite
from kenyon.envs import import_extra
from kenyon.envs.classes.avalanche import Samples, as_benchmark
from kenyon.envs.classes.stream import ClassExperience
from kenyon.envs.settings import setting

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

    version = 2
    # Avalanche saves state only by pickling.
    state_dict = load_state_dict = None  # type: ignore[assignment]

    # Unless a subclass says otherwise, its strategy learns exactly as it would on the benchmark.
    epochs: int | None = 1
    standardise: bool = False

    @_without_noise()
    def __post_init__(self) -> None:
        super().__post_init__()
        module = self.new_network()
        self.groups: list[tuple[int, ...]] = []
        self.strategy = self.make_strategy(
            model=module,
            optimizer=self.optimizer_of(module.parameters()),
            criterion=torch.nn.CrossEntropyLoss(),
            train_mb_size=self.batch_size,
            train_epochs=self.epochs or 1,
            eval_mb_size=self.batch_size,
            device=self.device,
            evaluator=_training.plugins.EvaluationPlugin(loggers=[], collect_all=False),
        )

    def pretrained_weights(self) -> list[torch.Tensor]:
        return list(self.strategy.model.parameters()) if self.pretrained else []

    def make_strategy(self, **common: Any) -> Any:
        """Build the strategy from `common`, the arguments that Avalanche's strategies share."""
        raise NotImplementedError

    @_without_noise()
    def learn(self, experience: ClassExperience) -> None:
        samples = Samples.of_arrays(*next(self.one_pass(experience, len(experience))))
        self.groups.append(experience.classes)
        if self.epochs is None:
            self.strategy.train_epochs = self.epochs_for(experience)
        self.strategy.train(as_benchmark(self.groups, self.classes, train=[samples]).train_stream[0])
        self.is_old[list(experience.classes)] = True

        # The strategy read a copy. Draw as many passes as it made, so that the entry counts them.
        for _ in range(round(samples.reads / len(samples)) - 1):
            next(experience.batches(len(experience)))
        self.strategy.mbatch = self.strategy.mb_output = None
        compact_datasets(self.strategy)
        check_finite(self.strategy.model, experience.index)

    @torch.no_grad()
    def class_scores(self, observations: np.ndarray) -> np.ndarray:
        """One iteration of the strategy's evaluation, with no labels, loss or metrics."""
        strategy, x = self.strategy, torch.as_tensor(self.inputs(observations), device=self.device)
        strategy.model.eval()
        strategy.mbatch = [x, None, x.new_zeros(len(x), dtype=torch.int64)]
        self._run_plugins("before_eval_iteration", "before_eval_forward")
        strategy.mb_output = strategy.forward()
        self._run_plugins(
            "after_eval_forward", "after_eval_iteration"
        )  # BiC and CoPE give their answers here
        scores = strategy.mb_output.numpy(force=True)
        strategy.mbatch = strategy.mb_output = None
        return scores

    def _run_plugins(self, *hooks: str) -> None:
        bookkeepers = (_training.plugins.EvaluationPlugin, _training.plugins.clock.Clock)
        for hook in hooks:
            for plugin in self.strategy.plugins:
                if hasattr(plugin, hook) and not isinstance(plugin, bookkeepers):
                    getattr(plugin, hook)(self.strategy)


class _BuiltIn(AvalancheAgent):
    """Gets the inputs and the steps that kenyon's own gradient methods get."""

    reference = "Carta et al. (2023), Avalanche: a PyTorch library for deep continual learning"

    epochs: int | None = None
    standardise: bool = True


class AvalancheNaive(_BuiltIn):
    """Avalanche's own Naive strategy."""

    display_name = "Avalanche Naive"

    learning_rate: float = 0.0001

    def make_strategy(self, **common: Any) -> Any:
        return _training.Naive(**common)


class AvalancheEWC(_BuiltIn):
    """Avalanche's own EWC strategy, with one penalty for each past experience."""

    display_name = "Avalanche EWC"

    learning_rate: float = 0.003
    ewc_lambda: float = setting(100.0, "The weight of the penalty", ge=0, le=MAX_FACTOR)

    def make_strategy(self, **common: Any) -> Any:
        return _training.EWC(ewc_lambda=self.ewc_lambda, **common)


class AvalancheReplay(_BuiltIn):
    """Avalanche's own Replay strategy, whose buffer is shared equally among past experiences."""

    display_name = "Avalanche Replay"

    learning_rate: float = 0.1
    buffer_size: int = buffer_size_setting()

    def make_strategy(self, **common: Any) -> Any:
        return _training.Replay(mem_size=self.buffer_size, **common)
