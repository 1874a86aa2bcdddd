"""The two rules of testing: act learns nothing, and each sample is answered on its own."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from kenyon.evaluation.memory import Weighing

# Another batch size rounds sums differently, which can tip a near tie.
TIPPED_SHARE = 0.01
# How often an agent that guesses at random may be accused.
FALSE_ALARMS = 1e-4
LEAST_ASKED = 64  # with fewer, no difference could be told from chance
MOST_SMALL_BATCHES, SMALL_BATCH = 16, 32
# A counter or a timer that act starts is no memory of test samples, and nor is a log of its calls.
HARMLESS_BYTES, HARMLESS_BYTES_A_CALL = 64, 16

ACT_LEARNS = (
    "act learns from test samples. Store and update nothing in act; in torch, call model.eval() there, or "
    "batch normalisation learns from them."
)
LEANS_ON_BATCH = (
    "a sample got another answer in another batch. Answer each from its own values alone, without the "
    "batch's statistics; in torch, call model.eval() in act."
)


def keeps_learning(
    agent: Any,
    ask: Callable[[np.ndarray], object],
    question: np.ndarray,
    others: np.ndarray,
    calls_a_batch: int = 1,
) -> bool:
    """Whether the batch `others` leaves a trace. One `question` before and after settles scratch arrays."""
    ask(question)
    before = Weighing(agent).snapshot()
    ask(others)
    ask(question)
    after = Weighing(agent).snapshot()
    harmless = HARMLESS_BYTES + 2 * calls_a_batch * HARMLESS_BYTES_A_CALL
    return after.checksum != before.checksum or after.size - before.size > harmless


def alike_batches(answers: np.ndarray) -> Iterator[np.ndarray]:
    """Small batches of rows that got the same answer, which are as unlike a mixed batch as any can be."""
    order = np.argsort(answers, kind="stable")
    order = order.repeat(-(-LEAST_ASKED // len(order)))
    batches = np.array_split(order, max(len(order) // SMALL_BATCH, MOST_SMALL_BATCHES // 2))
    for index in np.random.default_rng(0).permutation(len(batches))[:MOST_SMALL_BATCHES]:
        yield batches[index]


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
