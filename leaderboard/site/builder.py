"""Writing the site's pages, which load nothing from elsewhere."""

import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from kenyon.leaderboard import text
from kenyon.leaderboard.errors import EntryError
from kenyon.leaderboard.overall import best_standings
from kenyon.leaderboard.ranking import Row, Table, references_of
from kenyon.leaderboard.reports.scatter import front_of
from kenyon.leaderboard.schema import SEEDS_FOR_A_RANK, Entry
from kenyon.leaderboard.site.chart_data import entry_script, table_data
from kenyon.leaderboard.site.guide import Guide
from kenyon.leaderboard.store import file_name

_TEMPLATES = Path(__file__).parent / "templates"
_SIGNATURE = b'<meta name="generator" content="kenyon">'
_FOLDERS = "entries", "tables", "code"
_OUR_FILE = re.compile(r"[\w-]+_[0-9a-f]{12}\.(html|js)")


def build_site(tables: Sequence[Table], folder: Path, guide: Guide | None = None) -> None:
    """Writes the pages into `folder`, in place of an earlier build's. They link to any `manual/` there."""
    index, guide = folder / "index.html", guide or Guide()
    if index.exists() and _SIGNATURE not in index.read_bytes():
        raise EntryError(f"{index} is not from an earlier build of the site; choose another folder")
    for name in _FOLDERS:
        (folder / name).mkdir(parents=True, exist_ok=True)
    stale = {
        path for name in _FOLDERS for path in (folder / name).iterdir() if _OUR_FILE.fullmatch(path.name)
    }
    names = {id(entry): _page_name(entry) for table in tables for entry in table.entries}
    templates = _templates(
        guide=guide,
        tables=tables,
        page_of=lambda row: names[id(row.entry)],
        has_manual=(folder / "manual" / "index.html").is_file(),
        marks_own=any(row.published for table in tables for row in table.rows),
    )

    def write(path: str, content: str) -> None:
        (folder / path).write_bytes(content.encode())
        stale.discard(folder / path)

    def render(path: str, template: str, **values: Any) -> None:
        write(path, templates.get_template(template).render(root="../" * path.count("/"), **values))

    for table in tables:
        render(f"tables/{table.name}.html", "table.html", table=table, front=front_of(table.entries))
        shared = {"name": table.name, "title": table.title, "warnings": table.warnings, "env": table.env}
        ranked = Counter(bool(row.entry.hand_built) for row in table.rows if row.rank)
        for row in table.rows:
            name = names[id(row.entry)]
            write(f"entries/{name}.js", entry_script(name, row))
            render(
                f"entries/{name}.html",
                "entry.html",
                table=shared,
                row=row,
                rivals=ranked[bool(row.entry.hand_built)],
            )
    for agent in guide.methods.keys() & {entry.agent.name for table in tables for entry in table.entries}:
        render(f"code/{_code_page(agent)}.html", "code.html", agent=agent, method=guide.methods[agent])
    for asset in (*_TEMPLATES.glob("*.css"), *_TEMPLATES.glob("*.js")):
        shutil.copyfile(asset, folder / asset.name)
    render(
        "index.html",
        "index.html",
        standings=best_standings(tables, guide.streams),
        cards=_cards(tables, guide),
    )
    for path in stale:
        path.unlink()


def _page_name(entry: Entry) -> str:
    identity = entry.model_dump_json(include={"env", "agent", "seeds", "metrics", "provenance", "unranked"})
    return file_name([entry.env.id.rpartition("/")[2], entry.agent.name], identity)


def _code_page(agent: str) -> str:
    return file_name([agent], agent)


def _cards(tables: Sequence[Table], guide: Guide) -> list[Table]:
    """A table for each benchmark, and for each data set of the user's. The overall score's come first."""
    by_data = defaultdict(list)
    for table in tables:
        by_data[table.env.id, table.env.other_data and table.env.data].append(table)
    # A table in which nothing scores says little of its benchmark.
    cards = [
        next((t for t in own if any(e.score.mean for e in t.entries)), own[0]) for own in by_data.values()
    ]
    order = {env: place for place, env in enumerate(dict.fromkeys([*guide.streams, *guide.questions]))}
    return sorted(cards, key=lambda table: order.get(table.env.id, len(order)))


def _leaders(table: Table) -> list[Row]:
    """The best learned entry and the best hand-built one. A few seeds count if no ranked entry is as good."""
    rows = [row for row in table.rows if not (row.entry.unranked or row.superseded)] or table.rows
    groups = ([row for row in rows if bool(row.entry.hand_built) == kind] for kind in (False, True))
    return [
        max(group, key=lambda row: row.entry.protocol.sign * row.entry.score.mean)
        for group in groups
        if group
    ]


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


def _templates(**site: Any) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals.update(
        site,
        code_page=_code_page,
        leaders=_leaders,
        limits=_filter_limits,
        memory_parts=_memory_parts,
        references_of=references_of,
        seeds_for_a_rank=SEEDS_FOR_A_RANK,
        table_data=table_data,
        text=text,
    )
    return templates
