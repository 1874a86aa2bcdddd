"""Options that several commands share, and how their text is read."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kenyon.data.errors import UserError, unknown_name

if TYPE_CHECKING:
    from kenyon.evaluation.running.runner import Result

AgentName = Annotated[
    str, typer.Argument(metavar="AGENT", help="A name from `kenyon list`, module:Class or file.py:Class.")
]
Set = Annotated[list[str] | None, typer.Option("--set", metavar="K=V", help="An agent setting. Repeatable.")]
EnvSet = Annotated[
    list[str] | None, typer.Option("--env-set", metavar="K=V", help="An environment setting. Repeatable.")
]
Data = Annotated[
    Path | None,
    typer.Option(
        metavar="PATH",
        help="Class folders, an .npz, a CSV or Parquet file, or a saved Hugging Face data set.",
    ),
]
Jobs = Annotated[
    int, typer.Option(metavar="N", help="Run this many seeds at once, each in a process of its own.")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
Device = Annotated[
    str, typer.Option(metavar="NAME", help="For embedding, and for agents that take a device.")
]
BackboneDevice = Annotated[str, typer.Option(metavar="NAME", help="Where the backbone runs, such as cuda.")]
Columns = Annotated[
    list[str] | None,
    typer.Option("--env-set", metavar="K=V", help="A table's setting, such as label_column=NAME."),
]
Threads = Annotated[int, typer.Option(metavar="N", help="torch and BLAS threads for each seed.")]
Fresh = Annotated[bool, typer.Option("--fresh", help="Run again even what --out already holds.")]
Reuse = Annotated[
    bool,
    typer.Option(
        "--reuse", help="Reuse your own agents' finished runs in --out: nothing they read has changed."
    ),
]
TensorBoard = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Log each test's accuracies there, as the run goes on.")
]
Weights = Annotated[bool, typer.Option(help="Save trained weights beside each entry.")]
Traceback = Annotated[bool, typer.Option("--traceback", help="Show a failing agent's whole traceback.")]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]


def assignments(texts: list[str] | None, data: Path | None = None) -> dict[str, Any]:
    from kenyon.evaluation.running.command import parsed_value

    settings: dict[str, Any] = {}
    for text in texts or ():
        name, equals, value = (part.strip() for part in text.partition("="))
        if not name or not equals:
            raise UserError(f"Write a setting as NAME=VALUE, with no spaces around the =, not {text!r}.")
        settings[name.replace("-", "_")] = parsed_value(value)
    return settings | ({"data": data} if data else {})


def column_settings(texts: list[str] | None) -> dict[str, Any]:
    from kenyon.envs.sources import COLUMN_SETTINGS

    settings = assignments(texts)
    for name in settings.keys() - set(COLUMN_SETTINGS):
        raise unknown_name("setting of a table", name, COLUMN_SETTINGS)
    return settings


def parsed_seeds(text: str) -> int | list[int]:
    try:
        return [int(seed) for seed in text.rstrip(",").split(",")] if "," in text else int(text)
    except ValueError:
        raise UserError(
            f"--seeds takes a count, such as 5, or a list, such as 3,4,7; not {text!r}."
        ) from None


@contextmanager
def training(out: Path | None) -> Iterator[None]:
    """Keep an agent's prints off standard output, and say what Ctrl-C leaves behind."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except KeyboardInterrupt:
        kept = f" Finished seeds are kept in {out}: the same command goes on from there." if out else ""
        typer.echo(f"Stopped.{kept}", err=True)
        raise typer.Exit(130) from None


def exit_if_failed(failed: list[Result], traceback: bool) -> None:
    for result in failed:
        if traceback:
            typer.echo(result.failures[min(result.failures)].trace, err=True)
        typer.echo(f"Error: {result.problem()}", err=True)
    if failed:
        raise typer.Exit(2)
