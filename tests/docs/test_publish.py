import pytest

import kenyon
from kenyon.leaderboard.store import read_entries, save_entry

IN_CLASSES, IN_MB_PLUS = "classes: SplitDigits-v0 slda", "mb-plus: SplitDigits-v0 slda"


@pytest.fixture(scope="module")
def slda(tmp_path_factory):
    return kenyon.evaluate("SplitDigits-v0", "slda", out=tmp_path_factory.mktemp("results"))


def named(entry, *names, version=None):
    agent = entry.agent.model_copy(update={"version": version or entry.agent.version})
    return entry.model_copy(update={"suite_runs": list(names), "agent": agent})


def names_by_version(folder):
    return sorted((entry.agent.version, sorted(entry.suite_runs)) for entry in read_entries(folder)[0])


def test_a_new_entry_takes_over_only_the_runs_that_made_it(publish, slda, tmp_path):
    publish.publish([named(slda, IN_CLASSES, IN_MB_PLUS, version=1)], tmp_path)
    publish.publish([named(slda, IN_CLASSES, version=2)], tmp_path)
    assert names_by_version(tmp_path / "classes") == [(1, [IN_MB_PLUS]), (2, [IN_CLASSES])]
    notes = publish.publish([named(slda, IN_MB_PLUS, version=2)], tmp_path)
    assert names_by_version(tmp_path) == [(2, [IN_CLASSES, IN_MB_PLUS])]
    assert "mb-plus still lacks 13 run(s)." in notes


def test_the_newest_entry_of_a_run_is_published_without_its_weights(publish, slda, tmp_path):
    publish.publish([named(slda, IN_CLASSES, version=version) for version in (2, 3, 1)], tmp_path)
    (entry,) = read_entries(tmp_path)[0]
    assert (entry.agent.version, entry.metrics) == (3, slda.metrics)
    assert slda.runs[0].weights
    assert not any(run.weights for run in entry.runs)


def test_what_no_suite_asks_for_goes_unless_it_was_submitted(publish, slda, tmp_path):
    save_entry(named(slda, "classes: SplitDigits-v0 gone", version=1), tmp_path / "classes")
    save_entry(named(slda, "gone: SplitDigits-v0 slda", IN_CLASSES, version=2), tmp_path / "classes")
    save_entry(named(slda, version=3), tmp_path / "submitted")
    publish.publish([], tmp_path)
    assert names_by_version(tmp_path) == [(2, [IN_CLASSES]), (3, [])]


@pytest.mark.parametrize(
    ("asked", "reason"),
    [
        ({"seeds": 2}, "lacks seeds"),
        ({"agent_params": {"shrinkage": 0.77}}, "shrinkage=0.77"),
        ({"env_params": {"experiences": 2}}, "experiences=2"),
    ],
)
def test_an_overridden_run_replaces_nothing(publish, slda, tmp_path, asked, reason):
    publish.publish([named(slda, IN_CLASSES, version=1)], tmp_path)
    overridden = named(kenyon.evaluate("SplitDigits-v0", "slda", **asked), IN_CLASSES, version=2)
    assert reason in publish.publish([overridden], tmp_path)[0]
    assert names_by_version(tmp_path) == [(1, [IN_CLASSES])]
