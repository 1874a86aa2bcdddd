"""Time spent on a seed, added up across resumptions."""

import time
from typing import Protocol


class Timed(Protocol):
    seconds: float
    cpu_seconds: float


class Clock:
    def __init__(self) -> None:
        self._wall, self._cpu = time.perf_counter(), time.process_time()

    def add_to(self, progress: Timed) -> None:
        wall, cpu = time.perf_counter(), time.process_time()
        progress.seconds += wall - self._wall
        progress.cpu_seconds += cpu - self._cpu
        self._wall, self._cpu = wall, cpu
