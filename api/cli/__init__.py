"""The command line. Each command imports what it needs only when it runs."""

import io
import sys
from typing import Annotated

import typer

import kenyon
from kenyon.cli.board import board
from kenyon.cli.check import check
from kenyon.cli.compare import compare
from kenyon.cli.connectome import connectome
from kenyon.cli.embed import embed
from kenyon.cli.inspection import inspect
from kenyon.cli.learn import learn
from kenyon.cli.listing import listing
from kenyon.cli.predict import predict
from kenyon.cli.run import run
from kenyon.cli.suite import suite
from kenyon.cli.verify import verify
from kenyon.data.errors import UserError
from kenyon.leaderboard.errors import EntryError

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
app.command("list")(listing)
for command in (check, run, suite, board, compare, verify, inspect, embed, learn, predict, connectome):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"kenyon {kenyon.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Continual-learning benchmarks, agents and a leaderboard. Start with `kenyon list`."""


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the tables hold ± and ≥
    try:
        app(arguments, prog_name="kenyon")
    except (UserError, EntryError, OSError, MemoryError) as error:
        from kenyon.evaluation.running.failure import cause_of

        typer.echo(f"Error: {cause_of(error)}", err=True)
        sys.exit(2)
