"""Synapses from Kenyon cells to outputs. Only the rows of a code's active cells are ever touched."""

import numpy as np

from kenyon.agents.kernels.jit import kernel
from kenyon.agents.mushroom.limits import require_room
from kenyon.agents.mushroom.winners import Codes


def blank_table(cells: int, columns: int) -> np.ndarray:
    require_room(4 * cells * columns, "The readout", "Use fewer Kenyon cells or fewer classes.")
    return np.zeros((cells, columns), np.float32)


class Synapses:
    """A plain table of weights, of shape (cells, classes)."""

    def __init__(self, table: np.ndarray) -> None:
        self.table = table

    def weights(self) -> np.ndarray:
        return self.table

    def outputs(self, codes: Codes) -> np.ndarray:
        return _outputs(self.table, *codes)

    def weights_at(self, cells: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Row i holds the weights from `cells[i]` to `classes[i]`."""
        return self.table[cells, classes[:, None]]

    def ceiling(self) -> np.ndarray:
        """What each weight will stay under until its cell is active while its class is taught."""
        return self.table

    def state(self) -> dict[str, np.ndarray]:
        """The arrays that learning changes in place."""
        return {"synapses": self.table}


@kernel
def sum_rows(table: np.ndarray, cells: np.ndarray, activity: np.ndarray, out: np.ndarray) -> None:
    """`out = activity @ table[cells]`, four rows at a time so that `out` is rewritten less often."""
    out[:] = 0
    whole = len(cells) // 4 * 4
    for at in range(0, whole, 4):
        a, b, c, d = cells[at], cells[at + 1], cells[at + 2], cells[at + 3]
        p, q, r, s = activity[at], activity[at + 1], activity[at + 2], activity[at + 3]
        for to in range(len(out)):
            out[to] += p * table[a, to] + q * table[b, to] + r * table[c, to] + s * table[d, to]
    for at in range(whole, len(cells)):
        for to in range(len(out)):
            out[to] += activity[at] * table[cells[at], to]


@kernel
def _outputs(table: np.ndarray, cells: np.ndarray, activity: np.ndarray) -> np.ndarray:
    out = np.empty((len(cells), table.shape[1]), np.float32)
    for sample in range(len(cells)):
        sum_rows(table, cells[sample], activity[sample], out[sample])
    return out
