"""What every class baseline owes at its defaults: any units, small data, returning classes, old weights."""

import dataclasses
import functools
import json
import random
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from safetensors import safe_open

from kenyon.agents.registry import load_agent
from kenyon.data.datasets import load_dataset
from kenyon.envs.classes.stream import ClassStream
from kenyon.envs.settings import help_of

pytestmark = pytest.mark.filterwarnings("ignore")

OURS = ["finetune", "ewc", "si", "lwf", "replay", "der", "er-ace", "agem", "gdumb", "ncm", "slda", "ranpac"]
SINCE_VERSION_1 = ["fly-cl", "acil", "randumb", "fecam"]
ALL = [*OURS, *SINCE_VERSION_1, "avalanche-naive", "avalanche-ewc", "avalanche-replay"]
UNITS = {
    "thousands": lambda x: x * 1000,
    "thousandths": lambda x: x / 1000,
    "shifted": lambda x: x - 100,
    "constant column": lambda x: np.c_[x, np.full(len(x), 1000)],
    "one column in thousands": lambda x: x * np.where(np.arange(64) == 21, 1000, 1),
}


@pytest.fixture
def name(request):
    if request.param.startswith("avalanche"):
        pytest.importorskip("avalanche")
    return request.param


@pytest.fixture(scope="module")
def score(taught, accuracy):
    digits = load_dataset("digits")

    @functools.cache
    def score(name, units=None):
        changed = UNITS.get(units, lambda x: x)
        train_x, test_x = (changed(x).astype(np.float32) for x in (digits.train_x, digits.test_x))
        stream = ClassStream(dataclasses.replace(digits, train_x=train_x, test_x=test_x))
        torch.manual_seed(0)
        random.seed(0)
        return accuracy(taught(name, stream), stream)

    return score


@pytest.mark.parametrize("name", ALL, indirect=True)
def test_accuracy_does_not_depend_on_the_units(name, score):
    assert {units: score(name, units) for units in UNITS} == pytest.approx(
        dict.fromkeys(UNITS, score(name)), abs=0.03
    )


def test_defaults_train_on_small_data(score):
    assert min(map(score, ["replay", "der", "er-ace", "gdumb"])) > 0.9
    assert min(map(score, ["ewc", "si", "lwf", "agem"])) > score("finetune") > 0.5


@pytest.mark.parametrize("name", ALL, indirect=True)
def test_classes_may_return_and_an_experience_may_be_one_sample(name, taught, accuracy, returning_digits):
    remembers = ("replay", "der", "er-ace", "gdumb", "ncm", "slda", "ranpac", "avalanche-replay")
    least = 0.85 if name in (*remembers, *SINCE_VERSION_1) else 0.3
    assert accuracy(taught(name, returning_digits), returning_digits) > least


@pytest.mark.parametrize("name", OURS)
def test_weights_of_version_1_load_whole_and_give_its_answers(name):
    with safe_open(Path(__file__).with_name("version-1.safetensors"), "np") as file:
        settings = json.loads(file.metadata()[name])
        arrays = {key: file.get_tensor(key) for key in file.offset_keys()}
    saved = {key.split("/")[1]: array for key, array in arrays.items() if key.startswith(f"{name}/")}
    agent = load_agent(name)(Box(0, 5, (6,)), Discrete(4), seed=0, **settings)
    agent.load_state_dict(saved)
    np.testing.assert_equal({key: agent.state_dict()[key] for key in saved}, saved)
    np.testing.assert_array_equal(agent.act(arrays["x"], None)[0], arrays[f"answers.{name}"])


@pytest.mark.parametrize("name", ALL, indirect=True)
def test_every_setting_has_its_help(name):
    unexplained = {setting for setting, text in help_of(load_agent(name)).items() if not text}
    assert unexplained <= {"observation_space", "action_space", "seed", "device"}
