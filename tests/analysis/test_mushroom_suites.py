"""The mushroom-body suites' reports, on the published entries."""

import csv

import numpy as np
import pytest
from scipy import stats

from kenyon.analysis.suites import named_suites, report_of
from kenyon.analysis.suites.mushroom_paper import bootstrap
from kenyon.analysis.suites.shelf import Shelf
from kenyon.envs import UserError
from kenyon.evaluation.suite import Overrides, read_suite, suite_items
from kenyon.leaderboard.store import PUBLISHED, read_entries

SUITES = {
    "mushroom-paper": "figure-2",
    "connectome-agent": "correlation",
    "mb-plus": "ablations",
    "mushroom-tuning": "candidates",
}


@pytest.fixture(scope="module")
def published():
    return read_entries(PUBLISHED)[0]


def with_settings(entry, **settings):
    return entry.model_copy(
        update={"agent": entry.agent.model_copy(update={"params": entry.agent.params | settings})}
    )


@pytest.mark.parametrize("suite", SUITES)
def test_a_suites_own_runs_are_published_and_are_enough_for_its_report(published, suite, tmp_path):
    path, own = named_suites()[suite], []
    for item in suite_items(read_suite(path), path.parent, Overrides()):
        request, validation = item.request, "split" in item.request.env_params
        shelf = Shelf([entry for entry in published if entry.is_validation == validation], request.env)
        own.append(shelf.find(request.agent, request.env_params, **request.agent_params))
        assert len(own[-1].seeds) == request.seeds
    report_of(suite)(own, tmp_path)
    with (tmp_path / f"{SUITES[suite]}.csv").open(encoding="utf-8") as table:
        figures = {cell[:5] for row in csv.reader(table) for cell in row}
    assert len(figures & {f"{entry.score.mean:.3f}" for entry in own}) >= 6


def test_a_variant_never_stands_in_for_a_missing_entry(published):
    plain = Shelf(published).find("mb")
    variants = [with_settings(plain, epochs=2), with_settings(plain, epochs=3)]
    assert Shelf([*variants, plain]).find("mb") is plain
    assert Shelf([*variants, plain]).find("mb", epochs=3) is variants[1]
    with pytest.raises(UserError, match="needs an entry of mb"):
        Shelf(variants).find("mb")


def test_a_setting_changed_for_a_whole_suite_is_accepted(published):
    small = with_settings(Shelf(published).find("mb"), cells=100)
    assert Shelf([with_settings(small, epochs=2), small]).find("mb") is small


def test_the_bootstrap_agrees_with_scipy():
    values = [0.41, 0.45, 0.44, 0.47, 0.40]
    expected = stats.bootstrap([values], np.mean, method="percentile").confidence_interval
    np.testing.assert_allclose(bootstrap(values), expected, atol=0.003)
