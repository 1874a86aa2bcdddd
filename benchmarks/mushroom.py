"""`mb-replay` beside a dense PyTorch version of the same model: encoding alone, then whole runs."""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from dense_mushroom import DenseMushroomBody
from generated import write_features
from timing import REAL_DATA, Comparison, best_seconds

from kenyon.agents.mushroom.encoders import random_wiring
from kenyon.agents.mushroom.replay import ReplayMushroomBody
from kenyon.data.datasets import load_dataset
from kenyon.envs.classes.scenarios import ClassIncremental
from kenyon.envs.classes.stream import ClassStream

PEER = "dense PyTorch"
REPLAY_STEPS = 256


def stream_of(divisor: int) -> ClassStream:
    """CIFAR-100 in 25 experiences, with one sample in every `divisor`."""
    with tempfile.TemporaryDirectory() as folder:
        real = REAL_DATA and REAL_DATA / "cifar100-resnet18.npz"
        data = load_dataset(real or write_features(Path(folder), 50_000, 100))
    kept = {}
    for split in ("train", "test"):
        x, y = getattr(data, f"{split}_x"), getattr(data, f"{split}_y")
        rows = np.argsort(y, kind="stable")[::divisor]
        kept |= {f"{split}_x": x[rows], f"{split}_y": y[rows]}
    return ClassStream(replace(data, **kept), ClassIncremental(experiences=25))


def ours(stream: ClassStream, steps: int) -> ReplayMushroomBody:
    return ReplayMushroomBody(stream.observation_space, stream.action_space, seed=0, replay_steps=steps)


def dense(_: ClassStream, steps: int) -> DenseMushroomBody:
    return DenseMushroomBody(random_wiring(512, 20_480, 51, seed=0), 512, 100, seed=0, replay_steps=steps)


def whole_run(build: Any, stream: ClassStream, steps: int) -> tuple[float, float]:
    """The seconds to build, train, and test after every experience; and the final accuracy."""
    start = time.perf_counter()
    agent = build(stream, steps)
    for experience in stream.experiences(0):
        agent.learn(experience)
        accuracies = stream.test(lambda x: agent.act(x, None)[0], experience.index + 1)
    return time.perf_counter() - start, float(np.mean(accuracies))


def measure() -> Iterator[Comparison]:
    small = stream_of(100)
    whole_run(ours, small, 1)  # compiles the kernels
    for count in 500, 5000:
        x = small.observations(np.arange(count) % 500)
        yield Comparison(
            f"Kenyon-cell codes of {count:,} samples",
            PEER,
            best_seconds(partial(ours(small, 0).encoder, x)),
            best_seconds(partial(dense(small, 0).encode, x), repeat=1),
        )
    # At full size the dense model alone takes four minutes.
    for divisor in 100, 4:
        stream, steps = stream_of(divisor), REPLAY_STEPS // divisor
        (seconds, accuracy), (peer_seconds, peer_accuracy) = (
            whole_run(build, stream, steps) for build in (ours, dense)
        )
        yield Comparison(
            f"mb-replay on 1/{divisor} of CIFAR-100's samples and replay steps: accuracy {accuracy:.3f}",
            f"{PEER}: accuracy {peer_accuracy:.3f}",
            seconds,
            peer_seconds,
        )
