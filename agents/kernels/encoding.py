"""A sparse projection and k-winners-take-all, on as many samples at once as a vector has 16-bit lanes."""

import numpy as np
from numba.extending import register_jitable

from kenyon.agents.kernels.jit import cores, in_threads, kernel
from kenyon.agents.kernels.simd import VECTOR_BYTES, aligned_empty, load, splat, store, unsigned_maximum
from kenyon.agents.kernels.winners import Codes, kth_largest, scale_to_peak, take_winners

LANES = VECTOR_BYTES // 2
GROUP = 8  # cells whose peak is noted together
_SAMPLES_A_THREAD = 4 * LANES  # with fewer, starting a thread costs more than it saves
_CELLS_IN_ALL_THREADS = 10**6  # a thread's scratch takes about 90 bytes a cell


def encode(x: np.ndarray, wiring: np.ndarray, winners: int) -> Codes:
    """The codes of float32 samples (n, features), under uint16 `wiring` (cells, fan-in)."""
    codes = Codes.empty(len(x), winners)

    def encode_blocks(first: int, last: int) -> None:
        part = slice(first * _SAMPLES_A_THREAD, last * _SAMPLES_A_THREAD)
        _encode(x[part], wiring, codes.cells[part], codes.activity[part])

    blocks = -(-len(x) // _SAMPLES_A_THREAD)
    in_threads(encode_blocks, blocks, min(cores(), _CELLS_IN_ALL_THREADS // len(wiring)))
    return codes


@kernel
def without_replacement(draws: np.ndarray, features: int) -> None:
    """Turn each row of `draws` (cells, fan-in) into distinct features, by a partial Fisher–Yates shuffle.

    Column i must hold numbers below `features - i`.
    """
    order = np.arange(features)
    for cell in range(len(draws)):
        for at in range(draws.shape[1]):
            other = at + draws[cell, at]
            order[at], order[other] = order[other], order[at]
            draws[cell, at] = order[at]


@kernel
def _round_to_levels(sample: np.ndarray, fan_in: int, out: np.ndarray) -> None:
    """Stretch a sample over as many whole levels as `fan_in` of them can add up in 16 bits."""
    low = high = sample[0]
    for at in range(len(sample)):
        low, high = min(low, sample[at]), max(high, sample[at])
    scale = (65535 // fan_in) / (np.float64(high) - low) if high > low else 0.0
    for at in range(len(sample)):
        out[at] = np.uint16((np.float64(sample[at]) - low) * scale + 0.5)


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
            peak = unsigned_maximum(peak, unsigned_maximum(unsigned_maximum(a, b), unsigned_maximum(c, d)))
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
