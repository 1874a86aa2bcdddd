"""Cross-entropy and SGD with exact momentum, at the cost of the active rows alone.

With rate r and momentum m, a weight w whose velocity is v would coast to `rest = w - r m v / (1 - m)`.
Only a gradient moves `rest`, and the `lag = w - rest` of every weight shrinks by m a step. So the table
holds `rest` and `lag / fade` side by side, one number `fade` shrinks, and idle rows need no work.
"""

import numpy as np

from kenyon.agents.kernels.jit import kernel
from kenyon.agents.mushroom.limits import require_within
from kenyon.agents.mushroom.synapses import Synapses, blank_table, sum_rows
from kenyon.agents.mushroom.winners import Codes

_LEAST_FADE = 1e-20  # keeps lag / fade well inside float32


class SGDSynapses(Synapses):
    def __init__(self, cells: int, classes: int, learning_rate: float, momentum: float) -> None:
        require_within(0, 1000, learning_rate=learning_rate)
        require_within(0, 0.999, momentum=momentum)
        super().__init__(blank_table(cells, 2 * classes))
        self.fade = np.ones(1)
        self.learning_rate, self.momentum = float(learning_rate), float(momentum)

    def train(
        self, codes: Codes, labels: np.ndarray, counts: np.ndarray, batch_size: int, rivals: np.ndarray
    ) -> None:
        """One step for each `batch_size` codes, in order.

        A code stands for `counts` copies of itself, and the softmax is over the classes in `rivals`.
        """
        _train(
            self.table,
            self.fade,
            *codes,
            labels,
            counts,
            batch_size,
            rivals,
            self.learning_rate,
            self.momentum,
        )

    def weights(self) -> np.ndarray:
        return self._joined(self.table)

    def outputs(self, codes: Codes) -> np.ndarray:
        return self._joined(super().outputs(codes))

    def weights_at(self, cells: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return _weights_at(self.table, np.float32(self.fade[0]), cells, classes)

    def ceiling(self) -> np.ndarray:
        return np.maximum(self.weights(), np.hsplit(self.table, 2)[0])

    def state(self) -> dict[str, np.ndarray]:
        return super().state() | {"fade": self.fade}

    def _joined(self, halves: np.ndarray) -> np.ndarray:
        rest, lag = np.hsplit(halves, 2)
        return rest + np.float32(self.fade[0]) * lag


@kernel
def _weights_at(table: np.ndarray, fade: float, cells: np.ndarray, classes: np.ndarray) -> np.ndarray:
    out = np.empty(cells.shape, np.float32)
    for row in range(len(cells)):
        rest, lag = np.uint32(classes[row]), np.uint32(classes[row] + table.shape[1] // 2)
        for at in range(cells.shape[1]):
            out[row, at] = table[cells[row, at], rest] + fade * table[cells[row, at], lag]
    return out


@kernel
def _softmax_error(
    halves: np.ndarray, fade: float, label: int, rivals: np.ndarray, error: np.ndarray
) -> None:
    top, total = -np.inf, 0.0
    for to in rivals:
        error[to] = halves[to] + fade * halves[len(error) + to]
        top = max(top, error[to])
    for to in rivals:
        error[to] = np.exp(np.float32(error[to] - top))
        total += error[to]
    error /= np.float32(total)
    error[label] -= 1


@kernel
def _train(
    table: np.ndarray,
    fade: np.ndarray,
    cells: np.ndarray,
    activity: np.ndarray,
    labels: np.ndarray,
    counts: np.ndarray,
    batch_size: int,
    rivals: np.ndarray,
    learning_rate: float,
    momentum: float,
) -> None:
    classes = table.shape[1] // 2
    halves = np.empty(2 * classes, np.float32)
    errors = np.zeros((min(batch_size, len(labels)), classes), np.float32)
    for start in range(0, len(labels), batch_size):
        stop = min(start + batch_size, len(labels))
        for sample in range(start, stop):
            sum_rows(table, cells[sample], activity[sample], halves)
            _softmax_error(halves, fade[0], labels[sample], rivals, errors[sample - start])
        reach = learning_rate / (1 - momentum) / counts[start:stop].sum()
        lag_reach = reach / fade[0] if momentum else 0.0
        for sample in range(start, stop):
            for to in range(classes):
                error = counts[sample] * errors[sample - start, to]
                halves[to], halves[classes + to] = -reach * error, lag_reach * error
            for at in range(cells.shape[1]):
                cell, level = cells[sample, at], activity[sample, at]
                for to in range(2 * classes):
                    table[cell, to] += level * halves[to]
        fade[0] *= momentum if momentum else 1.0
        if fade[0] < _LEAST_FADE:
            for cell in range(len(table)):
                for to in range(classes):
                    table[cell, classes + to] *= np.float32(fade[0])
            fade[0] = 1.0
