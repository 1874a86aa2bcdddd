import runpy
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

from kenyon.data.datasets import load_dataset
from kenyon.envs.classes.scenarios import ClassIncremental
from kenyon.envs.classes.stream import ClassExperience, ClassStream


class Lessons:
    """Arrays cut into experiences."""

    def __init__(self, x, y, experiences=3):
        self.x, self.y, self.drawn = np.asarray(x, np.float32), np.asarray(y), Counter()
        self.groups = np.array_split(np.arange(self.y.max() + 1), experiences)
        self.spaces = spaces.Box(-np.inf, np.inf, self.x.shape[1:]), spaces.Discrete(self.y.max() + 1)

    def __iter__(self):
        for index, group in enumerate(self.groups):
            rows, rng = np.isin(self.y, group), np.random.default_rng(index)
            yield ClassExperience(index, tuple(group.tolist()), self.x[rows], self.y[rows], rng, self.drawn)

    def teach(self, agent):
        for experience in self:
            agent.learn(experience)
        return agent

    def trained(self, cls, **settings):
        return self.teach(cls(*self.spaces, seed=0, **settings))


@pytest.fixture(scope="session")
def lessons():
    return Lessons


@pytest.fixture(scope="session")
def dense_reference():
    path = Path(__file__).parents[3] / "benchmarks" / "dense_mushroom.py"

    class Reference(runpy.run_path(str(path))["DenseMushroomBody"]):
        def strongest(self, drive):
            return drive.argsort(descending=True, stable=True)[:, : self.winners]

    return Reference


@pytest.fixture(scope="session")
def final_accuracy():
    def run(cls, data="digits", experiences=5, **settings):
        stream = ClassStream(
            load_dataset(data), ClassIncremental(experiences=experiences), split="validation"
        )
        agent = cls(stream.observation_space, stream.action_space, seed=0, **settings)
        for experience in stream.experiences(0):
            agent.learn(experience)
        return np.mean(stream.test(lambda x: agent.act(x, None)[0], experiences))

    return run
