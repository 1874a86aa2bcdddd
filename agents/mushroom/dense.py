"""The control without sparsity, computed in as many dimensions as there are features.

With every cell active, the code is linear in the input, so codes, weights and replayed codes all stay in
the space that the projection's rows span. SGD is the same in any orthonormal basis. This encoder therefore
hands over a code's coordinates in a basis of that space, and the readout learns on those.
"""

import numpy as np
from scipy import sparse

from kenyon.agents.mushroom.encoder import Encoder
from kenyon.agents.mushroom.limits import as_rows, require_room
from kenyon.agents.mushroom.synapses import Synapses
from kenyon.agents.mushroom.winners import Codes


class DenseEncoder(Encoder):
    def __init__(self, wiring: np.ndarray, features: int) -> None:
        require_room(
            8 * features**2, "The code without sparsity", "Use fewer features, or a sparsity under 1."
        )
        super().__init__(wiring, features, sparsity=0)  # its one winner is the code's peak
        starts = np.arange(0, wiring.size + 1, wiring.shape[1])
        projection = sparse.csr_array((np.ones(wiring.size), wiring.ravel(), starts), (len(wiring), features))
        variances, axes = np.linalg.eigh((projection.T @ projection).toarray())
        spanned = variances > 1e-9 * variances[-1]
        self.to_basis = (axes[:, spanned] * np.sqrt(variances[spanned])).astype(np.float32)
        self.from_basis = (axes[:, spanned] / np.sqrt(variances[spanned])).T.astype(np.float32)

    @property
    def cells(self) -> int:
        return len(self.from_basis)

    def state(self) -> dict[str, np.ndarray]:
        return super().state() | {"to_basis": self.to_basis, "from_basis": self.from_basis}

    def __call__(self, x: np.ndarray) -> Codes:
        x = as_rows(x, self.features)
        x = x - x.min(axis=1, keepdims=True)
        return self._scaled_to_peak(x @ self.to_basis, x)

    def recall(self, feedback: Synapses, classes: np.ndarray) -> Codes:
        coordinates = feedback.weights().T[classes]
        return self._scaled_to_peak(coordinates, coordinates @ self.from_basis)

    def _scaled_to_peak(self, coordinates: np.ndarray, x: np.ndarray) -> Codes:
        busiest = super().__call__(x).cells[:, 0]
        peak = np.take_along_axis(x, self.wiring[busiest], axis=1).sum(axis=1, keepdims=True)
        cells = np.tile(np.arange(self.cells, dtype=np.uint32), (len(x), 1))
        return Codes(cells, coordinates / np.where(peak > 0, peak, 1))
