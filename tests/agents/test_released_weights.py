"""Weights that the first release saved. `released/answers.json` has the answers that it gave with them."""

import json
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from safetensors.numpy import load_file

from kenyon.agents.registry import load_agent

FOLDER = Path(__file__).with_name("released")
CASES = json.loads((FOLDER / "answers.json").read_text())


@pytest.mark.parametrize("case", CASES)
def test_they_load_whole_and_give_the_released_answers(case):
    name, settings, classes, expected = CASES[case]
    saved = load_file(FOLDER / f"{case}.safetensors")
    x = load_file(FOLDER / "inputs.safetensors")["frames" if classes == 2 else "samples"].astype(np.float32)
    agent = load_agent(name)(spaces.Box(-9, 9, x.shape[2:]), spaces.Discrete(classes), seed=1, **settings)
    agent.load_state_dict(saved)
    np.testing.assert_equal({key: agent.state_dict()[key] for key in saved}, saved)
    state, found = None, ""
    for batch in x:
        answers, state = agent.act(batch, state)
        found += "".join(map(str, answers))
    assert len(set(found)) > 1
    assert found == expected
