"""Replay: from a class back to a Kenyon-cell code, through the feedback synapses."""

from collections.abc import Iterator

import numpy as np

from kenyon.agents.kernels.jit import kernel
from kenyon.agents.mushroom.synapses import Synapses
from kenyon.agents.mushroom.winners import Codes, scale_to_peak, take_winners

_NOISE_REACH = 7  # standard deviations; one draw in 10¹² goes further


def replayed_classes(
    seen: np.ndarray, steps: int, batch_size: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """For each step, a batch drawn evenly from the classes seen."""
    known = np.flatnonzero(seen)
    for _ in range(steps):
        yield known[rng.integers(len(known), size=batch_size)]


class Recall:
    """The winners of `feedback[:, class] + noise`, for one phase of replay.

    Replay strengthens a class's synapses only on its winners. So a cell whose ceiling is under today's
    weakest winner cannot win, and a shortlist gives the same code as a search of every cell.
    """

    def __init__(self, feedback: Synapses, winners: int, noise: float, rng: np.random.Generator) -> None:
        self.feedback, self.winners, self.noise, self.rng = feedback, winners, np.float32(noise), rng
        self._shortlist(2 * winners)

    def __call__(self, classes: np.ndarray) -> Codes:
        codes = Codes.empty(len(classes), self.winners)
        while True:
            candidates = self.candidates[classes]
            drive = self.feedback.weights_at(candidates, classes)
            if self.noise:
                drive += self.noise * self.rng.standard_normal(drive.shape, np.float32)
            weakest = _compete(candidates, drive, *codes)
            if not (weakest < self.outside[classes] + _NOISE_REACH * self.noise).any():
                return codes
            self._shortlist(2 * candidates.shape[1])

    def _shortlist(self, length: int) -> None:
        """Find each class's `candidates`, and the most that a cell `outside` them can be driven."""
        ceiling = np.ascontiguousarray(self.feedback.ceiling().T)
        everyone = np.broadcast_to(np.arange(ceiling.shape[1], dtype=np.uint32), ceiling.shape)
        shortlist = Codes.empty(len(ceiling), min(length, ceiling.shape[1]))
        self.candidates, self.outside = shortlist.cells, _compete(everyone, ceiling, *shortlist)
        if length >= ceiling.shape[1]:
            self.outside[:] = -np.inf


@kernel
def _compete(
    candidates: np.ndarray, drive: np.ndarray, cells: np.ndarray, activity: np.ndarray
) -> np.ndarray:
    """Fill the codes, in which no activity is negative, and return the drive of each one's weakest winner."""
    cuts, ranks = np.empty(len(drive), np.int32), np.empty(drive.shape[1], np.int32)
    bits = drive.view(np.int32)  # positive floats sort as their bits do
    for row in range(len(drive)):
        for at in range(len(ranks)):
            ranks[at] = max(bits[row, at], 0)
        cuts[row] = take_winners(candidates[row], ranks, cells[row], activity[row].view(np.int32))
        scale_to_peak(activity[row])
    return cuts.view(np.float32)
