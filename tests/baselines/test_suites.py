import itertools
from collections import Counter

import pytest

from kenyon.agents.registry import load_agent
from kenyon.analysis.suites import named_suites
from kenyon.evaluation.suite import read_suite


def test_tuning_stays_on_validation_and_tries_each_default_beside_five_others():
    pytest.importorskip("avalanche")
    candidates = Counter()
    for run in read_suite(named_suites()["classes-tuning"]).run:
        assert run.env_set == {"split": "validation"}
        for agent, values in itertools.product(run.agent, itertools.product(*run.grid.values())):
            defaults = load_agent(agent).defaults()
            candidates[agent, values == tuple(defaults[name] for name in run.grid)] += 1
    for agent, _ in list(candidates):
        assert (candidates[agent, True], candidates[agent, False]) == (1, 2 if agent == "ncm" else 5)
