"""What every agent of the family shares: how features come in, and the limit on memory."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import flatdim

from kenyon.agents.scoring import ScoringAgent
from kenyon.data.errors import UserError

MAX_BYTES = 2 * 2**30  # the agent's peak, whether it learns, answers or is saved
SAVED_COPIES = 4  # of an array while it is saved: the agent's, `state_dict`'s and two in safetensors
CHUNK_VALUES = 2**22  # in a chunk of samples, of their codes or of their scores
_CHUNK_BYTES = 48 * CHUNK_VALUES  # with all that is made from it
ENOUGH_SAMPLES = 8  # with fewer, a feature's own spread says little
# What makes an outlier, in typical deviations. ResNet-18's features stay within each.
_WIDE, _FAR, _FAR_IF_CONSTANT, _FAR_IN_FEW_SAMPLES = 6, 16, 4, 50


class FeatureAgent(ScoringAgent):
    """Takes flat features as they come, but for those that the first samples show to be in other units.

    These agents weigh a sample's features against each other. A unit or an offset that all share therefore
    hardly matters, but one outlier would drown the rest.
    """

    version = 2

    saved: ClassVar[tuple[str, ...]] = ("corrections",)
    remedy: ClassVar[str]  # for settings that pass the limit

    def __post_init__(self) -> None:
        self.inputs = self.features = flatdim(self.observation_space)  # as given, and as used
        self.corrections = np.empty((0, 3))
        self.require_room()
        self.build()

    def build(self) -> None:
        """Make the untrained arrays, for `features` features."""
        raise NotImplementedError

    def peak_bytes(self) -> int:
        """The most memory that these settings can need, beside one chunk of samples."""
        raise NotImplementedError

    def scores(self, x: np.ndarray) -> np.ndarray:
        """For `rows` (n, features), a score for each class: (n, classes)."""
        raise NotImplementedError

    def spare_bytes(self) -> int:
        return MAX_BYTES - _CHUNK_BYTES - self.peak_bytes()

    def require_room(self, more: int = 0, remedy: str = "") -> None:
        if (lacking := more - self.spare_bytes()) > 0:
            needed = math.ceil(10 * (MAX_BYTES + lacking) / 2**30) / 10
            raise UserError(
                f"With {self.features:,} features and {self.classes:,} classes, this agent would need "
                f"{needed:,} GiB, and its limit is 2 GiB. {remedy or self.remedy}"
            )

    @property
    def chunk_size(self) -> int:
        """How many samples are taken at a time."""
        return max(1, CHUNK_VALUES // max(1024, self.inputs, self.classes))

    def calibrate(self, x: np.ndarray) -> None:
        """Find the outlying features in the first training samples (n, ...)."""
        self._correct(outlier_corrections(x.reshape(len(x), self.inputs)))

    def rows(self, x: np.ndarray) -> np.ndarray:
        """Samples (n, ...) as float32 (n, features), with the outliers corrected."""
        x = np.asarray(x, np.float32)
        if math.prod(x.shape[1:]) != self.inputs:
            raise UserError(f"This agent takes samples of {self.inputs} features, not a batch of {x.shape}.")
        x = x.reshape(len(x), self.inputs)
        if not len(self.corrections):
            return x
        outliers, (gains, offsets) = self.corrections[:, 0].astype(int), self.corrections[:, 1:].T
        x = x.copy()
        x[:, outliers] = gains * x[:, outliers] + offsets
        return np.delete(x, outliers[gains == 0], axis=1)

    def act(self, observations: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        answers = np.empty(len(observations), np.int64)
        for start in range(0, len(observations), self.chunk_size):
            part = slice(start, start + self.chunk_size)
            answers[part] = self.scores(self.rows(observations[part])).argmax(axis=1)
        return answers, state

    def class_scores(self, observations: np.ndarray) -> np.ndarray:
        starts = range(self.chunk_size, len(observations), self.chunk_size)
        scores = np.concatenate([self.scores(self.rows(x)) for x in np.split(observations, starts)])
        # A readout's last column stands for all the classes yet to come.
        return np.pad(scores, [(0, 0), (0, self.classes - scores.shape[1])], "edge")

    def before_loading(self, saved: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        corrections = saved.get("corrections", np.empty((0, 3)))
        if corrections.shape[1:] != (3,) or not np.isin(corrections[:, 0], np.arange(self.inputs)).all():
            raise UserError(f"The saved weights are not for samples of {self.inputs} features.")
        self._correct(corrections.copy())
        return {**saved, "corrections": corrections}

    def _correct(self, corrections: np.ndarray) -> None:
        self.corrections = corrections
        if (features := self.inputs - int((corrections[:, 1] == 0).sum())) != self.features:
            self.features = features
            self.build()


def outlier_corrections(x: np.ndarray) -> np.ndarray:
    """A row (feature, gain, offset) for each feature of `x` (n, features) that lies far from the others.

    The gain and offset give it a typical mean and spread. A constant one gets a gain of 0: it is left out.
    """
    means, spreads = x.mean(axis=0, dtype=np.float64), x.std(axis=0, dtype=np.float64)
    centre = np.quantile(means, 0.5, method="lower")
    distances, typical_spread = np.abs(means - centre), _typical(spreads)
    # A lone outlier must not set the scale that it is judged by.
    deviation = max(typical_spread, _typical(np.sort(distances)[:-1])) or np.inf
    if len(x) < ENOUGH_SAMPLES:
        sizes = np.hypot(distances, spreads)
        far = sizes > _FAR_IN_FEW_SAMPLES * deviation
        gains = deviation / sizes[far]
    else:
        wide = spreads > _WIDE * typical_spread
        limits = np.where(spreads > 0, _FAR * np.maximum(deviation, spreads), _FAR_IF_CONSTANT * deviation)
        far = wide | (distances > limits)
        gains = np.divide(typical_spread, spreads, out=1.0 * (spreads > 0), where=wide)[far]
    return np.column_stack([np.flatnonzero(far), gains, centre - gains * means[far]])


def _typical(sizes: np.ndarray) -> float:
    """The upper quartile of those that are not zero."""
    return float(np.quantile(sizes[sizes > 0], 0.75, method="lower")) if sizes.any() else 0.0
