"""RanDumb: random Fourier features, then linear discriminant analysis."""

from collections.abc import Iterable

import numpy as np
import scipy.linalg

from kenyon.baselines.analytic.algebra import diagonal_places
from kenyon.baselines.analytic.expansion import Expansion
from kenyon.baselines.analytic.ncm import temperature_of_means
from kenyon.envs.settings import setting


class RanDumb(Expansion):
    """The nearest class mean of random cosines, under their pooled covariance with OAS shrinkage."""

    display_name = "RanDumb"
    reference = "Prabhu et al. (2024), RanDumb: questioning the efficacy of continual representation learning"
    saved = (*Expansion.saved, "phases", "counts")
    by_class = (*Expansion.by_class, "counts")

    gamma: float = setting(1.0, "The units stand for the kernel exp(−gamma × distance²)", gt=0, le=1e6)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.phases = 2 * np.pi * np.random.default_rng([self.seed, 1]).random(self.units, np.float32)
        self.counts = np.zeros(self.classes, np.int64)

    def new_projection(self, rng: np.random.Generator) -> np.ndarray:
        squared_length = self.inputs if self.features == "raw" else 1
        return super().new_projection(rng) * (2 * self.gamma / squared_length) ** 0.5

    def expand(self, x: np.ndarray) -> np.ndarray:
        hidden = self.algebra.product(x, self.projection)
        hidden += self.phases
        return np.cos(hidden, out=hidden)

    def inspect(self, hidden: np.ndarray, y: np.ndarray) -> None:
        self.counts += np.bincount(y, minlength=self.classes)

    def ridges_to_try(self) -> Iterable[float]:
        """Oracle approximating shrinkage (Chen et al., 2010), as a ridge on the pooled scatter."""
        samples, (trace, squares) = self.counts.sum(), self._scatter_moments()
        noise, signal = squares + trace**2, (samples + 1) * (squares - trace**2 / self.units)
        # The shrinkage is noise / signal. At 1, or with no scatter, only the plain distance is left.
        ridge = noise / (signal - noise) * trace / self.units if signal > noise else np.inf
        plain = 1000.0 * samples * self.units  # far above any eigenvalue
        return np.append(np.clip(ridge, 1, plain) * 10.0 ** np.arange(4), plain)

    def solution(self, ridge: float) -> np.ndarray:
        """LDA's direction for each class.

        The scatter is the Gram matrix less one term for each class, so Woodbury's identity gives them from
        the regression's weights.
        """
        weights = super().solution(ridge)
        unexplained = np.diag(self.counts.clip(1)) - weights.astype(np.float64) @ self.class_sums.T
        return scipy.linalg.cho_solve(scipy.linalg.cho_factor(unexplained), weights)

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self.nearness(self.expand(x))

    def nearness(self, hidden: np.ndarray) -> np.ndarray:
        """−½ the squared Mahalanobis distance to each mean, up to a constant."""
        halfway = np.where(self.counts > 0, np.vecdot(self.readout, self.means) / 2, np.inf)
        return self.algebra.product(hidden, self.readout.T) - halfway

    def score_temperature(self, scores: np.ndarray) -> float:
        return temperature_of_means(self.nearness, self.means, self.counts)

    @property
    def means(self) -> np.ndarray:
        return self.class_sums / self.counts.clip(1).astype(np.float32)[:, None]

    def _scatter_moments(self) -> tuple[float, float]:
        """The pooled scatter's trace, and the sum of its squared entries."""
        if not self.gram.size:
            deviations, means = self.expand(self.x), self.means
            for row, label in zip(deviations, self.y, strict=True):
                row -= means[label]
            kernel = self.algebra.product(deviations, deviations.T)  # it has the scatter's eigenvalues
            return kernel.trace(dtype=np.float64), _sum_of_squares(kernel.ravel())
        scatter = self.gram.copy()
        self.algebra.add_to_gram(scatter, np.sqrt(self.counts, dtype=np.float32)[:, None] * self.means, -1)
        diagonal = scatter[diagonal_places(self.units)]
        return diagonal.sum(dtype=np.float64), 2 * _sum_of_squares(scatter) - _sum_of_squares(diagonal)


def _sum_of_squares(values: np.ndarray) -> float:
    return np.einsum("i,i", values, values, dtype=np.float64)  # in double precision, with no copy
