"""Sparse codes, and the k-winners-take-all rule that makes them."""

from typing import NamedTuple

import numpy as np

from kenyon.agents.kernels.jit import kernel


class Codes(NamedTuple):
    """The active cells of each sample and their activity, both of shape (samples, winners)."""

    cells: np.ndarray
    activity: np.ndarray

    @classmethod
    def empty(cls, samples: int, winners: int) -> Codes:
        return cls(np.empty((samples, winners), np.uint32), np.empty((samples, winners), np.float32))


@kernel
def _count_from(ranks: np.ndarray, floor: np.int32) -> int:
    count = np.int32(0)
    for at in range(len(ranks)):
        count = np.int32(count + (ranks[at] >= floor))
    return int(count)


@kernel
def kth_largest(ranks: np.ndarray, k: int) -> int:
    """The k-th largest of some int32 that are not negative.

    Halving the range and counting needs no branch per value, unlike a partition, so it runs in SIMD.
    """
    low = high = ranks[0]
    for at in range(len(ranks)):
        low, high = min(low, ranks[at]), max(high, ranks[at])
    while low < high:
        middle = np.int32(high - (high - low) // 2)
        if _count_from(ranks, middle) >= k:
            low = middle
        else:
            high = np.int32(middle - 1)
    return low


@kernel
def take_winners(candidates: np.ndarray, ranks: np.ndarray, cells: np.ndarray, drive: np.ndarray) -> int:
    """Copy the best candidates into `cells` and their ranks into `drive`. A tie goes to the earlier one."""
    cut = kth_largest(ranks, len(cells))
    ties = len(cells) - _count_from(ranks, np.int32(cut + 1))
    taken = at = 0
    while taken < len(cells):
        cells[taken], drive[taken] = candidates[at], ranks[at]
        tied = (ranks[at] == cut) & (ties > 0)
        taken += (ranks[at] > cut) | tied
        ties -= tied
        at += 1
    return cut


@kernel
def scale_to_peak(activity: np.ndarray) -> None:
    peak = activity.max()
    if peak > 0:
        for at in range(len(activity)):
            activity[at] /= peak


@kernel
def compete(candidates: np.ndarray, drive: np.ndarray, cells: np.ndarray, activity: np.ndarray) -> np.ndarray:
    """Fill the codes from `candidates` and their `drive`, both (samples, n). No activity is negative.

    Returns the drive of each code's weakest winner.
    """
    cuts, ranks = np.empty(len(drive), np.int32), np.empty(drive.shape[1], np.int32)
    bits = drive.view(np.int32)  # positive floats sort as their bits do
    for row in range(len(drive)):
        for at in range(len(ranks)):
            ranks[at] = max(bits[row, at], 0)
        cuts[row] = take_winners(candidates[row], ranks, cells[row], activity[row].view(np.int32))
        scale_to_peak(activity[row])
    return cuts.view(np.float32)
