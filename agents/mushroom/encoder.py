"""From features to Kenyon-cell codes: a fixed sparse projection, then k-winners-take-all."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from kenyon.agents.kernels.jit import in_threads, kernel
from kenyon.agents.kernels.simd import VECTOR_BYTES, aligned_empty, intrinsic, load, splat, store
from kenyon.agents.mushroom.limits import MAX_WINNERS, as_rows, require_within
from kenyon.agents.mushroom.winners import Codes, kth_largest, scale_to_peak, take_winners
from kenyon.data.errors import UserError

LANES = VECTOR_BYTES // 2  # samples encoded at once, one in each 16-bit lane of a vector
GROUP = 8  # cells whose peak is noted together
_BLOCKS_PER_THREAD = 4  # with fewer, starting a thread costs more than it saves


class Encoder:
    """Row i of `wiring` lists the features that cell i adds up. A feature listed twice counts double."""

    def __init__(self, wiring: np.ndarray, features: int, sparsity: float) -> None:
        require_within(0, 1, sparsity=sparsity)
        self.wiring, self.features = np.ascontiguousarray(wiring, np.uint16), features
        self.winners = max(1, int(sparsity * len(wiring)))
        if self.winners > MAX_WINNERS:
            raise UserError(f"A code can have at most {MAX_WINNERS:,} active cells. Lower cells or sparsity.")

    @property
    def cells(self) -> int:
        return len(self.wiring)

    def state(self) -> dict[str, np.ndarray]:
        return {"wiring": self.wiring}

    def __call__(self, x: np.ndarray) -> Codes:
        x = as_rows(x, self.features)
        codes = Codes.empty(len(x), self.winners)
        stride = _BLOCKS_PER_THREAD * LANES

        def encode(first: int, last: int) -> None:
            part = slice(first * stride, last * stride)
            _encode(x[part], self.wiring, codes.cells[part], codes.activity[part])

        in_threads(encode, -(-len(x) // stride))
        return codes


@kernel
def _round_to_levels(sample: np.ndarray, fan_in: int, out: np.ndarray) -> None:
    """Stretch a sample over as many whole levels as `fan_in` of them can add up in 16 bits."""
    low = high = sample[0]
    for at in range(len(sample)):
        low, high = min(low, sample[at]), max(high, sample[at])
    scale = (65535 // fan_in) / (np.float64(high) - low) if high > low else 0.0
    for at in range(len(sample)):
        out[at] = np.uint16((np.float64(sample[at]) - low) * scale + 0.5)


@intrinsic
def _larger(_: Any, left: Any, right: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, pair: Any) -> Any:
        return builder.select(builder.icmp_unsigned(">", *pair), *pair)

    return left(left, right), generate


@register_jitable
def _lane_rows(count: int, like: np.ndarray) -> np.ndarray:
    rows = aligned_empty(count * LANES, like)[: count * LANES].reshape(count, LANES)
    rows[:] = 0
    return rows


@kernel
def _project(inputs: np.ndarray, wiring: np.ndarray, drive: np.ndarray, peaks: np.ndarray) -> None:
    """`drive[cell] = inputs[wiring[cell]].sum(axis=0)`, and `peaks[lane, group]` is a group's largest."""
    last, scratch = len(wiring) - 1, np.empty(LANES, np.uint16)
    zeros = splat(drive, 0)
    for group in range(len(drive) // GROUP):
        peak = zeros
        for first in range(group * GROUP, min((group + 1) * GROUP, len(wiring)), 4):
            # Four sums at once hide the latency of each addition. Past the end, the last cell is repeated.
            i, j = np.uint32(first), np.uint32(min(first + 1, last))
            k, m = np.uint32(min(first + 2, last)), np.uint32(min(first + 3, last))
            a = b = c = d = zeros
            for at in range(wiring.shape[1]):
                a += load(inputs, wiring[i, at] * LANES)
                b += load(inputs, wiring[j, at] * LANES)
                c += load(inputs, wiring[k, at] * LANES)
                d += load(inputs, wiring[m, at] * LANES)
            store(drive, i * LANES, a)
            store(drive, j * LANES, b)
            store(drive, k * LANES, c)
            store(drive, m * LANES, d)
            peak = _larger(peak, _larger(_larger(a, b), _larger(c, d)))
        store(scratch, 0, peak)
        for lane in range(LANES):
            peaks[lane, group] = scratch[lane]


@kernel
def _encode(x: np.ndarray, wiring: np.ndarray, cells: np.ndarray, activity: np.ndarray) -> None:
    groups = -(-len(wiring) // GROUP)
    inputs, drive = _lane_rows(x.shape[1], wiring), _lane_rows(groups * GROUP, wiring)
    peaks = np.empty((LANES, groups | 16), np.int32)  # padded, lest every row fall in one set of the cache
    chosen, candidates = np.empty(groups, np.uint32), np.empty(groups * GROUP, np.uint32)
    ranks = np.empty(groups * GROUP, np.int32)
    for start in range(0, len(x), LANES):
        lanes = min(LANES, len(x) - start)
        for lane in range(lanes):
            _round_to_levels(x[start + lane], wiring.shape[1], inputs[:, lane])
        _project(inputs, wiring, drive, peaks)
        for lane in range(lanes):
            # The k-th best group's peak is a floor for the k-th best cell, and few more than k reach it.
            floor = kth_largest(peaks[lane, :groups], cells.shape[1]) if groups >= cells.shape[1] else 0
            reached = found = np.uint64(0)  # unsigned, which spares numba's check for negative indices
            for group in range(groups):
                chosen[reached] = group
                reached += np.uint64(peaks[lane, group] >= floor)
            for group in chosen[:reached]:
                for step in range(GROUP):
                    cell = np.uint32(group * GROUP + step)
                    candidates[found], ranks[found] = cell, drive[cell, lane]
                    found += np.uint64(drive[cell, lane] >= floor)
            take_winners(candidates[:found], ranks[:found], cells[start + lane], activity[start + lane])
            scale_to_peak(activity[start + lane])
