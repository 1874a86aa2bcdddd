import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from kenyon.leaderboard.schema import Entry, MetricInfo, ProtocolInfo, Run, pack_bits
from kenyon.leaderboard.statistics import excludes_zero, paired_difference, summarise

Z = stats.norm.ppf(0.975)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.integers(-1000, 1000), min_size=2, max_size=30).filter(lambda v: len(set(v)) > 1))
def test_interval_is_scipys(values):
    expected = stats.ttest_1samp(values, 0).confidence_interval(0.95)
    assert summarise(values).ci95 == pytest.approx(tuple(expected), rel=1e-7, abs=1e-7)


def test_one_seed_has_no_interval_and_equal_seeds_an_empty_one():
    assert summarise([0.3]).ci95 is None
    assert summarise([0.1] * 3).ci95 == (0.1, 0.1)


def test_differences_are_paired_by_seed_not_by_position(recall_entry):
    ours, theirs = recall_entry("a", [0.2, 0.42, 0.63, 0.81]), recall_entry("b", [0.4, 0.6, 0.8, 0.1])
    difference = paired_difference(ours, theirs.model_copy(update={"seeds": [1, 2, 3, 4]}), "loss")
    expected = stats.ttest_rel([0.42, 0.63, 0.81], [0.4, 0.6, 0.8]).confidence_interval()
    assert difference.ci95 == pytest.approx(tuple(expected))
    assert not excludes_zero(difference)
    assert paired_difference(ours, theirs.model_copy(update={"seeds": [5, 6, 7, 8]}), "loss") is None


@pytest.mark.parametrize("seeds", [1, 5])
@pytest.mark.parametrize(("right", "size"), [(0, 32), (23, 32), (32, 32), (7000, 10_000), (10_000, 10_000)])
def test_a_deterministic_agents_interval_is_close_to_wilsons(class_entry, seeds, right, size):
    entry = class_entry(scores=[np.arange(size) < right] * seeds)
    low, high = entry.score.ci95
    expected = stats.binomtest(right, size).proportion_ci(method="wilson")
    assert (low, high) == pytest.approx(tuple(expected), abs=1 / size)
    assert 0 <= low <= right / size <= high <= 1
    assert class_entry(scores=[right / size] * seeds, size=size).score.ci95 == pytest.approx((low, high))


def test_a_difference_is_paired_by_test_sample(class_entry):
    """Bonett and Price's interval, from the 30 samples that only one got right and the 10 of the other."""
    samples = np.arange(1000)
    ours, theirs = (
        class_entry("a", [samples < 720] * 5),
        class_entry("b", [(samples < 700) & (samples >= 10) | (samples >= 990)] * 5),
    )
    won, lost = 31 / 1002, 11 / 1002
    half = Z * ((won + lost - (won - lost) ** 2) / 1002) ** 0.5
    paired = paired_difference(ours, theirs, "final_accuracy")
    assert paired.ci95 == pytest.approx((won - lost - half, won - lost + half))
    assert excludes_zero(paired)
    assert not excludes_zero(
        paired_difference(ours, class_entry("no bits", [0.7] * 5, size=1000), "final_accuracy")
    )


@pytest.mark.parametrize("is_error_rate", [False, True])
def test_a_plug_ins_bits_widen_and_bind_its_ranking_fraction(class_entry, is_error_rate):
    info = MetricInfo(name="share", heading="Share", lower_is_better=is_error_rate)
    protocol = ProtocolInfo(name="recall", version=1, metrics=[info], ranked_by="share")
    about = {name: getattr(class_entry(), name) for name in ("env", "agent", "provenance")}
    runs = [Run(seed=seed, memory={}, tested=32, correct=pack_bits(np.arange(32) < 24)) for seed in range(5)]

    def entry(share):
        return Entry.of(
            protocol=protocol, runs=runs, values={"share": [share] * 5, "memory_bytes": [0] * 5}, **about
        )

    assert entry(0.25 if is_error_rate else 0.75).score.margin > 0.15
    with pytest.raises(ValueError, match="but its run gives"):
        entry(0.75 if is_error_rate else 0.25)
