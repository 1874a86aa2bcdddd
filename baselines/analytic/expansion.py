"""The one expansion-and-solve: fixed random units, then ridge regression onto the labels."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import ClassVar

import numpy as np

from kenyon.agents.scoring import CLEAR_LEAD
from kenyon.baselines.analytic import regression
from kenyon.baselines.analytic.algebra import algebra_on, diagonal_places, packed_size
from kenyon.baselines.analytic.closed_form import CHUNK, MAX_MATRIX_SIDE, ClosedForm, Features, one_hot
from kenyon.envs import UserError
from kenyon.envs.classes.stream import ClassExperience
from kenyon.envs.settings import setting

MAX_RIDGE = 1e12
MIN_SAMPLES_TO_CHOOSE = 20


class Expansion(ClosedForm):
    """The units are Gaussian ReLUs, unless a method has its own `new_projection` or `expand`.

    While the samples are few it keeps them in `x` and `y`, since that is smaller and quicker than `gram`.
    """

    version = 1
    saved: ClassVar[tuple[str, ...]] = (
        "projection",
        "gram",
        "class_sums",
        "readout",
        "x",
        "y",
        "chosen_ridge",
    )
    by_class: ClassVar[tuple[str, ...]] = ("class_sums", "readout")

    device: str = "cpu"
    features: Features = "centred"
    units: int = setting(10_000, "Random units", ge=1, le=MAX_MATRIX_SIDE)
    ridge: float | None = setting(None, "The ridge. None: the method chooses it", gt=0, le=MAX_RIDGE)

    def __post_init__(self) -> None:
        self.refuse_too_many_features()
        super().__post_init__()
        self.algebra = algebra_on(self.device)
        self.projection = self.new_projection(np.random.default_rng(self.seed))
        self.class_sums = np.zeros((self.classes, self.units), np.float32)
        self.readout = np.zeros_like(self.class_sums)
        self.chosen_ridge = np.zeros(1)
        self._allocate(samples=0, with_gram=False)

    def _allocate(self, samples: int, with_gram: bool) -> None:
        self.x = np.zeros((samples, self.inputs), np.float32)
        self.y = np.zeros(samples, np.int64)
        self.gram = np.zeros(packed_size(self.units) if with_gram else 0, np.float32)

    def new_projection(self, rng: np.random.Generator) -> np.ndarray:
        """The units' weights: float32 (inputs, units)."""
        return rng.standard_normal((self.inputs, self.units), np.float32)

    def expand(self, x: np.ndarray) -> np.ndarray:
        """The units' responses (n, units) to prepared samples."""
        hidden = self.algebra.product(x, self.projection)
        return np.maximum(hidden, 0, out=hidden)

    def inspect(self, hidden: np.ndarray, y: np.ndarray) -> None:
        """Sees each chunk's responses and labels as they are learned."""

    def ridges_to_try(self) -> Iterable[float]:
        """When none is set: the method's choice, then larger ones in case rounding outweighs it."""
        raise NotImplementedError

    def update(self, x: np.ndarray, y: np.ndarray) -> None:
        hidden = self.expand(x)
        present, members = one_hot(y)
        self.class_sums[present] += members @ hidden
        self.inspect(hidden, y)
        if not self.gram.size and len(self.y) + len(y) > self.units // 2:
            self._start_gram()
        if self.gram.size:
            self.algebra.add_to_gram(self.gram, hidden)
        else:
            self.x, self.y = np.concatenate([self.x, x]), np.concatenate([self.y, y])

    def solve(self) -> None:
        for ridge in [self.ridge] if self.ridge else self.ridges_to_try():
            with suppress(np.linalg.LinAlgError):
                self.readout[:], self.chosen_ridge[0] = self.solution(ridge), ridge
                return
        raise UserError(f"ridge={ridge:g} is too small for these features. Set a larger one.")

    def solution(self, ridge: float) -> np.ndarray:
        """The readout (classes, units). Raises LinAlgError if the ridge is too small."""
        if self.gram.size:
            return regression.primal_solution(
                self.gram, self.class_sums, 0 if self.ridge else ridge, self.algebra
            )
        return regression.dual_solution(self.expand(self.x), self.y, self.classes, ridge, self.algebra)

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self.algebra.product(self.expand(x), self.readout.T)

    def score_temperature(self, scores: np.ndarray) -> float:
        return 1 / CLEAR_LEAD  # the targets are 1 and 0

    def summary(self) -> dict[str, float]:
        return {"ridge": float(self.chosen_ridge[0])}

    def before_loading(self, saved: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        self._allocate(np.size(saved.get("y", ())), with_gram=bool(np.size(saved.get("gram", ()))))
        return super().before_loading(saved)

    def _start_gram(self) -> None:
        kept = self.x
        self._allocate(samples=0, with_gram=True)
        self.gram[diagonal_places(self.units)] = self.ridge or 0  # a fixed ridge is part of it
        for start in range(0, len(kept), CHUNK):
            self.algebra.add_to_gram(self.gram, self.expand(kept[start : start + CHUNK]))


class RidgeSearch(Expansion):
    """Chooses the ridge among `candidates`, by `best_ridge` on an experience's first chunk."""

    candidates: ClassVar[np.ndarray]  # in rising order, for samples of length 1

    ridge_every: int | None = setting(
        None, "Choose the ridge only in experiences 0, N, 2N and so on. None: in each", ge=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        # Raw samples are about √inputs long, and a ridge goes with the square of that.
        self.ridges = self.candidates * (10 ** round(np.log10(self.inputs)) if self.features == "raw" else 1)
        self.chosen_ridge[0] = self.ridges[1]

    def best_ridge(self, hidden: np.ndarray, y: np.ndarray) -> float:
        """One of `self.ridges`, for these responses (n, units) and labels (n,)."""
        raise NotImplementedError

    def learn(self, experience: ClassExperience) -> None:
        self.is_choosing = self.ridge is None and experience.index % (self.ridge_every or 1) == 0
        super().learn(experience)

    def inspect(self, hidden: np.ndarray, y: np.ndarray) -> None:
        if self.is_choosing and len(y) >= MIN_SAMPLES_TO_CHOOSE and (y != y[0]).any():
            self.chosen_ridge[0], self.is_choosing = self.best_ridge(hidden, y), False

    def ridges_to_try(self) -> Iterable[float]:
        return self.ridges[self.ridges >= min(self.chosen_ridge[0], self.ridges[-1])]
