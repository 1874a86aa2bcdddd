import pytest

from kenyon.agents.interface import settings_of
from kenyon.agents.registry import load_agent
from kenyon.analysis.suites import named_suites
from kenyon.evaluation.suite import read_suite

DIGITS = "kenyon/SplitDigits-v0"


def test_tuning_stays_on_validation_and_its_grids_hold_the_defaults():
    pytest.importorskip("avalanche")
    for run in read_suite(named_suites()["classes-tuning"]).run:
        assert run.env_set == {"split": "validation"}
        assert run.size() <= 9 * len(run.agent)
        for agent in run.agent:
            settings = settings_of(load_agent(agent))
            assert all(settings[name].default in values for name, values in run.grid.items())
