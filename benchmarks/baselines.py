"""The class baselines beside Avalanche's own: the same model, batches and stream, training and testing."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from avalanche import training
from avalanche.evaluation.metrics import accuracy_metrics
from timing import REAL_DATA, Comparison, best_seconds

from kenyon.agents.registry import load_agent
from kenyon.data.datasets import Dataset, load_dataset
from kenyon.envs.classes.avalanche import stream_benchmark
from kenyon.envs.classes.scenarios import ClassIncremental
from kenyon.envs.classes.stream import TEST_BATCH_SAMPLES, ClassStream

RATE = 0.01
# Our agent and its settings, then Avalanche's strategy and the settings that give it the same job.
PAIRS: list[tuple[str, dict[str, Any], str, dict[str, Any]]] = [
    ("finetune", {}, "Naive", {}),
    ("ewc", {"strength": 2}, "EWC", {"ewc_lambda": 1}),
    ("replay", {}, "Replay", {"mem_size": 2000}),
]


def features() -> Dataset:
    if REAL_DATA:
        return load_dataset(REAL_DATA / "cifar100-resnet18.npz")
    rng = np.random.default_rng(0)
    centres = rng.random((100, 512), np.float32)
    y = rng.permutation(60_000) % 100
    x = centres[y] + rng.random((len(y), 512), np.float32)
    return Dataset(x[:50_000], y[:50_000], x[50_000:], y[50_000:], tuple(map(str, range(100))), "generated")


def tenth(data: Dataset) -> Dataset:
    arrays = (data.train_x, data.train_y, data.test_x, data.test_y)
    return Dataset(*(array[::10].copy() for array in arrays), data.classes, "tenth")


def ours(stream: ClassStream, agent_class: type, settings: dict[str, Any]) -> None:
    spaces = stream.observation_space, stream.action_space
    agent = agent_class(*spaces, seed=0, learning_rate=RATE, epochs=1, **settings)
    for experience in stream.experiences(0):
        agent.learn(experience)
        stream.test(lambda x: agent.act(x, None)[0], experience.index + 1)


def theirs(benchmark: Any, name: str, settings: dict[str, Any]) -> None:
    model = torch.nn.Linear(*benchmark.observation_space.shape, benchmark.n_classes)
    with warnings.catch_warnings(record=True):
        strategy = getattr(training, name)(
            model=model,
            optimizer=torch.optim.SGD(model.parameters(), RATE),
            criterion=torch.nn.CrossEntropyLoss(),
            train_mb_size=32,
            eval_mb_size=TEST_BATCH_SAMPLES,
            evaluator=training.plugins.EvaluationPlugin(accuracy_metrics(experience=True), loggers=[]),
            **settings,
        )
        for index, experience in enumerate(benchmark.train_stream):
            strategy.train(experience)
            strategy.eval(benchmark.test_stream[: index + 1])


def measure() -> Iterator[Comparison]:
    whole = features()
    for data in (tenth(whole), whole):
        stream = ClassStream(data, ClassIncremental(experiences=25))
        benchmark = stream_benchmark(stream, 0)  # built outside Avalanche's time
        for name, settings, peer, peer_settings in PAIRS:
            yield Comparison(
                f"{name}, 25 experiences of {len(data.train_y):,} samples in all",
                f"Avalanche {peer}",
                best_seconds(partial(ours, stream, load_agent(name), settings)),
                best_seconds(partial(theirs, benchmark, peer, peer_settings), repeat=2),
            )
