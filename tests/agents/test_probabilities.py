"""`predict_proba`, on every built-in class agent."""

from collections import Counter

import numpy as np
import pytest
import torch
from gymnasium.spaces import Discrete
from scipy.special import softmax

from kenyon.agents.interface import settings_of
from kenyon.agents.registry import BUILT_IN, load_agent
from kenyon.agents.scoring import ScoringAgent
from kenyon.envs.classes.stream import ClassExperience, open_stream
from kenyon.evaluation.memory import Weighing

# mb-connectome needs a connectome, and differs from mb-replay only in its wiring.
NAMES = [
    name
    for name, agent in BUILT_IN.items()
    if agent.task == "classes" and not agent.needs_pixels and name != "mb-connectome"
]
SMALL = {"cells": 2048, "units": 400}


@pytest.fixture(scope="module")
def digits():
    return open_stream("digits", experiences=2)


@pytest.fixture(scope="module")
def held_out(digits):
    return tuple(map(np.concatenate, zip(digits.test_set(0), digits.test_set(1), strict=True)))


def build(name, digits, classes=10):
    if name.startswith("avalanche"):
        pytest.importorskip("avalanche")
    cls = load_agent(name)
    settings = {key: value for key, value in SMALL.items() if key in settings_of(cls)}
    return cls(digits.observation_space, Discrete(classes), seed=0, **settings)


def checked_probabilities(agent, x):
    before = Weighing(agent).snapshot()
    probabilities = agent.predict_proba(x)
    assert Weighing(agent).snapshot() == before
    assert (probabilities.shape, probabilities.dtype) == ((len(x), agent.classes), np.float64)
    assert probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(1), 1)
    np.testing.assert_array_equal(probabilities.argmax(1), agent.act(x, None)[0])
    return probabilities


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", NAMES)
def test_probabilities_agree_with_the_answers_from_the_first_sample_on(name, digits, held_out):
    agent, (x, y) = build(name, digits), held_out
    checked_probabilities(agent, x[:3])
    agent.learn(ClassExperience(0, (0,), x[y == 0][:1], y[y == 0][:1], np.random.default_rng(0), Counter()))
    checked_probabilities(agent, x[:1])
    for experience in digits.experiences(0):
        agent.learn(experience)
        checked_probabilities(agent, x)


@pytest.mark.parametrize("name", [name for name in NAMES if "analytic" in BUILT_IN[name].target])
def test_scores_that_are_not_logits_give_a_confidence_that_means_something(name, digits, held_out):
    agent, (x, y) = build(name, digits), held_out
    for experience in digits.experiences(0):
        agent.learn(experience)
    probabilities = agent.predict_proba(x)
    confidence, right = probabilities.max(1), probabilities.argmax(1) == y
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.15)
    assert confidence[right].mean() > confidence[~right].mean() + 0.15


def test_a_network_gives_the_softmax_of_its_logits(digits, held_out):
    agent, x = build("finetune", digits), held_out[0]
    agent.learn(next(digits.experiences(0)))
    expected = agent.network(torch.tensor(agent.inputs(x))).softmax(1).detach()
    np.testing.assert_allclose(agent.predict_proba(x), expected, atol=1e-5)


def test_the_mushroom_body_gives_classes_yet_to_come_the_share_that_it_trains_with(digits, held_out):
    agent = build("mb", digits, classes=300)  # more than its readout has columns for
    agent.learn(next(digits.experiences(0)))
    x = np.tile(held_out[0], (4, 1))  # more than one chunk
    logits = agent.scores(x)[:, np.arange(300).clip(max=5)]
    np.testing.assert_allclose(checked_probabilities(agent, x), softmax(logits, 1), rtol=1e-4)


@pytest.mark.parametrize(("columns", "expected"), [(2, [0.5, 0.5, 0, 0]), (6, [0.25] * 4)])
def test_a_head_of_another_width_still_gives_a_column_for_each_class(columns, expected, digits):
    class Head(ScoringAgent):
        def class_scores(self, observations):
            return np.zeros((len(observations), columns))

    agent = Head(digits.observation_space, Discrete(4), seed=0)
    assert agent.predict_proba(np.zeros((1, 64))).tolist() == [expected]


def test_a_subclass_that_answers_in_its_own_way_inherits_no_probabilities():
    class Contrary(load_agent("ncm")):
        def act(self, observations, state):
            return self.class_scores(observations).argmin(1), state

    assert Contrary.predict_proba is None
