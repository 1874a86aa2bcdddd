"""`fly-cl` against its authors' code, on the first two experiences of CIFAR100Inc10-v0, on one thread.

FLY_CL names a checkout of github.com/gfyddha/Fly-CL. Its main.py runs unchanged, but is given the features.
"""

import contextlib
import io
import os
import runpy
import sys
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch
from generated import cifar_features
from threadpoolctl import threadpool_limits
from timing import Comparison, best_seconds

from kenyon.baselines.analytic.fly_cl import FlyCL
from kenyon.envs.classes.scenarios import ClassIncremental
from kenyon.envs.classes.stream import ClassStream

TASKS = 2
THEIR_SETTINGS = f"--num_tasks {TASKS} --synaptic_degree 300 --coding_level 0.3 --ridge_lower 6 --seed 1993"


def ours(stream: ClassStream) -> float:
    agent = FlyCL(stream.observation_space, stream.action_space, seed=0)
    for index, experience in zip(range(TASKS), stream.experiences(0), strict=False):
        agent.learn(experience)
        accuracies = stream.test(lambda x: agent.act(x, None)[0], index + 1)
    return float(np.mean(accuracies))


def theirs(stream: ClassStream, checkout: Path) -> float:
    train = [next(each.batches(len(each))) for each in stream.experiences(0)][:TASKS]
    splits = (train, map(stream.test_set, range(TASKS)))
    loaders = [[[tuple(map(torch.tensor, part))] for part in split] for split in splits]
    modules = {
        "datasets.load_dataset": SimpleNamespace(load_dataset=lambda _: loaders),
        "models.load_model": SimpleNamespace(load_model=lambda _: torch.nn.Identity()),
    }
    words = ["main.py", *THEIR_SETTINGS.split(), "--embedding_dim", str(stream.observation_space.shape[0])]
    sys.modules.update(modules)
    with (
        mock.patch.multiple(sys, argv=words, path=[str(checkout), *sys.path]),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        return runpy.run_path(str(checkout / "main.py"), run_name="__main__")["A_t"][-1] / 100


def measure() -> Iterator[Comparison]:
    if "FLY_CL" not in os.environ:
        print("Skipped: FLY_CL does not name a checkout of Fly-CL.", file=sys.stderr)
        return
    data, scores = cifar_features("cifar100-vit-b16.npz"), []
    stream = ClassStream(data, ClassIncremental(experiences=10), class_order="pycil")
    torch.set_num_threads(1)
    with threadpool_limits(1):
        seconds = best_seconds(lambda: scores.append(ours(stream)), repeat=1)
        peer_seconds = best_seconds(
            lambda: scores.append(theirs(stream, Path(os.environ["FLY_CL"]))), repeat=1
        )
    job = f"fly-cl, {TASKS} experiences of 5,000 samples: accuracy {scores[0]:.3f}"
    yield Comparison(job, f"its authors' code: accuracy {scores[1]:.3f}", seconds, peer_seconds)
