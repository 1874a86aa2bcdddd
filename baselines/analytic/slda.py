"""Streaming linear discriminant analysis (Hayes and Kanan, 2020)."""

from typing import Annotated, ClassVar

import numpy as np
import scipy.linalg
from pydantic import Field

from kenyon.baselines.analytic.closed_form import MAX_MATRIX_SIDE
from kenyon.baselines.analytic.ncm import NCM
from kenyon.envs import UserError


class SLDA(NCM):
    """The nearest class mean, under a covariance that all classes share.

    `shrinkage` blends that covariance with a multiple of the identity that has the same trace.
    """

    saved: ClassVar = ("means", "counts", "scatter", "directions")

    shrinkage: Annotated[float, Field(gt=0, le=1)] = 0.03

    def __post_init__(self) -> None:
        if self.inputs > MAX_MATRIX_SIDE:
            raise UserError(f"slda takes at most {MAX_MATRIX_SIDE:,} features, not {self.inputs:,}.")
        super().__post_init__()
        self.scatter = np.zeros((self.inputs, self.inputs), np.float32)
        self.directions = np.zeros_like(self.means)

    def update(self, x: np.ndarray, y: np.ndarray) -> None:
        present = np.unique(y)
        old_means, old_counts = self.means[present], self.counts[present]
        super().update(x, y)
        # Exact in any order: the new samples' scatter about the new means, plus the old samples' shift.
        shifts = np.sqrt(old_counts, dtype=np.float32)[:, None] * (old_means - self.means[present])
        deviations = np.concatenate([x - self.means[y], shifts])
        self.scatter += deviations.T @ deviations

    def solve(self) -> None:
        # The covariance's scale does not change which mean is nearest, so the scatter stands for it.
        shrunk = (1 - self.shrinkage) * self.scatter.astype(np.float64)
        variance = self.scatter.diagonal().mean() or 1  # 0 when each class has one sample
        shrunk[np.diag_indices(self.inputs)] += self.shrinkage * variance
        try:
            factor = scipy.linalg.cho_factor(shrunk / variance)
        except np.linalg.LinAlgError:
            raise UserError(f"The covariance is singular at shrinkage={self.shrinkage}. Raise it.") from None
        self.directions[:] = scipy.linalg.cho_solve(factor, (self.means - self.centre).T).T

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self.nearness(x, self.directions)
