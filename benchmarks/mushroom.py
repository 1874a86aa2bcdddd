"""`mb-replay` beside a dense PyTorch version of the same model: encoding alone, then whole runs.

`measure` shortens the runs. `python benchmarks/mushroom.py` times one at full size, which takes minutes.
"""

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

from kenyon.agents.mushroom.replay import ReplayMushroomBody
from kenyon.agents.mushroom.wiring import random_wiring
from kenyon.data.datasets import load_dataset
from kenyon.envs.class_stream import ClassStream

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
    return ClassStream(replace(data, **kept), experiences=25)


def ours(stream: ClassStream, steps: int) -> ReplayMushroomBody:
    return ReplayMushroomBody(stream.observation_space, stream.action_space, seed=0, replay_steps=steps)


def dense(_: ClassStream, steps: int) -> DenseMushroomBody:
    return DenseMushroomBody(random_wiring(512, 20_480, 0.1, seed=0), 512, 100, seed=0, replay_steps=steps)


def final_accuracy(build: Any, stream: ClassStream, steps: int) -> float:
    """Build, train, and test after every experience."""
    agent = build(stream, steps)
    for experience in stream.experiences(0):
        agent.learn(experience)
        accuracies = stream.test(lambda x: agent.act(x, None)[0], experience.index + 1)
    return float(np.mean(accuracies))


def measure() -> Iterator[Comparison]:
    for divisor in (100, 10):
        stream, steps = stream_of(divisor), REPLAY_STEPS // divisor
        x = stream.observations(np.arange(sum(stream.train_sizes)))
        yield Comparison(
            f"Kenyon-cell codes of {len(x):,} samples",
            PEER,
            best_seconds(partial(ours(stream, steps).encoder, x)),
            best_seconds(partial(dense(stream, steps).encode, x), repeat=2),
        )
        yield Comparison(
            f"mb-replay, 1/{divisor} of CIFAR-100's samples and replay steps",
            PEER,
            best_seconds(partial(final_accuracy, ours, stream, steps)),
            best_seconds(partial(final_accuracy, dense, stream, steps), repeat=1),
        )


if __name__ == "__main__":
    final_accuracy(ours, stream_of(100), 1)  # compiles the kernels
    whole = stream_of(1)
    for name, build in (("mb-replay", ours), (PEER, dense)):
        start = time.process_time()
        accuracy = final_accuracy(build, whole, REPLAY_STEPS)
        print(f"{name}: final accuracy {accuracy:.4f} in {time.process_time() - start:.1f} CPU-seconds")
