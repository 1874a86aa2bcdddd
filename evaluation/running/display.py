"""Progress on standard error: a bar in a terminal, and a line for each finished seed."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from kenyon.evaluation.running.plan import Plan


def title_of(plan: Plan) -> str:
    of_agent = [f"{name}={value}" for name, value in plan.changed.items()]
    of_env = [f"{name}={plan.env.params[name]}" for name in plan.env_settings if name in plan.env.params]
    return " ".join([plan.agent.name, *of_agent, "on", plan.env.id, *of_env])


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
            refresh_per_second=4,
            redirect_stdout=False,
            disable=quiet or not self._console.is_terminal,
        )
        self._done = self._total = 0

    @contextmanager
    def counting(self, total: int) -> Iterator[None]:
        self._done, self._total = 0, total
        self._row = self._bar.add_task("", total=total)
        with self._bar:
            yield
        self._bar.remove_task(self._row)

    def running(self, text: str, fraction: float) -> None:
        self._bar.update(self._row, completed=self._done + fraction, description=text)

    def finished(self, text: str) -> None:
        self._done += 1
        self.running("", 0)
        self.note(f"[{self._done}/{self._total}] {text}")

    def note(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)
