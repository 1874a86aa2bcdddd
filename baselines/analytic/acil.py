"""The head of ACIL, analytic class-incremental learning."""

import numpy as np

from kenyon.baselines.analytic.expansion import MAX_RIDGE, Expansion
from kenyon.envs.settings import setting


class ACIL(Expansion):
    """Random ReLU units and one fixed ridge. The paper's recursive least squares gives the same readout."""

    display_name = "ACIL"
    reference = "Zhuang et al. (2022), ACIL: analytic class-incremental learning"

    units: int = 8192
    ridge: float = setting(0.1, "The ridge, which the paper calls γ", gt=0, le=MAX_RIDGE)

    def new_projection(self, rng: np.random.Generator) -> np.ndarray:
        """As torch starts a linear layer: uniform within ±1/√inputs."""
        return (2 * rng.random((self.inputs, self.units), np.float32) - 1) / self.inputs**0.5
