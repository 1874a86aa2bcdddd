"""The head of RanPAC, without its first-session tuning of the backbone."""

from collections.abc import Mapping

import numpy as np

from kenyon.baselines.analytic import regression
from kenyon.baselines.analytic.closed_form import Features
from kenyon.baselines.analytic.expansion import RidgeSearch


class RanPAC(RidgeSearch):
    """A fixed random ReLU expansion, then ridge regression, with the ridge chosen on held-out samples."""

    version = 2
    display_name = "RanPAC"
    reference = "McDonnell et al. (2023), RanPAC: random projections and pre-trained models"
    candidates = 10.0 ** np.arange(1, 9)  # below 10, rounding in a float32 Gram matrix outweighs the ridge

    features: Features = "unit"

    def best_ridge(self, hidden: np.ndarray, y: np.ndarray) -> float:
        return regression.ridge_by_holding_out(hidden, y, self.ridges, self.algebra)

    def before_loading(self, saved: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        saved = super().before_loading(saved)
        if "chosen_ridge" not in saved:  # version 1 always had a Gram matrix and a fixed ridge
            return {"x": self.x, "y": self.y, "chosen_ridge": self.chosen_ridge, **saved}
        return saved
