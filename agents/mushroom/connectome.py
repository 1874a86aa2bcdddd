"""`mb-connectome`: `mb-replay` with the fly's own projection-neuron to Kenyon-cell wiring."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Box, Discrete

from kenyon.agents.mushroom.limits import MAX_FAN_IN, require_room, require_sizes
from kenyon.agents.mushroom.replay import ReplayMushroomBody
from kenyon.data.connectome.load import load_connectome

SLOTS = 32  # a cell's input is shared out in this many equal parts
_SWAPS_PER_CONNECTION = 10


class ConnectomeMushroomBody(ReplayMushroomBody):
    """The cells are copies of the measured circuit. Each copy deals the features to its input neurons anew.

    `wiring` is a folder of the hemibrain's tables; without it the public export is downloaded.
    """

    fingerprints: ClassVar[dict[str, Callable[[Any], str]]] = {
        "wiring": lambda folder: load_connectome(folder).fingerprint
    }

    def __init__(
        self,
        observation_space: Box,
        action_space: Discrete,
        *,
        seed: int,
        wiring: str | None = None,
        shuffled: bool = False,
        cells: int = 20_480,
        sparsity: float = 0.01,
        learning_rate: float = 1e-3,
        replay_steps: int = 256,
    ) -> None:
        self.tables, self.shuffled = wiring, shuffled
        super().__init__(
            observation_space,
            action_space,
            seed=seed,
            cells=cells,
            sparsity=sparsity,
            learning_rate=learning_rate,
            replay_steps=replay_steps,
        )

    def wire(self, features: int, cells: int, density: float, seed: int) -> np.ndarray:
        require_sizes(features, cells)
        counts = load_connectome(self.tables).pn_to_kc().T
        counts = counts[counts.any(axis=1)]
        if self.shuffled:
            counts = shuffle_partners(counts, np.random.default_rng([seed, 3]))
        circuit, neurons = into_slots(counts), counts.shape[1]
        pooled = int(np.clip(features // neurons, 1, MAX_FAN_IN // SLOTS))
        require_room(2 * cells * SLOTS * pooled, "The wiring", "Lower cells.")
        wiring, rng = np.empty((cells, SLOTS, pooled), np.uint16), np.random.default_rng(seed)
        for start in range(0, cells, len(circuit)):
            features_of = np.resize(rng.permutation(features), (neurons, pooled))
            wiring[start : start + len(circuit)] = features_of[rng.permutation(circuit)[: cells - start]]
        return wiring.reshape(cells, -1)


def into_slots(counts: np.ndarray) -> np.ndarray:
    """For each row of synapse counts, SLOTS partners, each listed in proportion to its count.

    Every cell then has the same total input. With raw counts the best-connected cells would always win.
    """
    edges = np.rint(SLOTS * counts.cumsum(axis=1) / counts.sum(axis=1, keepdims=True)).astype(np.int64)
    partners = np.tile(np.arange(counts.shape[1]), len(counts))
    return partners.repeat(np.diff(edges, prepend=0).ravel()).reshape(len(counts), SLOTS)


def shuffle_partners(counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Swap the partners of random pairs of connections.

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
