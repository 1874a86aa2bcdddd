"""From pixels to a code: decorrelate patches, expand them through learned filters, sparsify, and pool."""

import math

import numpy as np
from scipy import sparse

from kenyon.agents.kernels.patches import patches_of, pool_excess

PATCH = 5
_AXES = 32  # of a patch, after decorrelation
_FLOOR = 0.1  # of the median variance: added to each axis's, so that noise is not blown up
_FAINT = 0.3  # of the mean power: a patch much fainter than this stays faint
_FITTED_PATCHES, _ROUNDS = 50_000, 6
_BLOCKS = 7  # along the longer side: a first, fine pooling
_OVERLAP = 0.4  # the width of a region's Gaussian window, as a share of the region
_DRIVES_AT_ONCE = 2**17  # they stay in the core's cache


class Scale:
    """The code at one resolution. Each filter has a mirror image, with which it can share its values."""

    def __init__(
        self, shape: tuple[int, int, int], filters: int, threshold: float, kept: dict[int, int]
    ) -> None:
        """`shape` is (height, width, channels). `kept` has a region's values, by regions a side."""
        self.shape, self.threshold, self.regions = shape, np.float32(threshold), max(kept)
        values = PATCH * PATCH * shape[2]
        self.whitening = np.zeros((values, min(_AXES, values - 1)), np.float32)
        self.filters = np.zeros((self.whitening.shape[1], 2 * filters), np.float32)
        self.mixing = {
            side: np.zeros((2 * filters, min(count, filters)), np.float32) for side, count in kept.items()
        }
        self.size = sum(side**2 * mixing.shape[1] for side, mixing in self.mixing.items())

    def arrays(self) -> dict[str, np.ndarray]:
        mixing = {f"mixing{side}": array for side, array in self.mixing.items()}
        return {"whitening": self.whitening, "filters": self.filters} | mixing

    def fit_filters(self, images: np.ndarray, rng: np.random.Generator, learned: bool) -> None:
        """From images (n, channels, height, width). Learned filters compete for patches."""
        some = resized(images[: math.ceil(4 * _FITTED_PATCHES / math.prod(self.shape[:2]))], self.shape)
        patches = rng.permutation(patches_of(some, PATCH).reshape(-1, len(self.whitening)))[:_FITTED_PATCHES]
        mirror = np.arange(len(self.whitening)).reshape(PATCH, PATCH, -1)[:, ::-1].ravel()
        centring = np.eye(len(mirror)) - 1 / len(mirror)  # a patch's brightness is left out
        covariance = centring @ (patches.T @ patches) @ centring / len(patches)
        variances, axes = np.linalg.eigh(covariance + covariance[mirror][:, mirror])
        variances, axes = variances[-len(self.filters) :].clip(0), centring @ axes[:, -len(self.filters) :]
        whitening = axes / np.sqrt(variances + _FLOOR * np.median(variances) + 1e-6 * variances[-1] + 1e-12)
        self.whitening[:] = whitening / max(1e-6, np.sqrt(np.square(patches @ whitening).mean()))

        count, mirrored = self.filters.shape[1] // 2, (axes.T @ axes[mirror]).astype(np.float32)
        inputs, filters = (
            self._decorrelated(patches),
            rng.standard_normal((count, len(self.filters)), np.float32),
        )
        for _ in range(_ROUNDS * learned):
            drives = inputs @ np.vstack([_unit(filters), _unit(filters) @ mirrored]).T
            wins = sparse.csr_array(
                (drives.max(1), (drives.argmax(1), np.arange(len(inputs)))), drives.shape[::-1]
            )
            totals = wins @ inputs
            filters = _unit(filters) + totals[:count] + totals[count:] @ mirrored
        self.filters[:] = np.vstack([_unit(filters), _unit(filters) @ mirrored]).T

    def fit_mixing(self, responses: np.ndarray, is_symmetric: bool) -> None:
        """Filters are many and alike, so only their main axes are kept."""
        for side, mixing in self.mixing.items():
            rows = _pooled(responses, side, is_symmetric)
            rows -= rows.mean(0)
            mixing[:] = np.linalg.eigh((rows.T @ rows).astype(np.float64))[1][:, -mixing.shape[1] :]

    def code(self, images: np.ndarray, is_symmetric: bool) -> np.ndarray:
        """(n, size): many values of the whole image, and a few of each small region."""
        responses = self.responses(images)
        parts = {
            side: _pooled(responses, side, is_symmetric) @ mixing for side, mixing in self.mixing.items()
        }
        return np.hstack([part.reshape(len(images), side**2 * part.shape[1]) for side, part in parts.items()])

    def responses(self, images: np.ndarray) -> np.ndarray:
        """Each filter's, in each region: (n, regions, regions, filters)."""
        images, places = resized(images, self.shape), [side - PATCH + 1 for side in self.shape[:2]]
        block, filters = math.ceil(max(places) / _BLOCKS), self.filters.shape[1]
        windows = np.kron(*(_windows(side, block, self.regions) for side in places))
        step = max(1, _DRIVES_AT_ONCE // (math.prod(places) * filters))
        found = np.empty((len(images), self.regions**2, filters), np.float32)
        for start in range(0, len(images), step):
            patches = patches_of(images[start : start + step], PATCH)
            drives = self._decorrelated(patches.reshape(-1, patches.shape[3])) @ self.filters
            pooled = np.zeros(
                (len(patches), *(math.ceil(side / block) for side in places), filters), np.float32
            )
            pool_excess(drives.reshape(*patches.shape[:3], -1), self.threshold, block, pooled)
            found[start : start + step] = windows @ pooled.reshape(len(patches), -1, filters)
        return found.reshape(len(images), self.regions, self.regions, filters)

    def _decorrelated(self, patches: np.ndarray) -> np.ndarray:
        """And each divided by its own strength, as the antennal lobe does."""
        inputs = patches @ self.whitening
        inputs /= np.sqrt(np.vecdot(inputs, inputs) / inputs.shape[1] + np.float32(_FAINT))[:, None]
        return inputs


def _pooled(responses: np.ndarray, side: int, is_symmetric: bool) -> np.ndarray:
    """The compressed responses of side × side regions, one region to a row."""
    count, regions, _, filters = responses.shape
    pooled = np.sqrt(
        responses.reshape(count, side, regions // side, side, regions // side, filters).mean((2, 4))
    )
    return (pooled + _of_mirror_image(pooled) if is_symmetric else pooled).reshape(-1, filters)


def _of_mirror_image(responses: np.ndarray) -> np.ndarray:
    """The responses to the same images with left and right swapped."""
    return np.roll(responses[:, :, ::-1], responses.shape[3] // 2, axis=3)


def asymmetry(responses: np.ndarray, y: np.ndarray) -> float:
    """How far mirroring moves the classes' means, beyond chance, as a share of how far it moves an image."""
    responses = np.sqrt(responses)
    moves = (responses - _of_mirror_image(responses)).reshape(len(y), -1)
    shared = pairs = 0.0
    for label in np.unique(y):
        own = moves[y == label]
        shared += np.square(own.sum(0), dtype=np.float64).sum() - np.square(own, dtype=np.float64).sum()
        pairs += len(own) * (len(own) - 1)
    return shared / pairs / max(1e-12, float(np.vecdot(moves, moves).mean())) if pairs else 1.0


def resized(images: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    """(n, channels, height, width) as float32 (n, *shape). A new pixel is the mean of its area."""
    images = np.asarray(images, np.float32)
    if images.shape[2:] != shape[:2]:
        images = _areas(images.shape[2], shape[0]) @ images @ _areas(images.shape[3], shape[1]).T
    return np.ascontiguousarray(images.transpose(0, 2, 3, 1))


def _areas(old: int, new: int) -> np.ndarray:
    edges = np.linspace(0, old, new + 1)[:, None]
    return (np.diff((edges - np.arange(old)).clip(0, 1), axis=0) * new / old).astype(np.float32)


def _windows(places: int, block: int, regions: int) -> np.ndarray:
    """The weight of each block in each region: (regions, blocks)."""
    starts = np.arange(0, places, block)
    centres = (starts + np.minimum(starts + block, places)) / 2 / places * regions
    weights = np.exp(-(((centres - np.arange(regions)[:, None] - 0.5) / _OVERLAP) ** 2) / 2)
    return (weights / weights.sum(1, keepdims=True) / block).astype(np.float32)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)
