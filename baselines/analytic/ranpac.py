"""The head of RanPAC (McDonnell et al., 2023), without its first-session tuning of the backbone."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from scipy.linalg import lapack

from kenyon.baselines.analytic.closed_form import MAX_MATRIX_SIDE, ClosedForm, Features
from kenyon.baselines.settings import Positive
from kenyon.envs import UserError


class RanPAC(ClosedForm):
    """A fixed random ReLU expansion, then ridge regression onto the labels from running sums."""

    saved: ClassVar = ("projection", "gram", "class_sums", "readout")

    features: Features = "unit"
    units: Annotated[int, Field(ge=1, le=MAX_MATRIX_SIDE)] = 4096
    ridge: Positive = 10.0

    def __post_init__(self) -> None:
        if self.inputs > MAX_MATRIX_SIDE:
            raise UserError(f"ranpac takes at most {MAX_MATRIX_SIDE:,} features, not {self.inputs:,}.")
        rng = np.random.default_rng(self.seed)
        self.projection = rng.standard_normal((self.inputs, self.units), np.float32)
        # LAPACK's rectangular full packed form stores one triangle and still runs at full speed.
        self.gram, _ = lapack.strttf(np.diag(np.full(self.units, self.ridge, np.float32)).T)
        self.class_sums = np.zeros((self.classes, self.units), np.float32)
        self.readout = np.zeros_like(self.class_sums)

    def expand(self, x: np.ndarray) -> np.ndarray:
        hidden = x @ self.projection
        return np.maximum(hidden, 0, out=hidden)

    def update(self, x: np.ndarray, y: np.ndarray) -> None:
        hidden = self.expand(x)
        self.gram = lapack.ssfrk(self.units, len(x), 1, hidden.T, 1, self.gram, overwrite_c=True)
        present, members = self.one_hot(y)
        self.class_sums[present] += members @ hidden

    def solve(self) -> None:
        factor, failed = lapack.spftrf(self.units, self.gram)
        if failed:
            raise UserError(f"ridge={self.ridge} is too small for features of this scale. Raise it.")
        self.readout[:] = lapack.spftrs(self.units, factor, self.class_sums.T)[0].T

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self.expand(x) @ self.readout.T
