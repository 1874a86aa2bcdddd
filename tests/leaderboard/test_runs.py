"""The figures that follow from one seed's record."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kenyon.leaderboard.errors import EntryError
from kenyon.leaderboard.runs import MatrixSummary
from kenyon.leaderboard.schema import ClassRun, Entry, Run, pack_bits
from kenyon.leaderboard.store import MAX_ENTRY_BYTES, check_fits, read_entry, save_entry


def run_of(matrix, sizes, **fields):
    return ClassRun.of(matrix, test_sizes=sizes, **{"seed": 0, "memory": {}, "class_order": []} | fields)


def plain_metrics(matrix, sizes):
    stages = [np.average(row, weights=sizes[: len(row)]) for row in matrix if any(sizes[: len(row)])]
    earlier = [j for j in range(len(sizes) - 1) if sizes[j]]
    return {
        "final_accuracy": stages[-1],
        "average_accuracy": np.mean(stages),
        "forgetting": np.mean([max(row[j] for row in matrix[j:-1]) - matrix[-1][j] for j in earlier] or [0]),
        "backward_transfer": np.mean([matrix[-1][j] - matrix[j][j] for j in earlier] or [0]),
    }


def test_a_worked_example_tells_forgetting_from_backward_transfer():
    found = run_of([[0.6], [0.8, 0.9], [0.5, 0.7, 0.9]], [10, 10, 10]).matrix_metrics()
    expected = {
        "final_accuracy": 0.7,
        "average_accuracy": 2.15 / 3,
        "forgetting": 0.25,
        "backward_transfer": -0.15,
    }
    assert found == pytest.approx(expected)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.integers(0, 3), min_size=1, max_size=6).filter(any), st.sampled_from([1, 101]))
def test_both_forms_give_the_metrics_of_a_plain_loop(sizes, repeats):
    sizes, rng = (sizes * repeats)[:120], np.random.default_rng(sizes)
    matrix = [np.where(sizes[: i + 1], rng.random(i + 1), np.nan) for i in range(len(sizes))]
    run = run_of(matrix, sizes)
    assert (run.accuracy_matrix is None) == (len(sizes) > 100)
    assert run.matrix_metrics() == pytest.approx(plain_metrics(list(map(np.nan_to_num, matrix)), sizes))


def test_a_missing_cell_or_a_summary_of_no_matrix_is_refused():
    with pytest.raises(ValueError, match="rows of 1, 2, 3"):
        run_of([[0.5], [0.5]], [1, 1])
    summary = dict(MatrixSummary.of([[0.8], [0.2, 0.6]], [1, 1]))
    for change in ({"stage_accuracies": [0.8, 1.0]}, {"column_maxima": [0.2]}, {"diagonal": [0.8]}):
        with pytest.raises(ValueError, match="not that of any matrix"):
            ClassRun(seed=0, memory={}, class_order=[], test_sizes=[1, 1], matrix_summary=summary | change)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.booleans(), min_size=1))
def test_bits_come_back(bits):
    assert (
        Run(seed=0, memory={}, tested=len(bits), correct=pack_bits(bits)).correct_samples().tolist() == bits
    )


def test_bits_are_base64_with_the_first_sample_highest():
    assert pack_bits([1, 0, 0, 0, 0, 0, 0, 1, 1]) == "gYA="


@pytest.mark.parametrize(
    ("seeds", "experiences", "classes", "tested"), [(5, 1000, 1000, 50_000), (1000, 25, 100, 10_000)]
)
def test_the_largest_usual_entries_fit(tmp_path, class_entry, seeds, experiences, classes, tested):
    check_fits(seeds, experiences, classes, tested)
    template, rng = class_entry(), np.random.default_rng(0)
    right = rng.random((experiences, tested // experiences)) < 0.5
    matrix = [*(rng.random(count) for count in range(1, experiences)), right.mean(1)]
    fields = {"tested": tested, "correct": pack_bits(right.ravel()), "provenance": template.provenance}
    run = run_of(matrix, [right.shape[1]] * experiences, class_order=["a long name " * 3] * classes, **fields)
    runs = [run.model_copy(update={"seed": seed}) for seed in range(seeds)]
    values = {name: [value] * seeds for name, value in run.figures().items()}
    about = {name: getattr(template, name) for name in ("env", "agent", "protocol", "provenance")}
    path = save_entry(Entry.of(runs=runs, values=values, **about), tmp_path)
    assert read_entry(path).score.mean == pytest.approx(right.mean())
    # What check_fits lets through must fit, so its sizes may only err on the large side.
    with pytest.raises(EntryError, match=r"Ask for at most \d+ seeds"):
        check_fits(seeds * MAX_ENTRY_BYTES // path.stat().st_size, experiences, classes, tested)
