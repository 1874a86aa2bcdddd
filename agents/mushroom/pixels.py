"""`mb-pixels`: the fly's recipe on raw images, in front of the memory of `mb-plus`."""

import math
from itertools import batched, chain, islice
from typing import Any

import numpy as np

from kenyon.agents.mushroom.base import MAX_BYTES, SAVED_COPIES
from kenyon.agents.mushroom.class_memory import ClassMemory
from kenyon.agents.mushroom.gaussians import ClassGaussians
from kenyon.agents.mushroom.pixel_code import Scale, asymmetry, resized
from kenyon.agents.scoring import ScoringAgent
from kenyon.envs import UserError
from kenyon.envs.classes.stream import ClassExperience
from kenyon.envs.settings import setting

FITTED_IMAGES = 1024
CODED_AT_ONCE, LEARNED_AT_ONCE = 128, 4096
LEAST_SIDE = 24  # smaller images are enlarged, so that the coarse scale has room for patches
# The values kept of each region, by the regions along a side.
FINE_VALUES, COARSE_VALUES = {4: 16, 2: 64, 1: 224}, {2: 36, 1: 120}
THUMBNAIL = 4
SYMMETRIC = 0.02  # photographs are near 0, and digits above 0.2


class MushroomBodyPixels(ScoringAgent):
    """One pass, with no pretraining, no gradient and no stored image. The first images set its filters."""

    display_name = "Mushroom body on pixels"
    reference = "After Coates et al. (2011), An analysis of single-layer networks in feature learning"

    side: int = setting(32, "larger images are shrunk to this many pixels a side", ge=LEAST_SIDE, le=256)
    filters: int = setting(256, "filters at the fine scale, each with its mirror image", ge=2, le=4096)
    threshold: float = setting(1.5, "what a filter's drive must pass, in deviations", ge=0, le=6)
    learned_filters: bool = setting(True, "let the filters compete for patches; otherwise they stay random")
    pyramid: bool = setting(
        True, "pool over regions of several sizes; otherwise as many values come from one"
    )
    coarse_scale: bool = setting(True, "also look at the image at half the size")
    mirror: bool = setting(True, "count an image and its mirror image alike, if the first classes allow it")
    rank: int = setting(40, "axes that a class keeps", ge=0, le=1024)
    class_cells: int = setting(4, "cells that a class may recruit", ge=0, le=1024)
    own_weight: float = setting(0.1, "the most that a class's covariance adds to the shared", ge=0, le=1000)
    ridge: float = setting(1.0, "added to the shared correlations' diagonal", ge=0, le=1000)

    def __post_init__(self) -> None:
        if len(shape := self.observation_space.shape) != 3 or shape[0] > 16:
            raise UserError(
                "mb-pixels takes images, not features. Give --env-set backbone=pixels, or use mb-plus."
            )
        channels, (height, width) = shape[0], np.clip(shape[1:], LEAST_SIDE, self.side).tolist()
        fine, coarse = (FINE_VALUES, COARSE_VALUES) if self.pyramid else ({4: 47}, {2: 64})
        self.scales = [Scale((height, width, channels), self.filters, self.threshold, fine)]
        if self.coarse_scale:
            self.scales.append(
                Scale((height // 2, width // 2, channels), self.filters // 2, self.threshold, coarse)
            )
        features = sum(scale.size for scale in self.scales) + THUMBNAIL**2 // 2 * channels
        if SAVED_COPIES * self.classes * features * (self.rank + 4 * self.class_cells + 4) > MAX_BYTES:
            raise UserError(
                f"With {self.classes:,} classes, this agent would pass its limit of 2 GiB. Lower rank."
            )
        gaussians = ClassGaussians(features, self.classes, self.rank, self.own_weight, self.ridge)
        self.memory = ClassMemory(gaussians, self.class_cells, by_direction=True)
        self.is_symmetric = np.zeros(1, bool)

    def learn(self, experience: ClassExperience) -> None:
        batches = ((self._shrunk(x), y) for x, y in experience.batches(CODED_AT_ONCE))
        first = (
            []
            if self.memory.gaussians.counts.any()
            else list(islice(batches, FITTED_IMAGES // CODED_AT_ONCE))
        )
        if first:
            self._fit(*map(np.concatenate, zip(*first, strict=True)))
        coded = ((self.code(x), y) for x, y in chain(first, batches))
        for some in batched(coded, LEARNED_AT_ONCE // CODED_AT_ONCE, strict=False):
            self.memory.add(*map(np.concatenate, zip(*some, strict=True)))
        if self.memory.gaussians.counts.any():
            self.memory.settle()

    def code(self, images: np.ndarray) -> np.ndarray:
        """For images (n, channels, height, width): float32 (n, features)."""
        thumbnails = resized(images, (THUMBNAIL, THUMBNAIL, images.shape[1]))  # patches leave brightness out
        halves = (thumbnails + thumbnails[:, :, ::-1])[:, :, : THUMBNAIL // 2]
        codes = [scale.code(images, bool(self.is_symmetric[0])) for scale in self.scales]
        return np.hstack([*codes, halves.reshape(len(images), math.prod(halves.shape[1:]))])

    def class_scores(self, observations: np.ndarray) -> np.ndarray:
        chunks = np.split(observations, range(CODED_AT_ONCE, len(observations), CODED_AT_ONCE))
        return self.memory.scores(np.concatenate([self.code(self._shrunk(x)) for x in chunks]))

    def arrays(self) -> dict[str, Any]:
        of_scales = {
            f"scale{n}.{name}": array
            for n, scale in enumerate(self.scales)
            for name, array in scale.arrays().items()
        }
        return of_scales | self.memory.arrays() | {"is_symmetric": self.is_symmetric}

    def summary(self) -> dict[str, float]:
        return {"is_symmetric": float(self.is_symmetric[0])}

    def _fit(self, images: np.ndarray, y: np.ndarray) -> None:
        rng = np.random.default_rng(self.seed)
        for scale in self.scales:
            scale.fit_filters(images, rng, self.learned_filters)
        responses = [scale.responses(images) for scale in self.scales]
        self.is_symmetric[0] = self.mirror and asymmetry(responses[0], y) < SYMMETRIC
        for scale, found in zip(self.scales, responses, strict=True):
            scale.fit_mixing(found, bool(self.is_symmetric[0]))

    def _shrunk(self, images: np.ndarray) -> np.ndarray:
        return resized(images, self.scales[0].shape).transpose(0, 3, 1, 2)
