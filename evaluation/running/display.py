"""Progress on standard error: a bar in a terminal, and a line for each finished seed."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn


class _Console(Console):
    def on_broken_pipe(self) -> None:
        self.quiet = True  # rich would exit, but nobody watching is no reason to stop training


class Display:
    def __init__(self, quiet: bool) -> None:
        self._console = _Console(stderr=True, quiet=quiet, markup=False, emoji=False, highlight=False)
        self._bar = Progress(
            BarColumn(20),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            auto_refresh=False,  # a thread that holds the terminal's lock during a fork would hang the child
            redirect_stdout=False,
            redirect_stderr=False,
            disable=quiet or not self._console.is_terminal,
        )
        self._done = self._total = 0
        self._drawn_at = 0.0

    @contextmanager
    def counting(self, total: int) -> Iterator[None]:
        self._done, self._total = 0, total
        self._row = self._bar.add_task("", total=total)
        with self._bar:
            yield
        self._bar.remove_task(self._row)

    def running(self, text: str, fraction: float) -> None:
        self._bar.update(self._row, completed=self._done + fraction, description=text)
        if time.monotonic() > self._drawn_at + 0.2:
            self._bar.refresh()
            self._drawn_at = time.monotonic()

    def finished(self, text: str) -> None:
        self._done += 1
        self.running("", 0)
        self.note(f"[{self._done}/{self._total}] {text}")

    def note(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)
