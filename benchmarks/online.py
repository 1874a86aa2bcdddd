"""Online replay on a slim ResNet-18, beside Avalanche's online loop: training and testing, on one thread."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from avalanche import training
from avalanche.benchmarks.scenarios.online import split_online_stream
from avalanche.evaluation.metrics import accuracy_metrics
from avalanche.models import SlimResNet18
from timing import Comparison, best_seconds

from kenyon.baselines.gradient.replay import Replay
from kenyon.data.backbones.network import _has_bfloat16
from kenyon.data.datasets import load_dataset
from kenyon.envs.classes.avalanche import stream_benchmark
from kenyon.envs.classes.scenarios import ClassIncremental
from kenyon.envs.classes.stream import ClassStream

CLASSES, TRAIN, TEST = 10, 1000, 200
BATCH, RATE, BUFFER = 10, 0.1, 10_000


def ours(stream: ClassStream, precision: str) -> None:
    settings = {"learning_rate": RATE, "batch_size": BATCH, "replay_size": BATCH, "buffer_size": BUFFER}
    spaces = stream.observation_space, stream.action_space
    agent = Replay(*spaces, seed=0, model="slim-resnet18", precision=precision, **settings)
    for experience in stream.experiences(0):
        agent.learn(experience)
        stream.test(lambda x: agent.act(x, None)[0], experience.index + 1)


def theirs(stream: ClassStream) -> None:
    benchmark, model = stream_benchmark(stream, 0), SlimResNet18(CLASSES)
    buffer = training.storage_policy.ClassBalancedBuffer(BUFFER, adaptive_size=True)
    with warnings.catch_warnings(record=True):
        strategy = training.Naive(
            model=model,
            optimizer=torch.optim.SGD(model.parameters(), RATE),
            criterion=torch.nn.CrossEntropyLoss(),
            plugins=[training.plugins.ReplayPlugin(BUFFER, storage_policy=buffer)],
            train_mb_size=BATCH,
            eval_mb_size=64,
            evaluator=training.plugins.EvaluationPlugin(accuracy_metrics(stream=True), loggers=[]),
        )
        for index, experience in enumerate(benchmark.train_stream):
            strategy.train(split_online_stream([experience], BATCH, access_task_boundaries=False))
            strategy.eval(benchmark.test_stream[: index + 1])


def measure() -> Iterator[Comparison]:
    x = np.random.default_rng(0).integers(256, size=(TRAIN + TEST, 32, 32, 3), dtype=np.uint8)
    y = np.arange(len(x)) % CLASSES
    arrays = {"train_x": x[:TRAIN], "train_y": y[:TRAIN], "test_x": x[TRAIN:], "test_y": y[TRAIN:]}
    stream = ClassStream(load_dataset(arrays, backbone="pixels"), ClassIncremental(experiences=2))
    torch.set_num_threads(1)
    peers = best_seconds(partial(theirs, stream), repeat=1)
    for precision in ["float32"] + ["bfloat16"] * _has_bfloat16(torch.device("cpu")):
        seconds = best_seconds(partial(ours, stream, precision), repeat=1)
        job = f"replay on slim-resnet18, {TRAIN:,} images, {precision}"
        yield Comparison(job, "Avalanche's online Replay", seconds, peers)
