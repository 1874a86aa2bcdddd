"""The static site: a page of tables, and a page for each entry. It loads nothing from elsewhere."""

import re
import shlex
import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import jinja2

from kenyon.leaderboard import text
from kenyon.leaderboard.columns import COLUMNS, all_columns
from kenyon.leaderboard.errors import EntryError
from kenyon.leaderboard.ranking import SEEDS_FOR_A_RANK, Table
from kenyon.leaderboard.references import references_for
from kenyon.leaderboard.reports.curves import plots
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.site import charts
from kenyon.leaderboard.store import entry_name, file_name

_TEMPLATES = Path(__file__).parent / "templates"
_SIGNATURE = b'<meta name="generator" content="kenyon">'
_ENTRY_PAGE = re.compile(r"[\w-]+_[0-9a-f]{12}\.html")
_ABOUT = {
    "kenyon/SplitCIFAR100-v0": "100 classes arrive a few at a time. No task label, one output over them all.",
    "kenyon/SplitCIFAR10-v0": "Ten classes of CIFAR-10 arrive a few at a time, with no task label.",
    "kenyon/SplitDigits-v0": "The ten digits arrive a few at a time, with no task label.",
    "kenyon/ClassIncremental-v0": "The classes of the submitter's own data arrive a few at a time.",
    "kenyon/SceneDetection-v0": "Was this scene shown R scenes ago? The longest R answered at 99 % wins.",
    "kenyon/SceneDetectionPaper-v0": "The paper's own stream and promotion rule, kept for reproduction.",
    "kenyon/SceneDetectionNoisy-v0": "Scenes come back with fresh noise, at any lag up to R.",
    "kenyon/Familiarity-v0": "Was this single frame shown R frames ago?",
    "kenyon/ImageFamiliarity-v0": "Was this image shown R images ago?",
}


def build_site(tables: Sequence[Table], folder: Path) -> None:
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
    identity = entry_name(entry.env, entry.agent) + entry.agent.code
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


def _limits(table: Table, metric: str) -> list[float]:
    """The powers of ten that span the table's entries, as choices for a filter."""
    values = [entry.metrics[metric].mean for entry in table.entries if metric in entry.metrics]
    return [10**k for k in range(13) if values and min(values) <= 10**k < 10 * max(values)]


def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters["points"] = lambda points: " ".join(f"{x:g},{y:g}" for x, y in points)
    templates.globals.update(
        about=_ABOUT,
        all_columns=all_columns,
        charts=charts,
        columns=COLUMNS,
        entry_name=entry_name,
        limits=_limits,
        memory_parts=_memory_parts,
        page_name=page_name,
        plots=plots,
        references_for=references_for,
        safe_command=safe_command,
        seeds_for_a_rank=SEEDS_FOR_A_RANK,
        text=text,
    )
    return templates
