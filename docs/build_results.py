"""Remake the manual's results from the published entries: `python docs/build_results.py [SUITE]...`.

A page shows a table between `<!-- table: results/SUITE/NAME.md -->` and `<!-- end -->`.
"""

import hashlib
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from headline import headline
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from publish import IN_PART, UNPUBLISHED, own_entries

from kenyon.analysis.suites import named_suites, tables_and_figures
from kenyon.data.errors import UserError
from kenyon.leaderboard.reports.tables import to_markdown
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.store import PUBLISHED

DOCS = Path(__file__).parent
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]
_TABLE = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def with_tables(page: str) -> str:
    return _TABLE.sub(lambda found: f"{found[1]}\n{(DOCS / found[2]).read_text('utf-8')}\n{found[3]}", page)


def shown_results(name: str, entries: list[Entry]) -> dict[str, pd.DataFrame | Figure]:
    """Those of a report's tables and figures that a page shows, by file name."""
    pages = "".join(page.read_text("utf-8") for page in PAGES)
    parts = headline(entries) if name == "headline" else tables_and_figures(name, entries, name in IN_PART)
    files = {f"{stem}.{'png' if isinstance(part, Figure) else 'md'}": part for stem, part in parts}
    return {file: part for file, part in files.items() if f"results/{name}/{file}" in pages}


def drawing_digest(figure: Figure) -> str:
    """Of a figure's words, lines, bars and intervals. Its pixels shift from one Matplotlib to the next."""
    drawn: list[object] = [text.get_text() for legend in figure.legends for text in legend.get_texts()]
    for axes in figure.axes:
        drawn += [axes.get_title(), axes.get_title("left"), axes.get_xlabel(), axes.get_ylabel()]
        drawn += [axes.get_xscale(), axes.get_yscale(), axes.get_legend_handles_labels()[1]]
        drawn += [text.get_text() for text in axes.texts]
        # A line in the background only leads to a label, whose place depends on the font.
        shapes = [line.get_xydata() for line in axes.lines if line.get_zorder() > 1]
        shapes += [bar.get_bbox().get_points() for bar in axes.patches]
        shapes += [s for c in axes.collections if isinstance(c, LineCollection) for s in c.get_segments()]
        # Four decimals of a fraction and four digits of a large number, with no −0.
        drawn += [(np.arcsinh(shape).round(4) + 0.0).tolist() for shape in shapes]
    return hashlib.sha256(repr(drawn).encode()).hexdigest()


def write_results(name: str, entries: list[Entry], folder: Path) -> None:
    for file, part in shown_results(name, entries).items():
        folder.mkdir(parents=True, exist_ok=True)
        if isinstance(part, Figure):
            part.savefig(folder / file, dpi=130, metadata={"Drawing": drawing_digest(part)})
        else:
            (folder / file).write_text(to_markdown(part), "utf-8")


NAMES = [name for name in (*named_suites(), "headline") if name not in UNPUBLISHED]

if __name__ == "__main__":
    published, problems = list(own_entries(PUBLISHED).values()), []
    for chosen in sys.argv[1:] or NAMES:
        try:
            write_results(chosen, published, DOCS / "results" / chosen)
        except UserError as error:
            problems.append(f"{chosen}: {error}")
    for page in PAGES:
        page.write_text(with_tables(page.read_text("utf-8")), "utf-8")
    sys.exit("\n".join(problems) or None)
