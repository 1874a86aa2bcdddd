"""Ridge regression onto one-hot labels, from samples that arrive in batches."""

import numpy as np

from kenyon.baselines.analytic.algebra import CPU, Algebra, diagonal_places
from kenyon.baselines.analytic.closed_form import one_hot


def primal_solution(gram: np.ndarray, class_sums: np.ndarray, ridge: float, algebra: Algebra) -> np.ndarray:
    """The weights (classes, side), from the packed Gram matrix and each class's sum of samples."""
    shifted = gram.copy()
    shifted[diagonal_places(class_sums.shape[1])] += ridge
    return algebra.solve_packed(shifted, class_sums.T).T


def dual_solution(
    hidden: np.ndarray, y: np.ndarray, classes: int, ridge: float, algebra: Algebra
) -> np.ndarray:
    """The same weights from the samples (n, side) themselves, which is quicker while n is below the side."""
    kernel = algebra.product(hidden, hidden.T)
    kernel[np.diag_indices(len(y))] += ridge
    present, members = one_hot(y)
    weights = np.zeros((classes, hidden.shape[1]), np.float32)
    weights[present] = algebra.solve(kernel, members.T).T @ hidden
    return weights


def ridge_by_holding_out(
    hidden: np.ndarray, y: np.ndarray, ridges: np.ndarray, algebra: Algebra = CPU
) -> float:
    """The one with the least squared error on the last fifth of the samples, when fitted to the rest."""
    fitted = len(y) * 4 // 5
    targets, kernel = one_hot(y)[1].T, algebra.product(hidden, hidden[:fitted].T)
    # One eigendecomposition serves every ridge.
    values, vectors = algebra.eigh(kernel[:fitted])
    held_out, rotated = kernel[fitted:] @ vectors, vectors.T @ targets[:fitted]
    errors = [np.square(held_out / (values + ridge) @ rotated - targets[fitted:]).mean() for ridge in ridges]
    return float(ridges[np.argmin(errors)])


def ridge_by_cross_validation(
    hidden: np.ndarray, y: np.ndarray, ridges: np.ndarray, algebra: Algebra = CPU
) -> float:
    """The one with the least error by generalised cross-validation (Golub, Heath and Wahba, 1979)."""
    # The kernel's eigenvalues are the squared singular values, at a small share of an SVD's cost.
    values, vectors = algebra.eigh(algebra.product(hidden, hidden.T))
    energies = np.square(one_hot(y)[1] @ vectors).sum(0)
    unfitted = ridges[:, None] / (values + ridges[:, None])  # the share of each direction that a ridge leaves
    return float(ridges[np.argmin(unfitted**2 @ energies / unfitted.sum(1) ** 2)])
