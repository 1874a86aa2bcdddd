"""Replay: from a class back to a Kenyon-cell code, through the feedback synapses."""

from collections.abc import Iterator

import numpy as np

from kenyon.agents.kernels.winners import Codes, compete
from kenyon.agents.mushroom.synapses import Synapses
from kenyon.envs.classes.stream import ClassExperience

_NOISE_REACH = 7  # standard deviations; one draw in 10¹² goes further
_CLASSES_AT_A_TIME = 16  # their weights then fit the processor's cache


def steps_after(experience: ClassExperience, seen: np.ndarray, steps: int, batch_size: int) -> int:
    """How many of its `steps` replay takes after `experience`. `seen` (classes,) marks those known before it.

    Without a new class, it replays no more samples than came in, lest it drown a stream of small experiences.
    """
    return min(steps, len(experience) // batch_size) if seen[list(experience.classes)].all() else steps


def replayed_classes(
    seen: np.ndarray, steps: int, batch_size: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """For each step, a batch of labels drawn evenly from those that `seen` (classes,) marks."""
    known = np.flatnonzero(seen)
    for _ in range(steps):
        yield known[rng.integers(len(known), size=batch_size)]


class Recall:
    """The winners of `feedback[:, class] + noise`, for one phase of replay of the `seen` classes.

    Replay strengthens a class's synapses only on its winners. So a cell whose bound is under today's
    weakest winner cannot win, and a shortlist gives the same code as a search of every cell.
    """

    def __init__(
        self, feedback: Synapses, seen: np.ndarray, winners: int, noise: float, rng: np.random.Generator
    ) -> None:
        self.feedback, self.winners, self.noise, self.rng = feedback, winners, np.float32(noise), rng
        self.classes = 1 + np.flatnonzero(seen).max()
        self._shortlist(2 * winners)

    def __call__(self, classes: np.ndarray) -> Codes:
        """A code for each of `classes` (n,)."""
        codes = Codes.empty(len(classes), self.winners)
        while True:
            candidates = self.candidates[classes]
            drive = self.feedback.weights_at(candidates, classes)
            if self.noise:
                drive += self.noise * self.rng.standard_normal(drive.shape, np.float32)
            weakest = compete(candidates, drive, *codes)
            if not (weakest < self.outside[classes] + _NOISE_REACH * self.noise).any():
                return codes
            self._shortlist(2 * candidates.shape[1])

    def _shortlist(self, length: int) -> None:
        """Find each class's `candidates`, and the most that a cell `outside` them can be driven."""
        cells = np.arange(len(self.feedback.table), dtype=np.uint32)
        self.candidates = np.empty((self.classes, min(length, len(cells))), np.uint32)
        self.outside = np.full(self.classes, -np.inf, np.float32)
        for start in range(0, self.classes, _CLASSES_AT_A_TIME):
            part = slice(start, min(start + _CLASSES_AT_A_TIME, self.classes))
            bounds, best = np.ascontiguousarray(self.feedback.upper_bounds(part).T), self.candidates[part]
            every_cell = np.broadcast_to(cells, bounds.shape)
            weakest = compete(every_cell, bounds, best, np.empty(best.shape, np.float32))
            if length < len(cells):
                self.outside[part] = weakest
