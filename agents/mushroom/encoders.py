"""From features to Kenyon-cell codes: a fixed sparse projection, then k-winners-take-all."""

import math

import numpy as np
from scipy import sparse

from kenyon.agents.kernels.encoding import encode, without_replacement
from kenyon.agents.kernels.winners import Codes
from kenyon.agents.mushroom.synapses import Synapses
from kenyon.data.errors import UserError

# A dense recalled code can be negative throughout, so it is scaled by its root mean square, not its peak.
# This is about what a peak of 1 gives on ResNet features.
_DENSE_ACTIVITY = 0.56


def random_wiring(features: int, cells: int, fan_in: int, seed: int) -> np.ndarray:
    """For each cell, `fan_in` distinct features at random: uint16, (cells, fan_in)."""
    remaining = features - np.arange(fan_in)
    wiring = np.random.default_rng(seed).integers(remaining, size=(cells, fan_in), dtype=np.uint16)
    without_replacement(wiring, features)
    return wiring


class SparseEncoder:
    """Row i of `wiring` lists the features that cell i adds up. A feature listed twice counts double."""

    def __init__(self, wiring: np.ndarray, features: int, winners: int) -> None:
        self.wiring, self.features = np.ascontiguousarray(wiring, np.uint16), features
        self.cells, self.winners = len(wiring), winners

    def arrays(self) -> dict[str, np.ndarray]:
        return {"wiring": self.wiring}

    def __call__(self, x: np.ndarray) -> Codes:
        """The codes of samples (n, features)."""
        if x.shape[1:] != (self.features,):  # the kernel checks no bounds
            raise UserError(f"The encoder takes rows of {self.features} features, not shape {x.shape}.")
        return encode(np.ascontiguousarray(x, np.float32), self.wiring, self.winners)


class DenseEncoder:
    """The control without sparsity, computed in as many dimensions as there are features.

    With every cell active, the code is linear in the input, so codes, weights and replayed codes all stay in
    the space that the projection's rows span. SGD is the same in any orthonormal basis. This encoder
    therefore hands over a code's coordinates in a basis of that space, and the readout learns on those.
    """

    def __init__(self, wiring: np.ndarray, features: int) -> None:
        starts = np.arange(0, wiring.size + 1, wiring.shape[1])
        projection = sparse.csr_array((np.ones(wiring.size), wiring.ravel(), starts), (len(wiring), features))
        variances, axes = np.linalg.eigh((projection.T @ projection).toarray())
        self.to_basis = (axes * np.sqrt(np.maximum(variances, 0))).astype(np.float32)
        self.cells = self.winners = features
        self.length = _DENSE_ACTIVITY * math.sqrt(len(wiring))

    def arrays(self) -> dict[str, np.ndarray]:
        return {"to_basis": self.to_basis}

    def __call__(self, x: np.ndarray) -> Codes:
        return self._code((x - x.min(axis=1, keepdims=True)) @ self.to_basis)

    def recall(self, feedback: Synapses, classes: np.ndarray) -> Codes:
        """The code that each of `classes` (n,) sends back through `feedback`."""
        return self._code(feedback.weights().T[classes])

    def _code(self, coordinates: np.ndarray) -> Codes:
        lengths = np.linalg.norm(coordinates, axis=1, keepdims=True)
        cells = np.tile(np.arange(self.cells, dtype=np.uint32), (len(coordinates), 1))
        return Codes(cells, self.length * coordinates / np.where(lengths > 0, lengths, 1))
