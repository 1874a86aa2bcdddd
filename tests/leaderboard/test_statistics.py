import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from kenyon.leaderboard.statistics import excludes_zero, paired_difference, summarise
from kenyon.leaderboard.student import critical_value


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 5, 10, 29, 100, 999])
def test_critical_value_is_scipys(freedom):
    assert critical_value(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-9)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.integers(-1000, 1000), min_size=2, max_size=30).filter(lambda v: len(set(v)) > 1))
def test_interval_is_scipys(values):
    expected = stats.ttest_1samp(values, 0).confidence_interval(0.95)
    assert summarise(values).ci95 == pytest.approx(tuple(expected), rel=1e-7, abs=1e-7)


def test_one_seed_has_no_interval_and_equal_seeds_an_empty_one():
    assert summarise([0.3]).ci95 is None
    assert summarise([0.1] * 3).ci95 == (0.1, 0.1)


def test_differences_are_paired_by_seed_not_by_position(class_entry):
    ours, theirs = [0.2, 0.42, 0.63, 0.81], [0.4, 0.6, 0.8, 0.1]
    difference = paired_difference(
        class_entry("a", ours), class_entry("b", theirs, first_seed=1), "final_accuracy"
    )
    assert difference.ci95 == pytest.approx(
        tuple(stats.ttest_rel(ours[1:], theirs[:3]).confidence_interval())
    )
    assert not excludes_zero(difference)
    assert paired_difference(class_entry(), class_entry(first_seed=5), "final_accuracy") is None
