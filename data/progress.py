"""Progress bars, on standard error."""

from collections.abc import Iterable, Iterator


def with_progress[Step](steps: Iterable[Step], description: str, total: int) -> Iterator[Step]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    if console.is_terminal or console.is_jupyter:
        yield from track(steps, description, total, console=console, transient=True)
    else:  # a log gets one line, so that a long silence has a reason
        console.print(f"{description}...", markup=False, highlight=False, soft_wrap=True)
        yield from steps
