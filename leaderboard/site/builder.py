"""Writing the site's pages, which load nothing from elsewhere."""

import re
import shlex
import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import jinja2
import matplotlib as mpl
from matplotlib.colors import Normalize, SymLogNorm

from kenyon.leaderboard import text
from kenyon.leaderboard.errors import EntryError
from kenyon.leaderboard.ranking import Table, references_of
from kenyon.leaderboard.reports.figures import spans_decades
from kenyon.leaderboard.schema import SEEDS_FOR_A_RANK, Entry
from kenyon.leaderboard.site.drawings import STYLE, Drawings
from kenyon.leaderboard.store import file_name

_TEMPLATES = Path(__file__).parent / "templates"
_SIGNATURE = b'<meta name="generator" content="kenyon">'
_ENTRY_PAGE = re.compile(r"[\w-]+_[0-9a-f]{12}\.html")


@mpl.rc_context(STYLE)
def build_site(tables: Sequence[Table], folder: Path) -> None:
    """Writes `index.html` and a page for each row into `folder`, and removes the pages of earlier builds."""
    index, pages = folder / "index.html", folder / "entries"
    if index.exists() and _SIGNATURE not in index.read_bytes():
        raise EntryError(f"{index} is not from an earlier build of the site; choose another folder")
    pages.mkdir(parents=True, exist_ok=True)
    templates = _templates()
    stale = {path for path in pages.iterdir() if _ENTRY_PAGE.fullmatch(path.name)}
    for table in tables:
        for row in table.rows:
            path = pages / page_name(row.entry)
            path.write_bytes(templates.get_template("entry.html").render(table=table, row=row).encode())
            stale.discard(path)
    for name in ("kenyon.css", "kenyon.js"):
        shutil.copyfile(_TEMPLATES / name, folder / name)
    index.write_bytes(templates.get_template("index.html").render(tables=tables).encode())
    for path in stale:
        path.unlink()


def page_name(entry: Entry) -> str:
    identity = entry.model_dump_json(include={"env", "agent", "seeds", "metrics", "provenance", "unranked"})
    return file_name([entry.env.id.rpartition("/")[2], entry.agent.name], identity) + ".html"


def safe_command(entry: Entry) -> str | None:
    """The entry's command quoted afresh, so that pasting it starts `kenyon run` and nothing besides."""
    try:
        words = shlex.split(entry.provenance.command)
    except ValueError:
        return None
    return shlex.join(map(text.printable, words)) if words[:2] == ["kenyon", "run"] else None


def _memory_parts(entry: Entry) -> list[tuple[str, float]]:
    """The largest parts, each as its mean over the seeds."""
    totals: Counter[str] = Counter()
    for run in entry.runs:
        totals.update(run.memory)
    floor = totals.total() / 1000
    return [(name, total / len(entry.runs)) for name, total in totals.most_common(8) if total > floor]


def _filter_limits(table: Table, metric: str) -> list[float]:
    """The powers of ten that span the table's entries, as choices for a filter."""
    values = [entry.metrics[metric].mean for entry in table.entries if metric in entry.metrics]
    return [10**k for k in range(13) if values and min(values) <= 10**k < 10 * max(values)]


def _bar_scale(table: Table) -> Normalize:
    """From a score to the share of its row's bar that it fills."""
    scores = [0, *(entry.score.mean for entry in table.entries)]
    low, high = min(scores), 1.05 * max(scores) or 1
    if spans_decades(table.entries):
        return SymLogNorm(1, vmin=low, vmax=high, clip=True)
    return Normalize(low, high, clip=True)


def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals.update(
        bar_scale=_bar_scale,
        drawings=Drawings(link=lambda entry: f"entries/{page_name(entry)}"),
        limits=_filter_limits,
        memory_parts=_memory_parts,
        page_name=page_name,
        references_of=references_of,
        safe_command=safe_command,
        seeds_for_a_rank=SEEDS_FOR_A_RANK,
        text=text,
    )
    return templates
