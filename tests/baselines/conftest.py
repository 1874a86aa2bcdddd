import numpy as np
import pytest

from kenyon.agents.registry import load_agent
from kenyon.envs.classes.stream import open_stream

NETWORKS = """
from torch import nn

def mlp(shape, classes):
    return nn.Sequential(nn.Linear(shape[0], 16), nn.Tanh(), nn.Linear(16, classes))

def noisy(shape, classes):
    return nn.Sequential(nn.Linear(shape[0], 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Linear(16, classes))

def convolutional(shape, classes):
    return nn.Sequential(
        nn.Conv2d(shape[0], 8, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, classes)
    )

def too_few_outputs(shape, classes):
    return nn.Linear(shape[0], 3)

def wrong_inputs(shape, classes):
    return nn.Linear(7, classes)

def frozen(shape, classes):
    return nn.Linear(shape[0], classes).requires_grad_(False)
"""


@pytest.fixture(scope="session")
def networks(tmp_path_factory):
    """A user's file of models."""
    path = tmp_path_factory.mktemp("user") / "my networks.py"
    path.write_text(NETWORKS)
    return path


@pytest.fixture(scope="session")
def digits():
    return open_stream("digits", experiences=5)


@pytest.fixture(scope="session")
def build(digits):
    def build(name, stream=digits, seed=0, **settings):
        return load_agent(name)(stream.observation_space, stream.action_space, seed=seed, **settings)

    return build


@pytest.fixture(scope="session")
def taught(digits, build):
    def taught(name, stream=digits, **settings):
        agent = build(name, stream, **settings)
        for experience in stream.experiences(0):
            agent.learn(experience)
        return agent

    return taught


@pytest.fixture(scope="session")
def accuracy(digits):
    def accuracy(agent, stream=digits):
        x, y = map(np.concatenate, zip(*map(stream.test_set, range(len(stream.groups))), strict=True))
        return np.mean(agent.act(x, None)[0] == y)

    return accuracy


def returning(labels, rng):
    """One sample alone; five classes; one more old sample; all the classes; then no new class."""
    rows = rng.permutation(len(labels))
    early = rows[labels[rows] < 5][:300]
    late = rows[~np.isin(rows, early)]
    return [early[:1], early[1:-1], early[-1:], late[:700], late[700:]]


@pytest.fixture(scope="session")
def returning_digits():
    return open_stream("digits", returning)


@pytest.fixture(scope="session")
def picture_arrays():
    """Four classes of noisy 16 × 16 images, each of its own colour."""
    rng, y = np.random.default_rng(0), np.arange(80) % 4
    colours = 120 * np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0]])
    train_x, test_x = np.uint8(colours[y, None, None] + rng.integers(130, size=(2, 80, 16, 16, 3)))
    return {"train_x": train_x, "train_y": y, "test_x": test_x, "test_y": y}


@pytest.fixture(scope="session")
def picture_stream():
    return lambda arrays: open_stream(data=arrays, backbone="pixels", experiences=2)


@pytest.fixture(scope="session")
def pictures(picture_arrays, picture_stream):
    return picture_stream(picture_arrays)
