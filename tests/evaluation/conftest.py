import textwrap

import numpy as np
import pytest

import kenyon

MEANS = """
import os, time
from pathlib import Path
import numpy as np

class Means:
    tasks = {"classes"}

    def __init__(self, observation_space, action_space, *, seed, jitter=0.5):
        self.means = np.full((action_space.n, *observation_space.shape), 1e3)
        self.seed, self.jitter = seed, jitter

    def learn(self, experience):
        self.before(experience)
        x, y = next(experience.batches(len(experience)))
        for label in experience.classes:
            self.means[label] = x[y == label].mean(0) + self.jitter * np.random.normal(size=x.shape[1])

    def before(self, experience):
        pass

    def act(self, observations, state):
        return ((observations[:, None] - self.means) ** 2).sum(2).argmin(1), state

    def state_dict(self):
        return {"means": self.means}

    def load_state_dict(self, arrays):
        self.means = arrays["means"]
"""


@pytest.fixture(scope="session")
def blobs(tmp_path_factory):
    """Ten overlapping classes, with 400 training samples of 16 float32 features: 25,600 bytes."""
    rng, y = np.random.default_rng(0), np.arange(400) % 10
    train_x, test_x = rng.normal(size=(10, 16))[y] + 1.5 * rng.normal(size=(2, 400, 16))
    path = tmp_path_factory.mktemp("dé jà") / "my blobs.npz"
    np.savez(path, train_x=train_x, train_y=y, test_x=test_x, test_y=y)
    return path


@pytest.fixture
def agent_file(tmp_path):
    """Writes a file with a nearest-mean agent `Means` and the given code, and names its class `Agent`."""

    def write(code="class Agent(Means): pass", name="my agent.py"):
        (tmp_path / name).write_text(MEANS + "\n" + textwrap.dedent(code))
        return f"{tmp_path / name}:Agent"

    return write


@pytest.fixture
def evaluate(blobs):
    def on_blobs(agent, seeds=1, agent_params=None, env_params=None, **options):
        env_params = {"data": blobs} | (env_params or {})
        return kenyon.evaluate(
            "kenyon/ClassIncremental-v0", agent, seeds, agent_params, env_params, **options
        )

    return on_blobs


@pytest.fixture(scope="session")
def figures():
    """All of an entry that must repeat."""
    varying = {
        "metrics": {"seconds"},
        "runs": {"__all__": {"cpu_seconds", "weights", "provenance"}},
        "provenance": True,
    }
    varying["suite_runs"] = True
    return lambda entry: entry.model_dump(exclude=varying)
