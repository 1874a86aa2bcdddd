"""The evaluator's own cost, how it grows, and what --jobs gains."""

import inspect
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from generated import write_features
from timing import REAL_DATA, Comparison, best_seconds
from trivial import Trivial

import kenyon

CLASSES = "kenyon/SplitCIFAR100-v0"
SCENES = "kenyon/SceneDetection-v0"


def measure() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cifar = REAL_DATA / "cifar100-resnet18.npz" if REAL_DATA else write_features(folder, 50_000, 100)
        usual = _evaluate(CLASSES, data=cifar)
        yield Comparison(
            "a trivial agent on CIFAR-100 features", "Avalanche's loaders", usual, _avalanche(cifar)
        )

        tenth = _evaluate(CLASSES, data=write_features(folder, 5000, 100))
        whole = _evaluate(CLASSES, data=write_features(folder, 50_000, 100))
        yield Comparison("10× the samples", "ten runs of the smaller", whole, 10 * tenth)
        many = _evaluate(CLASSES, data=write_features(folder, 50_000, 1000))
        yield Comparison("10× the classes and samples", "ten runs of the smaller", many, 10 * tenth)
        short, long = (_evaluate(SCENES, interval=r, patience=1) for r in (5, 50))
        yield Comparison("10× the interval", "ten runs of the smaller", long, 10 * short)

        busy = [CLASSES, f"{inspect.getfile(Trivial)}:Trivial", "--set", "work=20000000"]
        yield _two_jobs("a busy NumPy agent", [*busy, "--data", str(write_features(folder, 500, 100))], name)
        yield _two_jobs("plastic", [SCENES, "plastic", "--env-set", "budget=10000000"], name)

    bare = best_seconds(lambda: subprocess.run([sys.executable, "-c", "import gymnasium"], check=True))
    for word in ("--help", "list"):
        yield Comparison(f"kenyon {word}", "importing Gymnasium", _command([word]), bare)


def _evaluate(env: str, **env_params: Any) -> float:
    return best_seconds(partial(kenyon.evaluate, env, Trivial, 1, env_params=env_params), repeat=2)


def _two_jobs(agent: str, words: list[str], out: str) -> Comparison:
    run = ["run", *words, "--seeds", "4", "--fresh", "--out", out, "--jobs"]
    two, one = (_command([*run, jobs], repeat=1) for jobs in ("2", "1"))
    return Comparison(f"kenyon run, four seeds of {agent}, --jobs 2", "--jobs 1", two, one)


def _command(words: list[str], repeat: int = 3) -> float:
    command = [sys.executable, "-m", "kenyon", *words]
    return best_seconds(lambda: subprocess.run(command, check=True, capture_output=True), repeat)


def _avalanche(data: Path) -> float:
    """The same reading, through Avalanche's own benchmark and torch's loader, with no model and no metric."""
    import torch
    from avalanche.benchmarks import nc_benchmark
    from torch.utils.data import DataLoader, TensorDataset

    def read() -> None:
        arrays, parts = np.load(data), []
        for split in ("train", "test"):
            labels = torch.from_numpy(arrays[f"{split}_y"]).long()
            parts.append(TensorDataset(torch.from_numpy(arrays[f"{split}_x"]).float(), labels))
            parts[-1].targets = labels.tolist()  # type: ignore[attr-defined]
        benchmark = nc_benchmark(*parts, n_experiences=25, task_labels=False, seed=0)
        for seen, experience in enumerate(benchmark.train_stream, 1):
            list(DataLoader(experience.dataset, 32, shuffle=True))
            for test in benchmark.test_stream[:seen]:
                list(DataLoader(test.dataset, 1024))

    with warnings.catch_warnings(record=True):
        return best_seconds(read, repeat=1)
