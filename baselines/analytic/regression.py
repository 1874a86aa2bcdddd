"""Ridge regression onto one-hot labels, from samples that arrive in batches."""

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from kenyon.baselines.analytic.closed_form import one_hot

# The Gram matrix is kept in LAPACK's rectangular full packed form: one triangle, at the full form's speed.


def packed_size(side: int) -> int:
    return side * (side + 1) // 2


def add_to_gram(gram: np.ndarray, hidden: np.ndarray, weight: float = 1) -> None:
    """gram += weight × hiddenᵀ hidden, in place, for float32 `hidden` (n, side)."""
    lapack.ssfrk(hidden.shape[1], len(hidden), weight, hidden.T, 1, gram, overwrite_c=True)


def diagonal_places(side: int) -> np.ndarray:
    """Where the packed form keeps the diagonal's entries, in no particular order."""
    # It is a rectangle in which the diagonal's two halves run side by side.
    rows = (side + 1) // 2
    run = np.arange(rows) * (packed_size(side) // rows + 1) + side // 2
    return np.concatenate([run, run[: side // 2] + 1])


def add_to_diagonal(gram: np.ndarray, side: int, amount: float) -> None:
    gram[diagonal_places(side)] += amount


def primal_solution(gram: np.ndarray, class_sums: np.ndarray, ridge: float) -> np.ndarray:
    """The weights (classes, side), from the packed Gram matrix and each class's sum of samples."""
    side, shifted = class_sums.shape[1], gram.copy()
    add_to_diagonal(shifted, side, ridge)
    factor, failed = lapack.spftrf(side, shifted, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("not positive definite")
    return lapack.spftrs(side, factor, class_sums.T)[0].T


def dual_solution(hidden: np.ndarray, y: np.ndarray, classes: int, ridge: float) -> np.ndarray:
    """The same weights from the samples (n, side) themselves, which is quicker while n is below the side."""
    kernel = hidden @ hidden.T
    kernel[np.diag_indices(len(y))] += ridge
    present, members = one_hot(y)
    weights = np.zeros((classes, hidden.shape[1]), np.float32)
    factor = scipy.linalg.cho_factor(kernel.T, overwrite_a=True)
    weights[present] = scipy.linalg.cho_solve(factor, members.T).T @ hidden
    return weights


def ridge_by_holding_out(hidden: np.ndarray, y: np.ndarray, ridges: np.ndarray) -> float:
    """The one with the least squared error on the last fifth of the samples, when fitted to the rest."""
    fitted = len(y) * 4 // 5
    targets, kernel = one_hot(y)[1].T, hidden @ hidden[:fitted].T
    # One eigendecomposition serves every ridge.
    values, vectors = np.linalg.eigh(kernel[:fitted].astype(np.float64))
    held_out, rotated = kernel[fitted:] @ vectors, vectors.T @ targets[:fitted]
    errors = [np.square(held_out / (values + ridge) @ rotated - targets[fitted:]).mean() for ridge in ridges]
    return float(ridges[np.argmin(errors)])


def ridge_by_cross_validation(hidden: np.ndarray, y: np.ndarray, ridges: np.ndarray) -> float:
    """The one with the least error by generalised cross-validation (Golub, Heath and Wahba, 1979)."""
    # The kernel's eigenvalues are the squared singular values, at a small share of an SVD's cost.
    values, vectors = np.linalg.eigh((hidden @ hidden.T).astype(np.float64))
    energies = np.square(one_hot(y)[1] @ vectors).sum(0)
    unfitted = ridges[:, None] / (values + ridges[:, None])  # the share of each direction that a ridge leaves
    return float(ridges[np.argmin(unfitted**2 @ energies / unfitted.sum(1) ** 2)])
