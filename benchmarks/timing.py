"""What every benchmark shares: a timer and the record it yields."""

import os
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

# The folder of real data, if there is one. Benchmarks fall back on generated data of the same shape.
REAL_DATA = Path(os.environ["KENYON_TEST_DATA"]) if "KENYON_TEST_DATA" in os.environ else None


@dataclass(frozen=True)
class Comparison:
    """Seconds for one job, done by kenyon and by a peer in the same run."""

    job: str
    peer: str
    seconds: float
    peer_seconds: float


def best_seconds(job: Callable[[], object], repeat: int = 3, number: int = 1) -> float:
    """The fastest of several timings, which leaves out compilation and other programs' noise."""
    return min(timeit.repeat(job, repeat=repeat, number=number)) / number
