"""Which interval comes next, and whether an agent passes it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

PASS_PERCENT = 99
CONFIRMATION_SCENES = 20_000
MOST_CONFIRMATIONS = 4
PAPER_STREAK = 5
PAPER_EPISODES = 1000

# Plays that many fresh episodes and gives the right answers in each.
Play = Callable[[int], np.ndarray]


@dataclass
class Curriculum:
    """One level at a time. The step doubles while levels pass at once, and is bisected when it fails."""

    passed: int
    level: int
    top: int
    step: int = 1
    failed_jump: int | None = None
    failures: int = 0

    @property
    def is_jump(self) -> bool:
        """Whether the level being tried skips some."""
        return self.level > self.passed + 1

    def record_pass(self) -> None:
        at_once = not self.failures and self.level != self.failed_jump
        self.passed, self.failures = self.level, 0
        if self.failed_jump is None or self.failed_jump == self.passed:
            self.failed_jump = None
            self.level = min(self.top, self.passed + (self.step if at_once else 1))
            self.step = 2 * self.step if at_once else 1
        else:
            self._bisect(self.failed_jump)

    def record_failure(self) -> None:
        if self.is_jump:
            self._bisect(self.level)
        else:
            self.failures += 1

    def _bisect(self, failed_jump: int) -> None:
        self.failed_jump = failed_jump
        self.level = max(self.passed + 1, (self.passed + failed_jump) // 2)


def _passes(right: np.ndarray | int, scenes: int) -> np.ndarray | bool:
    return 100 * right >= PASS_PERCENT * scenes


def passes_screening(play: Play, scene_count: int, confirmations_used: int) -> bool:
    """At least 99 % over twice the scenes of the next confirmation, so that luck seldom wastes one.

    The set is scored in parts, and dropped as soon as it falls below the mark.
    """
    right = episodes = 0
    for scenes in 4000, 16_000, 2 * CONFIRMATION_SCENES * 2**confirmations_used:
        if more := -(-scenes // scene_count) - episodes:
            right += int(play(more).sum())
            episodes += more
        if not _passes(right, episodes * scene_count):
            return False
    return True


def confirmed(play: Play, scene_count: int, confirmations_used: int) -> bool:
    episodes = -(-CONFIRMATION_SCENES * 2**confirmations_used // scene_count)
    return bool(_passes(int(play(episodes).sum()), episodes * scene_count))


def has_streak(play: Play, scene_count: int) -> bool:
    """Whether five in a row, of up to 1,000 fresh episodes, each reach 99 %.

    Episodes are independent, so those that cannot be part of a streak need not be played: every streak holds
    one of every fifth episode, and most of those fail.
    """
    outcome = np.zeros(PAPER_EPISODES, int)  # 1 passed, −1 failed, 0 not played
    chunk = max(PAPER_STREAK, 100_000 // scene_count)  # an agent that is never wrong stops after the first
    for end in range(chunk, PAPER_EPISODES + chunk, chunk):
        seen = outcome[:end]
        streaks = np.lib.stride_tricks.sliding_window_view(np.arange(len(seen)), PAPER_STREAK)
        for offset in range(PAPER_STREAK):
            possible = np.unique(streaks[(seen[streaks] >= 0).all(1)])
            due = possible[(possible % PAPER_STREAK == offset) & (seen[possible] == 0)]
            if len(due):
                seen[due] = np.where(_passes(play(len(due)), scene_count), 1, -1)
        if (seen[streaks] == 1).all(1).any():
            return True
    return False
