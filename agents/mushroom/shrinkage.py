"""The inverse of a covariance, shrunk by as much as the number of samples calls for."""

import numpy as np
from scipy import linalg

_LEAST_VARIANCE = 0.03  # of a feature, as a share of the median; a nearly constant one must not decide
_LEAST_SHRINKAGE = 1e-4  # keeps the inverse within float32's reach when features repeat each other
_ENOUGH = 10  # samples for each feature, past which the measured correlations are trusted more and more


def shrunk_precision(scatter: np.ndarray, freedom: int, ridge: float) -> np.ndarray:
    """Works on correlations, so that the features' units do not matter."""
    covariance = scatter.astype(np.float64) / freedom
    variances, scarcity = covariance.diagonal(), len(covariance) / freedom
    typical = np.median(variances[variances > 0]) if variances.any() else 1.0
    spreads = np.sqrt(np.maximum(variances, _LEAST_VARIANCE * typical))
    units = np.outer(spreads, spreads)
    correlation = covariance / units

    # Drop the share of the correlations that sampling noise would explain.
    np.fill_diagonal(correlation, 0)
    noise = correlation.size / freedom
    share = noise / max(noise, np.vdot(correlation, correlation))
    correlation *= 1 - max(share * min(1, _ENOUGH * scarcity) ** 2, _LEAST_SHRINKAGE)
    np.fill_diagonal(correlation, 1)

    # A ridge in units of the eigenvalues' harmonic mean lifts the smallest without drowning them.
    harmonic_mean = 1 / linalg.inv(correlation).diagonal().mean()
    np.fill_diagonal(correlation, 1 + (ridge + 2 * min(1, scarcity)) * harmonic_mean)
    return linalg.inv(correlation, overwrite_a=True) / units
