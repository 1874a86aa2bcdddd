"""Whether an agent's answer to a sample depends on the rest of the batch."""

import math
import time
from collections.abc import Callable, Iterable

import numpy as np

# Another batch size rounds sums differently, which can tip a near tie.
TIPPED_SHARE = 0.01
# How often an agent that guesses at random may be accused.
FALSE_ALARMS = 1e-4
LEAST_ASKED = 64  # with fewer, no difference could be told from chance


def leans_on_batch(
    ask: Callable[[np.ndarray], np.ndarray],
    answers: np.ndarray,
    batches: Iterable[np.ndarray],
    seconds: float = math.inf,
) -> bool:
    """Ask again in other `batches` of row numbers, for about `seconds`, and compare with `answers`.

    `ask(rows)` gives the answers to those rows, and `answers` (samples, ...) those first given to all.
    """
    deadline, asked, again = time.perf_counter() + seconds, [], []
    for rows in batches:
        try:
            again.append(ask(rows))
        except Exception:  # it answered these very samples in another batch
            return True
        asked.append(rows)
        if time.perf_counter() > deadline and sum(map(len, asked)) >= LEAST_ASKED:
            break
    rows = np.concatenate(asked)
    changed = _differ(np.concatenate(again), answers[rows])
    count = int(changed.sum())
    if len(set(rows[changed])) <= max(1, TIPPED_SHARE * len(set(rows))) or _by_chance(count, 0):
        return False
    # An agent that guesses changes its answers in the same batch too.
    repeats = np.concatenate([ask(rows) for rows in asked])
    return not _by_chance(count, int(_differ(repeats, np.concatenate(again)).sum()))


def _differ(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first != second).reshape(len(first), -1).any(1)


def _by_chance(changed: int, unprompted: int) -> bool:
    """The sign test: could so many more changes come of the same coin?"""
    total = changed + unprompted
    return sum(math.comb(total, count) for count in range(changed, total + 1)) / 2**total > FALSE_ALARMS
