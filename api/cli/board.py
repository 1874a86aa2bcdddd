"""`kenyon board`."""

import gc
from pathlib import Path
from typing import Annotated

import typer

# Past this many entries the whole board no longer fits a few screens.
_ENTRIES_IN_FULL = 60


def board(
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="[DIR]", help="A folder of entries; by default the published ones."),
    ] = None,
    html: Annotated[Path | None, typer.Option(metavar="DIR", help="Build the static site here.")] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write one row for each entry.")] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write tables, figures and references for a paper.")
    ] = None,
    env: Annotated[str, typer.Option(metavar="TEXT", help="Only environments whose id holds this.")] = "",
    published: Annotated[bool, typer.Option("--published", help="Rank DIR with the published ones.")] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="List older versions, and all of a long board.")
    ] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail if any file is refused.")] = False,
) -> None:
    """Rank entries: the published ones, or those in DIR."""
    from kenyon.data.files import write_atomically
    from kenyon.leaderboard.comparison import why_apart
    from kenyon.leaderboard.errors import EntryError
    from kenyon.leaderboard.ranking import rank, table_key
    from kenyon.leaderboard.reports.terminal import print_tables
    from kenyon.leaderboard.store import PUBLISHED, read_entries
    from kenyon.leaderboard.text import printable

    # Entries hold no cycles, and searching them for some would double the time to read them.
    gc.disable()
    try:
        own, problems = read_entries(folder or PUBLISHED)
        gc.freeze()
    finally:
        gc.enable()
    for problem in problems:
        typer.secho(f"Refused {problem}", fg="yellow", err=True)
    if problems and strict:
        raise EntryError(f"{len(problems)} of {len(own) + len(problems)} files were refused")
    if not own:
        raise EntryError(
            f"{folder or PUBLISHED} holds no entries; `kenyon run ENV AGENT --out DIR` makes one"
        )
    entries = [entry for entry in own if env.lower() in entry.env.id.lower()]
    if not entries:
        ids = ", ".join(sorted({entry.env.id for entry in own}))
        raise EntryError(printable(f"--env {env} matches none of {ids}"))
    others = read_entries(PUBLISHED)[0] if published else []
    tables = rank(entries, others, all_versions=everything)

    # Files first, so that a pipe that closes early, as with `| head`, loses none.
    if csv:
        from kenyon.leaderboard.reports.frame import as_frame
        from kenyon.leaderboard.reports.tables import to_csv

        write_atomically(csv, to_csv(as_frame(rank(entries, others, all_versions=True))).encode())
    if export:
        from kenyon.analysis.suites import standard_streams
        from kenyon.leaderboard.reports.export import save_board

        save_board(tables, export, standard_streams())
    if html:
        from kenyon.analysis.guide import guide
        from kenyon.leaderboard.site.builder import build_site

        build_site(tables, html, guide())
    print_tables(tables, brief=len(entries) > _ENTRIES_IN_FULL and not everything)
    published_tables = set(map(table_key, others))
    for table in tables:
        if published and table_key(table.entries[0]) not in published_tables:
            cause = why_apart(table.entries[0], others)
            typer.secho(f"\nNo published entry joins {table.title}. {cause}", fg="yellow")
    for path in filter(None, (csv, export, html and html / "index.html")):
        typer.echo(f"Wrote {path}", err=True)
