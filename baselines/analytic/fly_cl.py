"""Fly-CL: a sparse projection, winners that take all, and ridge regression."""

import numpy as np

from kenyon.baselines.analytic import regression
from kenyon.baselines.analytic.closed_form import MAX_MATRIX_SIDE
from kenyon.baselines.analytic.expansion import RidgeSearch
from kenyon.envs.settings import setting


class FlyCL(RidgeSearch):
    """Keeps the strongest responses of sparsely wired units, and cross-validates the ridge."""

    display_name = "Fly-CL"
    reference = "Zou et al. (2026), Fly-CL: a fly-inspired framework for continual representation learning"
    candidates = 10.0 ** np.arange(2, 6)  # its authors' 10⁶ to 10⁹ are for a ViT's samples, nearly 100 long

    fan_in: int = setting(300, "Features that a unit weighs, if there are as many", ge=1, le=MAX_MATRIX_SIDE)
    sparsity: float = setting(0.3, "The share of the units that keep their response", gt=0, le=1)

    def new_projection(self, rng: np.random.Generator) -> np.ndarray:
        # The zeros are stored: at this density, a dense product is far quicker than a sparse one.
        weights = super().new_projection(rng)
        weights[self.fan_in :] = 0
        return rng.permuted(weights, axis=0, out=weights)

    def expand(self, x: np.ndarray) -> np.ndarray:
        hidden = self.algebra.product(x, self.projection)
        losers = self.units - max(1, int(self.sparsity * self.units))
        for responses in hidden:  # a row at a time stays in the cache, and needs no second matrix
            responses *= responses >= np.partition(responses, losers)[losers]
        return hidden

    def best_ridge(self, hidden: np.ndarray, y: np.ndarray) -> float:
        return regression.ridge_by_cross_validation(hidden, y, self.ridges, self.algebra)
