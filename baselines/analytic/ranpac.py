"""The head of RanPAC, without its first-session tuning of the backbone."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from kenyon.agents.scoring import CLEAR_LEAD
from kenyon.baselines.analytic import regression
from kenyon.baselines.analytic.closed_form import CHUNK, MAX_MATRIX_SIDE, ClosedForm, Features, one_hot
from kenyon.envs import UserError
from kenyon.envs.classes.stream import ClassExperience
from kenyon.envs.settings import setting

# For samples of length 1. Below 10, rounding in a float32 Gram matrix outweighs the ridge.
RIDGES = 10.0 ** np.arange(1, 9)
MIN_SAMPLES_TO_CHOOSE = 20


class RanPAC(ClosedForm):
    """A fixed random ReLU expansion, then ridge regression onto the labels from running sums.

    While the samples are few it keeps them in `x` and `y`, since that is smaller and quicker than `gram`.
    """

    display_name = "RanPAC"
    reference = "McDonnell et al. (2023), RanPAC: random projections and pre-trained models"
    saved = ("projection", "gram", "class_sums", "readout", "x", "y", "chosen_ridge")

    features: Features = "unit"
    units: int = setting(10_000, "Random ReLU units", ge=1, le=MAX_MATRIX_SIDE)
    ridge: float | None = setting(
        None, "The ridge. None: each experience chooses a power of ten", gt=0, le=1e12
    )

    def __post_init__(self) -> None:
        self.refuse_too_many_features()
        super().__post_init__()
        rng = np.random.default_rng(self.seed)
        self.projection = rng.standard_normal((self.inputs, self.units), np.float32)
        self.class_sums = np.zeros((self.classes, self.units), np.float32)
        self.readout = np.zeros_like(self.class_sums)
        # Raw samples are about √inputs long, and a ridge goes with the square of that.
        self.ridges = RIDGES * (10 ** round(np.log10(self.inputs)) if self.features == "raw" else 1)
        self.chosen_ridge = self.ridges[1:2].copy()
        self._allocate(samples=0, with_gram=False)

    def _allocate(self, samples: int, with_gram: bool) -> None:
        self.x = np.zeros((samples, self.inputs), np.float32)
        self.y = np.zeros(samples, np.int64)
        self.gram = np.zeros(regression.packed_size(self.units) if with_gram else 0, np.float32)

    def expand(self, x: np.ndarray) -> np.ndarray:
        hidden = x @ self.projection
        return np.maximum(hidden, 0, out=hidden)

    def learn(self, experience: ClassExperience) -> None:
        self.is_choosing = self.ridge is None
        super().learn(experience)

    def update(self, x: np.ndarray, y: np.ndarray) -> None:
        hidden = self.expand(x)
        present, members = one_hot(y)
        self.class_sums[present] += members @ hidden
        if self.is_choosing and len(present) > 1 and len(y) >= MIN_SAMPLES_TO_CHOOSE:
            self.chosen_ridge[0], self.is_choosing = regression.best_ridge(hidden, y, self.ridges), False
        if not self.gram.size and len(self.y) + len(y) > self.units // 2:
            self._start_gram()
        if self.gram.size:
            regression.add_to_gram(self.gram, hidden)
        else:
            self.x, self.y = np.concatenate([self.x, x]), np.concatenate([self.y, y])

    def solve(self) -> None:
        # A chosen ridge that rounding outweighs gives way to the next larger.
        for ridge in [self.ridge] if self.ridge else self.ridges[self.ridges >= self.chosen_ridge]:
            with suppress(np.linalg.LinAlgError):
                self.readout[:], self.chosen_ridge[0] = self._solution(ridge), ridge
                return
        raise UserError(f"ridge={self.ridge} is too small for these features. Raise it.")

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self.expand(x) @ self.readout.T

    def score_temperature(self, scores: np.ndarray) -> float:
        return 1 / CLEAR_LEAD  # the targets are 1 and 0

    def summary(self) -> dict[str, float]:
        return {"ridge": float(self.chosen_ridge[0])}

    def before_loading(self, saved: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        self._allocate(np.size(saved.get("y", ())), with_gram=bool(np.size(saved.get("gram", ()))))
        if "chosen_ridge" not in saved:  # version 1 always had a Gram matrix and a fixed ridge
            saved = {"x": self.x, "y": self.y, "chosen_ridge": self.chosen_ridge, **saved}
        return super().before_loading(saved)

    def _solution(self, ridge: float) -> np.ndarray:
        if self.gram.size:
            return regression.primal_solution(self.gram, self.class_sums, 0 if self.ridge else ridge)
        return regression.dual_solution(self.expand(self.x), self.y, self.classes, ridge)

    def _start_gram(self) -> None:
        kept = self.x
        self._allocate(samples=0, with_gram=True)
        regression.add_to_diagonal(self.gram, self.units, self.ridge or 0)  # a fixed ridge is part of it
        for start in range(0, len(kept), CHUNK):
            regression.add_to_gram(self.gram, self.expand(kept[start : start + CHUNK]))
