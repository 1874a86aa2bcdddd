"""Reading and training a table of synapses, at the cost of the active cells' rows alone.

`cells` and `activity` are the two halves of `Codes`. `SGDSynapses` explains `rest`, `lag` and `fade`.
"""

import numpy as np

from kenyon.agents.kernels.jit import kernel
from kenyon.agents.kernels.simd import FLUSH_DENORMALS, swap_float_mode

_LEAST_FADE = 1e-20  # keeps lag / fade well inside float32


@kernel
def _sum_rows(table: np.ndarray, cells: np.ndarray, activity: np.ndarray, out: np.ndarray) -> None:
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
def outputs(table: np.ndarray, cells: np.ndarray, activity: np.ndarray) -> np.ndarray:
    """Each code times the table: (samples, columns)."""
    out = np.empty((len(cells), table.shape[1]), np.float32)
    for sample in range(len(cells)):
        _sum_rows(table, cells[sample], activity[sample], out[sample])
    return out


@kernel
def associate(
    table: np.ndarray,
    cells: np.ndarray,
    activity: np.ndarray,
    labels: np.ndarray,
    potentiation: float,
    depression: float,
) -> None:
    """Sample by sample, move the taught class's active synapses towards 1 and a wrong winner's towards 0."""
    scores = np.empty(table.shape[1], np.float32)
    for sample, taught in enumerate(labels):
        _sum_rows(table, cells[sample], activity[sample], scores)
        winner = scores.argmax()
        for at, cell in enumerate(cells[sample]):
            table[cell, taught] += potentiation * activity[sample, at] * (1 - table[cell, taught])
            if winner != taught:
                table[cell, winner] -= depression * activity[sample, at] * table[cell, winner]


@kernel
def weights_at(table: np.ndarray, fade: float, cells: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Row i holds `rest + fade * lag` from `cells[i]` to `classes[i]`."""
    out = np.empty(cells.shape, np.float32)
    for row in range(len(cells)):
        rest, lag = np.uint32(classes[row]), np.uint32(classes[row] + table.shape[1] // 2)
        for at in range(cells.shape[1]):
            out[row, at] = table[cells[row, at], rest] + fade * table[cells[row, at], lag]
    return out


@kernel
def _softmax_error(
    halves: np.ndarray, fade: float, label: int, competing: np.ndarray, folded: int, error: np.ndarray
) -> None:
    top, total = -np.inf, 0.0
    for to in competing:
        error[to] = halves[to] + fade * halves[len(error) + to]
        top = max(top, error[to])
    for to in competing:
        error[to] = np.exp(np.float32(error[to] - top))
        total += error[to]
    error /= np.float32(total + folded * error[-1])
    error[label] -= 1


@kernel
def sgd_steps(
    table: np.ndarray,
    fade: np.ndarray,
    cells: np.ndarray,
    activity: np.ndarray,
    labels: np.ndarray,
    counts: np.ndarray,
    batch_size: int,
    competing: np.ndarray,
    folded: int,
    learning_rate: float,
    momentum: float,
) -> None:
    """Train `table` (cells, 2 × columns) and `fade` (1,) in place. `labels` and `counts` are (samples,).

    The softmax spans the columns in `competing`, and `folded` more classes that share the last column.
    """
    mode = swap_float_mode(FLUSH_DENORMALS)  # the lag of an idle row fades through the denormals
    classes = table.shape[1] // 2
    halves = np.empty(2 * classes, np.float32)
    errors = np.zeros((min(batch_size, len(labels)), classes), np.float32)
    for start in range(0, len(labels), batch_size):
        stop = min(start + batch_size, len(labels))
        for sample in range(start, stop):
            _sum_rows(table, cells[sample], activity[sample], halves)
            _softmax_error(halves, fade[0], labels[sample], competing, folded, errors[sample - start])
        step = learning_rate / (1 - momentum) / counts[start:stop].sum()
        lag_step = step / fade[0] if momentum else 0.0
        for sample in range(start, stop):
            for to in range(classes):
                error = counts[sample] * errors[sample - start, to]
                halves[to], halves[classes + to] = -step * error, lag_step * error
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
    swap_float_mode(mode)
