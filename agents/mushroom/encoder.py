"""From features to Kenyon-cell codes: a fixed sparse projection, then k-winners-take-all."""

import numpy as np

from kenyon.agents.jit import in_threads, kernel
from kenyon.agents.mushroom.lanes import GROUP, LANES, lane_rows, sum_inputs
from kenyon.agents.mushroom.limits import as_rows, require_within
from kenyon.agents.mushroom.winners import Codes, kth_largest, scale_to_peak, take_winners

_BLOCKS_PER_THREAD = 4  # with fewer, starting a thread costs more than it saves


class Encoder:
    """Row i of `wiring` lists the features that cell i adds up. A feature listed twice counts double."""

    def __init__(self, wiring: np.ndarray, features: int, sparsity: float) -> None:
        require_within(0, 1, sparsity=sparsity)
        self.wiring, self.features = np.ascontiguousarray(wiring, np.uint16), features
        self.winners = max(1, int(sparsity * len(wiring)))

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


@kernel
def _encode(x: np.ndarray, wiring: np.ndarray, cells: np.ndarray, activity: np.ndarray) -> None:
    groups = -(-len(wiring) // GROUP)
    inputs, drive = lane_rows(x.shape[1]), lane_rows(groups * GROUP)
    peak, peaks = np.empty(LANES, np.uint16), np.empty((LANES, groups | 16), np.int32)
    chosen, candidates = np.empty(groups, np.uint32), np.empty(groups * GROUP, np.uint32)
    ranks = np.empty(groups * GROUP, np.int32)
    inputs[:], drive[len(wiring) :] = 0, 0
    for start in range(0, len(x), LANES):
        lanes = min(LANES, len(x) - start)
        for lane in range(lanes):
            _round_to_levels(x[start + lane], wiring.shape[1], inputs[:, lane])
        for group in range(groups):
            sum_inputs(inputs, wiring, group * GROUP, drive, peak)
            for lane in range(LANES):
                peaks[lane, group] = peak[lane]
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
