"""The control without sparsity, computed in as many dimensions as there are features.

With every cell active, the code is linear in the input, so codes, weights and replayed codes all stay in
the space that the projection's rows span. SGD is the same in any orthonormal basis. This encoder therefore
hands over a code's coordinates in a basis of that space, and the readout learns on those.
"""

import math

import numpy as np
from scipy import sparse

from kenyon.agents.mushroom.limits import as_rows, require_room
from kenyon.agents.mushroom.synapses import Synapses
from kenyon.agents.mushroom.winners import Codes

# A recalled code can be negative throughout, so it is scaled by its root mean square and not by its peak.
# This is about what a peak of 1 gives on ResNet features.
_ACTIVITY = 0.56


class DenseEncoder:
    def __init__(self, wiring: np.ndarray, features: int) -> None:
        require_room(8 * features**2, "The code without sparsity", "Use fewer features, or lower sparsity.")
        starts = np.arange(0, wiring.size + 1, wiring.shape[1])
        projection = sparse.csr_array((np.ones(wiring.size), wiring.ravel(), starts), (len(wiring), features))
        variances, axes = np.linalg.eigh((projection.T @ projection).toarray())
        self.to_basis = (axes * np.sqrt(np.maximum(variances, 0))).astype(np.float32)
        self.features = self.cells = self.winners = features
        self.length = _ACTIVITY * math.sqrt(len(wiring))

    def state(self) -> dict[str, np.ndarray]:
        return {"to_basis": self.to_basis}

    def __call__(self, x: np.ndarray) -> Codes:
        x = as_rows(x, self.features)
        return self._code((x - x.min(axis=1, keepdims=True)) @ self.to_basis)

    def recall(self, feedback: Synapses, classes: np.ndarray) -> Codes:
        return self._code(feedback.weights().T[classes])

    def _code(self, coordinates: np.ndarray) -> Codes:
        lengths = np.linalg.norm(coordinates, axis=1, keepdims=True)
        cells = np.tile(np.arange(self.cells, dtype=np.uint32), (len(coordinates), 1))
        return Codes(cells, self.length * coordinates / np.where(lengths > 0, lengths, 1))
