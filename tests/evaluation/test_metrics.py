import numpy as np
import pytest

from kenyon.leaderboard.schema import ClassRun


def matrix_metrics(matrix, test_sizes):
    return ClassRun.of(matrix, test_sizes, seed=0, memory={}, class_order=[]).matrix_metrics()


def test_two_experiences_by_hand():
    assert matrix_metrics([[0.9], [0.4, 0.8]], [10, 10]) == pytest.approx(
        {"final_accuracy": 0.6, "average_accuracy": 0.75, "forgetting": 0.5, "backward_transfer": -0.5}
    )


def test_forgetting_is_from_the_best_score_and_transfer_from_the_first():
    assert matrix_metrics([[0.6], [0.8, 0.9], [0.5, 0.7, 0.9]], [5, 5, 5]) == pytest.approx(
        {"final_accuracy": 0.7, "average_accuracy": 2.15 / 3, "forgetting": 0.25, "backward_transfer": -0.15}
    )


def test_every_test_sample_counts_alike():
    assert matrix_metrics([[1.0], [0.0, 1.0]], [30, 10])["final_accuracy"] == 0.25


def test_an_experience_with_no_test_sample_is_left_out():
    with_gap = matrix_metrics([[0.0], [0.0, 0.9], [0.0, 0.4, 0.8]], [0, 10, 10])
    assert with_gap == matrix_metrics([[0.9], [0.4, 0.8]], [10, 10])


def test_one_experience_forgets_nothing():
    assert list(matrix_metrics([[0.7]], [9]).values()) == pytest.approx([0.7, 0.7, 0, 0])


@pytest.mark.parametrize("matrix", [[[0.9], [0.4]], [[0.9]]])
def test_a_missing_cell_is_an_error(matrix):
    with pytest.raises(ValueError, match="needs rows of 1, 2, 3"):
        matrix_metrics(matrix, [10, 10])


@pytest.mark.parametrize("seed", range(10))
def test_random_matrices_against_the_formulas_on_a_square(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(2, 9)
    square = np.tril(rng.random((count, count)))
    metrics = matrix_metrics([row[: i + 1].tolist() for i, row in enumerate(square)], [7] * count)
    assert metrics["forgetting"] == pytest.approx((square[:-1].max(0) - square[-1])[:-1].mean())
    assert metrics["backward_transfer"] == pytest.approx((square[-1] - square.diagonal())[:-1].mean())
    assert metrics["average_accuracy"] == pytest.approx((square.sum(1) / np.arange(1, count + 1)).mean())
    assert metrics["forgetting"] >= -metrics["backward_transfer"] - 1e-12
