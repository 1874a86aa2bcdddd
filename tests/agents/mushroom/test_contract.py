"""What holds for every agent of the family."""

import subprocess
import sys
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest
from gymnasium import spaces
from safetensors.numpy import load, save

from kenyon.agents.registry import load_agent
from kenyon.envs import UserError

AGENTS = [
    ("mb", {"cells": 500, "epochs": 2}),
    ("mb-replay", {"cells": 500, "replay_steps": 5, "noise": 0.001}),
    ("mb-replay", {"cells": 500, "replay_steps": 5, "feedback_correlation": 0.5}),
    ("mb-replay", {"cells": 500, "replay_steps": 5, "sparsity": 1}),
    ("mb-hebbian", {"cells": 500}),
    ("flymodel", {"cells": 500}),
    ("mb-plus", {}),
    ("mb-plus", {"rank": 0}),
]
every_agent = pytest.mark.parametrize(("name", "settings"), AGENTS, ids=str)


@pytest.fixture
def toy(lessons):
    return lessons(np.random.default_rng(0).exponential(size=(120, 2, 3, 4)), np.arange(120) % 6)


@every_agent
def test_saved_weights_resume_exactly(toy, name, settings):
    unbroken, resumed = (load_agent(name)(*toy.spaces, seed=0, **settings) for _ in range(2))
    unbroken.learn(next(iter(toy)))
    resumed.load_state_dict(load(save(unbroken.state_dict())))
    for agent in (unbroken, resumed):
        for experience in list(toy)[1:]:
            agent.learn(experience)
    np.testing.assert_equal(resumed.state_dict(), unbroken.state_dict())


@every_agent
def test_saved_weights_answer_alike_under_another_seed(toy, name, settings):
    agent, other = (
        toy.trained(load_agent(name), **settings),
        load_agent(name)(*toy.spaces, seed=1, **settings),
    )
    other.load_state_dict(agent.state_dict())
    np.testing.assert_array_equal(other.act(toy.x, None)[0], agent.act(toy.x, None)[0])


@every_agent
@pytest.mark.parametrize("x", [np.zeros((6, 5)), np.ones((6, 1)), np.eye(6) * -1e6], ids=["0", "1", "spikes"])
@pytest.mark.filterwarnings("error")
def test_degenerate_data_gives_finite_weights_and_valid_answers(lessons, name, settings, x):
    toy = lessons(x, np.arange(6), experiences=6)
    agent = load_agent(name)(*toy.spaces, seed=0, **settings)
    assert agent.act(toy.x[:0], None)[0].shape == (0,)
    assert set(agent.act(toy.x, None)[0]) == {0}
    toy.teach(agent)
    assert all(np.isfinite(array).all() for array in agent.state_dict().values())
    assert set(agent.act(toy.x, None)[0]) <= set(range(6))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"wiring": np.full((500, 2), 24, np.uint16)}, "more than 24 features"),
        ({"corrections": np.array([[24.0, 1, 0]])}, "samples of 24 features"),
        ({"fade": np.array([np.nan])}, "NaN"),
        ({"seen": np.zeros(7, bool)}, "same settings"),
    ],
)
def test_damaged_weights_are_refused_and_change_nothing(toy, damage, message):
    agent = load_agent("mb")(*toy.spaces, seed=1, cells=500)
    before = agent.state_dict()
    with pytest.raises(UserError, match=message):
        agent.load_state_dict(toy.trained(load_agent("mb"), cells=500).state_dict() | damage)
    np.testing.assert_equal(agent.state_dict(), before)


@pytest.mark.parametrize(
    ("name", "features", "classes", "settings", "message"),
    [
        ("mb", 8, 2, {"cells": 0}, "cells must be a whole number"),
        ("mb", 8, 2, {"cells": 10**12}, "cells must be a whole number"),
        ("mb", 8, 2, {"sparsity": 1.5}, "sparsity"),
        ("mb", 8, 2, {"cells": 10**5, "sparsity": 0.9}, "active cells"),
        ("mb", 8, 2, {"momentum": 1}, "momentum"),
        ("mb", 8, 2, {"learning_rate": float("nan")}, "learning_rate"),
        ("mb", 8, 2, {"epochs": 0}, "epochs"),
        ("mb", 8, 10**6, {}, "limit is 2 GiB. Lower cells"),
        ("mb", 150_528, 2, {"density": 0.001}, "may have 65,536 features"),
        ("mb", 20_000, 2, {}, "Lower density"),
        ("mb", 10_000, 2, {"cells": 10**6}, "limit is 2 GiB"),
        ("mb-replay", 8, 2, {"replay_steps": -1}, "replay_steps"),
        ("mb-replay", 8, 2, {"feedback_correlation": 2}, "feedback_correlation"),
        ("mb-replay", 8, 2, {"sparsity": 1, "noise": 0.1}, "need a sparse code"),
        ("mb-hebbian", 8, 2, {"depression": 2}, "depression"),
        ("mb-plus", 8, 2, {"rank": -1}, "rank"),
        ("mb-plus", 11_585, 2, {}, "limit is 2 GiB"),
        ("mb", 8000, 2, {"sparsity": 1}, "limit is 2 GiB"),
        ("mb-replay", 8, 6000, {}, "limit is 2 GiB"),
        ("mb-replay", 8, 2, {"noise": 0.1, "replay_batch_size": 4096, "cells": 10**5}, "limit is 2 GiB"),
        ("flymodel", 8, 13_000, {}, "limit is 2 GiB"),
        ("mb-plus", 2048, 10**5, {}, "Lower rank"),
    ],
)
def test_bad_settings_and_sizes_are_refused(name, features, classes, settings, message):
    cls, box = load_agent(name), spaces.Box(0, 1, (features,))
    with traced() as peak, pytest.raises(UserError, match=message):
        cls(box, spaces.Discrete(classes), seed=0, **settings)
    assert peak[0] < 1e6  # the refusal came before the work


@contextmanager
def traced():
    peak = []
    tracemalloc.start()
    try:
        yield peak
    finally:
        peak.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()


@every_agent
def test_the_peak_that_the_limit_is_checked_against_holds(lessons, name, settings):
    features, classes, size = (500, 4, {}) if name == "mb-plus" else (100, 130, {"cells": 5000})
    toy = lessons(np.random.default_rng(0).exponential(size=(classes, features)), np.arange(classes))
    toy.trained(load_agent(name), **settings)  # compiles the kernels
    with traced() as peak:
        agent = toy.trained(load_agent(name), **settings | size)
        save(agent.state_dict())
    assert agent.peak_bytes() / 6 < peak[0] < agent.peak_bytes() + 1e6


def test_none_of_them_imports_torch():
    script = (
        "import sys; from kenyon.agents.registry import load_agent\n"
        "for name in 'mb-replay', 'mb-hebbian', 'mb-connectome', 'mb-plus', 'flymodel': load_agent(name)\n"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
