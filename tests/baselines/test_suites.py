from collections import defaultdict

import pytest

from kenyon.agents.registry import load_agent
from kenyon.analysis.reports.lookup import requests_of


def test_each_baseline_has_as_many_candidates_on_validation_and_one_is_its_default():
    pytest.importorskip("avalanche")
    is_default = defaultdict(list)
    for request in requests_of("classes-tuning").values():
        assert request.env_params == {"split": "validation"}
        tried = {name: value for name, value in request.agent_params.items() if name != "restrict_loss"}
        is_default[request.agent].append(tried.items() <= load_agent(request.agent).defaults().items())
    assert len(is_default) > 10
    for agent, candidates in is_default.items():
        assert (len(candidates), sum(candidates)) == (3 if agent == "ncm" else 6, 1), agent
