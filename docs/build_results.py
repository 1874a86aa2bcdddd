"""Remake the manual's results from the published entries: `python docs/build_results.py [SUITE]...`.

A page shows a table between `<!-- table: results/SUITE/NAME.md -->` and `<!-- end -->`.
"""

import re
import shutil
import sys
import tempfile
from pathlib import Path

from headline import write_headline
from publish import own_entries

from kenyon.analysis.suites import named_suites, report_of
from kenyon.data.errors import UserError
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.store import PUBLISHED

DOCS = Path(__file__).parent
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]
_TABLE = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def with_tables(page: str) -> str:
    return _TABLE.sub(lambda found: f"{found[1]}\n{(DOCS / found[2]).read_text('utf-8')}\n{found[3]}", page)


def write_results(name: str, entries: list[Entry], folder: Path) -> None:
    """Keep those of a report's files that a page shows."""
    shown = "".join(page.read_text("utf-8") for page in PAGES)
    with tempfile.TemporaryDirectory() as scratch:
        (write_headline if name == "headline" else report_of(name))(entries, Path(scratch))
        for path in Path(scratch).iterdir():
            if f"results/{name}/{path.name}" in shown:
                folder.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, folder)


NAMES = [*named_suites(), "headline"]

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
