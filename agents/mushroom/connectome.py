"""`mb-connectome`: `mb-replay` with the fly's own projection-neuron to Kenyon-cell wiring."""

from typing import ClassVar

import numpy as np

from kenyon.agents.mushroom.circuit import MAX_FAN_IN
from kenyon.agents.mushroom.replay import ReplayMushroomBody
from kenyon.data.connectome.load import load_connectome
from kenyon.envs.settings import setting

SLOTS = 32  # a cell's input is shared out in this many equal parts
_SWAPS_PER_CONNECTION = 10


class ConnectomeMushroomBody(ReplayMushroomBody):
    """The cells are copies of the measured circuit. Each assigns the features to its inputs anew."""

    display_name = "Mushroom body with the hemibrain's wiring"
    reference = "After Robinson et al. (2022), Informing generative replay for continual learning"
    remedy = "Lower cells."
    fingerprints: ClassVar = {"wiring": lambda folder: load_connectome(folder).fingerprint}
    density: ClassVar = None  # type: ignore[misc, assignment]  # not a setting: the connectome decides

    wiring: str | None = setting(None, "a folder of the hemibrain's tables, or else the public export")
    shuffled: bool = setting(False, "the control: partners are swapped at random, keeping every degree")

    @property
    def fan_in(self) -> int:
        return SLOTS * int(np.clip(self.features // self._neurons, 1, MAX_FAN_IN // SLOTS))

    def __post_init__(self) -> None:
        self._neurons = self._counts().shape[1]
        super().__post_init__()

    def _counts(self) -> np.ndarray:
        """Synapses (cells, projection neurons), of the Kenyon cells that have any."""
        counts = load_connectome(self.wiring).pn_to_kc().T
        return counts[counts.any(axis=1)]

    def new_wiring(self) -> np.ndarray:
        counts = self._counts()
        if self.shuffled:
            counts = shuffle_partners(counts, np.random.default_rng([self.seed, 3]))
        circuit, pooled = into_slots(counts), self.fan_in // SLOTS
        wiring, rng = np.empty((self.cells, SLOTS, pooled), np.uint16), np.random.default_rng(self.seed)
        for start in range(0, self.cells, len(circuit)):
            features_of = np.resize(rng.permutation(self.features), (self._neurons, pooled))
            wiring[start : start + len(circuit)] = features_of[rng.permutation(circuit)[: self.cells - start]]
        return wiring.reshape(self.cells, -1)


def into_slots(counts: np.ndarray) -> np.ndarray:
    """From synapse counts (cells, neurons), each cell's partners (cells, SLOTS), listed in proportion.

    Every cell then has the same total input. With raw counts the best-connected cells would always win.
    """
    edges = np.rint(SLOTS * counts.cumsum(axis=1) / counts.sum(axis=1, keepdims=True)).astype(np.int64)
    partners = np.tile(np.arange(counts.shape[1]), len(counts))
    return partners.repeat(np.diff(edges, prepend=0).ravel()).reshape(len(counts), SLOTS)


def shuffle_partners(counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Swap the partners of random pairs of connections in `counts` (cells, neurons).

    Every row and column keeps its number of connections, and every row its synapse counts.
    """
    shuffled = counts.copy()
    rows, columns = (part.tolist() for part in counts.nonzero())
    for one, other in rng.integers(len(rows), size=(_SWAPS_PER_CONNECTION * len(rows), 2)).tolist():
        a, b, i, j = rows[one], rows[other], columns[one], columns[other]
        if not shuffled[a, j] and not shuffled[b, i]:
            shuffled[a, j], shuffled[b, i] = shuffled[a, i], shuffled[b, j]
            shuffled[a, i] = shuffled[b, j] = 0
            columns[one], columns[other] = j, i
    return shuffled
