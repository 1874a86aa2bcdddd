"""Streaming linear discriminant analysis."""

import numpy as np
import scipy.linalg

from kenyon.baselines.analytic.ncm import NCM
from kenyon.envs import UserError
from kenyon.envs.settings import setting


class SLDA(NCM):
    """The nearest class mean, under a covariance that all classes share."""

    display_name = "Streaming LDA"
    reference = "Hayes and Kanan (2020), Lifelong machine learning with deep streaming LDA"
    saved = ("means", "counts", "scatter", "directions")
    by_class = (*NCM.by_class, "directions")

    shrinkage: float = setting(
        0.03, "Blends the covariance with its mean variance × the identity", gt=0, le=1
    )

    def __post_init__(self) -> None:
        self.refuse_too_many_features()
        super().__post_init__()
        self.scatter = np.zeros((self.inputs, self.inputs), np.float32)
        self.directions = np.zeros_like(self.means)

    def update(self, x: np.ndarray, y: np.ndarray) -> None:
        deviations, _ = self.update_means(x, y)
        # In place, and only the lower triangle, which is all that `solve` reads.
        scipy.linalg.blas.ssyrk(1, deviations.T, beta=1, c=self.scatter.T, overwrite_c=True)

    def solve(self) -> None:
        # The covariance's scale does not change which mean is nearest, so the scatter stands for it.
        variance = self.scatter.diagonal().mean() or 1  # 0 when each class has one sample
        shrunk = self.scatter * np.float32((1 - self.shrinkage) / variance)
        shrunk[np.diag_indices(self.inputs)] += self.shrinkage
        try:
            factor = scipy.linalg.cho_factor(shrunk.T, overwrite_a=True, check_finite=False)
        except np.linalg.LinAlgError:
            raise UserError(f"The covariance is singular at shrinkage={self.shrinkage}. Raise it.") from None
        self.directions[:] = scipy.linalg.cho_solve(
            factor, (self.means - self.centre).T, check_finite=False
        ).T

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self.nearness(x, self.directions)
