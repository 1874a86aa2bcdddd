"""Synapses from Kenyon cells to outputs. Only the rows of a code's active cells are ever touched."""

from collections.abc import Mapping

import numpy as np

from kenyon.agents.kernels import readout
from kenyon.agents.kernels.winners import Codes

_COLUMNS_ADDED = 128  # at a time, as classes arrive


class Synapses:
    """A plain float32 table of weights, of shape (cells, classes)."""

    def __init__(self, table: np.ndarray) -> None:
        self.table = table

    def weights(self) -> np.ndarray:
        return self.table

    def outputs(self, codes: Codes) -> np.ndarray:
        """Each code's score for each class: (samples, classes)."""
        return readout.outputs(self.table, *codes)

    def weights_at(self, cells: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Row i holds the weights from `cells[i]` to `classes[i]`."""
        return self.table[cells, classes[:, None]]

    def upper_bounds(self, classes: slice) -> np.ndarray:
        """What each weight (cells, classes) stays under until its cell fires while its class is taught."""
        return self.table[:, classes]

    def arrays(self) -> dict[str, np.ndarray]:
        return {"synapses": self.table}

    def before_loading(self, saved: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        return saved


class SGDSynapses(Synapses):
    """Trained by cross-entropy and SGD with exact momentum.

    With rate r and momentum m, a weight w whose velocity is v would coast to `rest = w - r m v / (1 - m)`.
    Only a gradient moves `rest`, and the `lag = w - rest` of every weight shrinks by m a step. So the table
    holds `rest` and `lag / fade` side by side, one number `fade` shrinks, and idle rows need no work.

    Classes yet to come all get the same gradient. The last column stands for them, and is copied as they
    arrive, so a step's cost follows the classes seen.
    """

    def __init__(self, cells: int, classes: int, learning_rate: float, momentum: float) -> None:
        super().__init__(np.zeros((cells, 2 * min(classes, _COLUMNS_ADDED)), np.float32))
        self.classes, self.fade = classes, np.ones(1)
        self.rates = float(learning_rate), float(momentum)

    @property
    def columns(self) -> int:
        return self.table.shape[1] // 2

    def train(
        self,
        codes: Codes,
        labels: np.ndarray,
        counts: np.ndarray,
        batch_size: int,
        among: np.ndarray | None = None,
    ) -> None:
        """One step for each `batch_size` codes, in order. `labels` and `counts` are (samples,).

        A code stands for `counts` copies of itself. The softmax spans the classes `among`, or else all.
        """
        self._widen(2 + (labels if among is None else among).max())
        softmax = (np.arange(self.columns), self.classes - self.columns) if among is None else (among, 0)
        readout.sgd_steps(self.table, self.fade, *codes, labels, counts, batch_size, *softmax, *self.rates)

    def weights(self) -> np.ndarray:
        return self._joined(*np.hsplit(self.table, 2))

    def outputs(self, codes: Codes) -> np.ndarray:
        return self._joined(*np.hsplit(super().outputs(codes), 2))

    def weights_at(self, cells: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return readout.weights_at(self.table, np.float32(self.fade[0]), cells, classes)

    def upper_bounds(self, classes: slice) -> np.ndarray:
        rest, lag = (half[:, classes] for half in np.hsplit(self.table, 2))
        return np.maximum(self._joined(rest, lag), rest)

    def arrays(self) -> dict[str, np.ndarray]:
        return super().arrays() | {"fade": self.fade}

    def before_loading(self, saved: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        table = saved.get("synapses", np.empty(0))
        if table.ndim != 2 or (table.shape[1] % (2 * _COLUMNS_ADDED) and table.shape[1] != 2 * self.classes):
            return saved
        self._widen(table.shape[1] // 2)
        return {**saved, "synapses": _widened(table, self.columns)}

    def _widen(self, least: int) -> None:
        columns = min(self.classes, -(-least // _COLUMNS_ADDED) * _COLUMNS_ADDED)
        self.table = _widened(self.table, columns)

    def _joined(self, rest: np.ndarray, lag: np.ndarray) -> np.ndarray:
        return rest + np.float32(self.fade[0]) * lag


def _widened(table: np.ndarray, columns: int) -> np.ndarray:
    """Both halves of the table with at least `columns` columns, the new ones being copies of the last."""
    present = table.shape[1] // 2
    source = np.arange(columns).clip(max=present - 1)
    return table.take(np.concatenate([source, present + source]), axis=1) if 0 < present < columns else table
