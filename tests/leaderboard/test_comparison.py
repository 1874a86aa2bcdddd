import numpy as np
import pytest
from scipy import stats

from kenyon.leaderboard import comparison
from kenyon.leaderboard.comparison import differences, find_entries
from kenyon.leaderboard.errors import EntryError
from kenyon.leaderboard.reports.curves import mean_matrix, plots
from kenyon.leaderboard.store import save_entry

BASE = [0.3, 0.4, 0.5, 0.6, 0.7]
AHEAD = [0.32, 0.43, 0.52, 0.61, 0.72]


def test_a_small_steady_gain_is_found_and_each_metric_knows_its_direction(class_entry):
    found = differences(
        [class_entry("base", BASE, size=10**12), class_entry("new", AHEAD, size=10**12, memory=2000)]
    )
    assert found[0].paired.ci95 == pytest.approx(tuple(stats.ttest_rel(AHEAD, BASE).confidence_interval()))
    assert found[0].cells == ["new", "Final accuracy", "0.520", "0.500", "+0.020 ± 0.009", "5", "better"]
    verdicts = {difference.metric.name: difference.verdict for difference in found}
    assert (verdicts["forgetting"], verdicts["memory_bytes"], verdicts["passes"]) == (
        "better",
        "worse",
        "equal",
    )


def test_only_shared_seeds_count_and_one_seed_gives_no_verdict(class_entry):
    first = differences([class_entry("base", BASE), class_entry("new", [0.9])])[0]
    assert first.cells[2:] == ["0.900", "0.300", "+0.600 ± 0.011", "1", "one seed: no verdict"]


def test_a_few_photos_give_no_verdict_on_any_accuracy(class_entry):
    ncm, slda, other = (
        class_entry(scores=[right] * 5)
        for right in (np.arange(32) < 23, np.arange(32) < 20, np.arange(32) >= 9)
    )
    assert [d.verdict for d in differences([ncm, slda])[:4]] == ["no clear difference"] * 4
    assert [differences([ncm, entry])[0].verdict for entry in (ncm, other)] == [
        "equal",
        "no clear difference",
    ]


def test_a_lower_loss_is_better(recall_entry):
    assert differences([recall_entry("a", [0.5] * 5), recall_entry("b")])[0].cells[4:] == [
        "−0.250",
        "5",
        "better",
    ]


def test_a_capped_run_qualifies_the_verdict(scene_entry):
    capped = scene_entry("window", [8] * 5, ended_by="max_interval")
    assert differences([scene_entry(), capped])[0].verdict == "better, but capped by max_interval"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"env": "kenyon/SplitCIFAR10-v0"}, "one ran on kenyon/SplitCIFAR10-v0"),
        ({"data": "other"}, "one ran with the data fingerprint other"),
        ({"env_params": {"experiences": 1}}, "one ran with experiences=1"),
        ({"protocol_version": 2}, "version 2 of the protocol"),
        ({"seeds": range(10, 15)}, "share no seed"),
    ],
)
def test_unlike_entries_are_refused(class_entry, changes, cause):
    with pytest.raises(EntryError, match=cause):
        differences([class_entry("a"), class_entry("b", **changes)])


def test_an_agents_name_finds_its_best_published_entry_on_the_same_task(tmp_path, monkeypatch, class_entry):
    monkeypatch.setattr(comparison, "PUBLISHED", tmp_path / "published")
    best = class_entry("replay", AHEAD, params={"buffer": 2000})
    for entry in (best, class_entry("replay", BASE), class_entry("replay", [0.9] * 5, data="other")):
        save_entry(entry, comparison.PUBLISHED)
    mine = str(save_entry(class_entry("mine"), tmp_path))
    assert find_entries(["replay", mine]) == [best, class_entry("mine")]
    with pytest.raises(EntryError, match=r"replai: no such .* These are: replay"):
        find_entries(["replai", mine])


def test_curves_weigh_experiences_by_their_test_samples(class_entry):
    entry = class_entry(scores=[0.5])
    run = entry.runs[0].model_copy(update={"accuracy_matrix": [[0.8], [0.2, 0.6]], "test_sizes": [10, 30]})
    (learning,), (retention,) = plots(entry.model_copy(update={"runs": [run]})).values()
    assert learning.y == pytest.approx([0.8, 0.5])
    assert retention.y == [0.2, 0.6]
    untested = run.model_copy(update={"test_sizes": [0, 30]})
    for (curve,) in plots(entry.model_copy(update={"runs": [untested]})).values():
        assert (curve.x, curve.y) == ([2], [pytest.approx(0.6)])
    np.testing.assert_equal(mean_matrix(class_entry(scores=[0.25, 0.75])), [[1.0, np.nan], [0.5, 0.5]])
