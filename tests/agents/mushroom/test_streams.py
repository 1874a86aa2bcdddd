"""Features in other units, small data, and streams that are not cut by class."""

from collections import Counter

import numpy as np
import pytest
from gymnasium import spaces
from sklearn.datasets import load_digits, make_blobs

from kenyon.agents.mushroom.base import outlier_corrections
from kenyon.agents.registry import load_agent
from kenyon.envs.classes.stream import ClassExperience

every_agent = pytest.mark.parametrize("name", ["mb", "mb-replay", "mb-hebbian", "flymodel", "mb-plus"])
X, Y = load_digits(return_X_y=True)
X, Y = (array[np.random.default_rng(0).permutation(len(Y))][:900] for array in (np.float32(X), Y))
TRAIN, TEST = np.arange(400), np.arange(400, 900)
BY_CLASS = [TRAIN[Y[TRAIN] // 2 == pair] for pair in range(5)]


def build(name, x, seed=0):
    return load_agent(name)(spaces.Box(-np.inf, np.inf, x.shape[1:]), spaces.Discrete(10), seed=seed)


def trained(name, x, experiences, y=Y):
    agent, x = build(name, x), np.float32(x)
    for index, rows in enumerate(experiences):
        classes, rng = tuple(np.unique(y[rows]).tolist()), np.random.default_rng(0)
        agent.learn(ClassExperience(index, classes, x[rows], y[rows], rng, Counter()))
    return agent


def accuracy(name, x, experiences=BY_CLASS, y=Y):
    return np.mean(trained(name, x, experiences, y).act(np.float32(x[TEST]), None)[0] == y[TEST])


ONE_COLUMN = np.arange(64) == 27
CHANGES = {
    "smaller": X / 1000,
    "larger": X * 1000,
    "shifted": X + 1000,
    "a constant column": np.c_[X, np.full(len(X), 1000)],
    "constant columns first": np.c_[np.tile([-1e6, 60], (len(X), 1)), X],
    "a column in other units": X * np.where(ONE_COLUMN, 1000, 1),
    "a column in smaller units": X / np.where(ONE_COLUMN, 1000, 1),
    "a shifted column": X + 1000 * ONE_COLUMN,
}


@every_agent
def test_accuracy_does_not_depend_on_the_units(name):
    plain = accuracy(name, X)
    assert plain > 0.55
    changed = {change: accuracy(name, x) for change, x in CHANGES.items()}
    assert changed == pytest.approx(dict.fromkeys(CHANGES, plain), abs=0.03)


@every_agent
@pytest.mark.parametrize("change", ["constant columns first", "a column in other units"])
def test_corrections_are_saved(name, change):
    x = np.float32(CHANGES[change])
    agent, other = trained(name, x, BY_CLASS[:2]), build(name, x, seed=1)
    other.load_state_dict(agent.state_dict())
    np.testing.assert_array_equal(other.act(x, None)[0], agent.act(x, None)[0])


@pytest.mark.parametrize("samples", [1, 5, 30, 1024])
def test_real_features_are_left_as_they_are(real_data, samples):
    with np.load(real_data / "cifar100-resnet18.npz") as data:
        x, y = data["test_x"], data["test_y"]
    for first in range(0, 100, 4):
        assert not len(outlier_corrections(x[(first <= y) & (y < first + 4)][:samples]))


@every_agent
def test_defaults_train_on_five_samples_a_class(name):
    few = np.concatenate([np.flatnonzero(label == Y)[:5] for label in range(10)])
    assert accuracy(name, X, [np.sort(rows) for rows in np.split(few, 5)]) > 0.5


@every_agent
def test_defaults_train_on_sixteen_features(name):
    x, y = make_blobs(900, 16, centers=6, cluster_std=4, random_state=0)
    assert accuracy(name, x, [TRAIN], y) > 0.9


@every_agent
@pytest.mark.parametrize("size", [1, 40])
@pytest.mark.parametrize("x", [X, CHANGES["a constant column"]], ids=["plain", "a constant column"])
def test_classes_may_come_back_in_experiences_of_any_size(name, size, x):
    assert accuracy(name, x, np.split(TRAIN, len(TRAIN) // size)) > 0.7


@pytest.mark.parametrize("name", ["mb-replay", "mb-hebbian"])
def test_one_more_sample_of_a_known_class_sets_off_no_replay(name):
    before, after = (trained(name, X, rows).readout.table for rows in ([TRAIN], [TRAIN, TRAIN[:1]]))
    assert 0 < (before != after).any(axis=1).sum() <= 204


@every_agent
def test_answering_changes_nothing_and_samples_stand_alone(name):
    x = np.float32(CHANGES["a column in other units"])
    agent, given = trained(name, x, BY_CLASS), x[:50].copy()
    before, together = agent.state_dict(), agent.act(given, None)[0]
    np.testing.assert_array_equal([agent.act(sample[None], None)[0][0] for sample in given], together)
    np.testing.assert_equal(agent.state_dict(), before)
    np.testing.assert_array_equal(given, x[:50])
