"""Remake the manual's results from the published entries: `python docs/build_results.py [SUITE]...`.

A page shows a table between `<!-- table: results/SUITE/NAME.md -->` and `<!-- end -->`.
"""

import re
import shutil
import sys
import tempfile
from pathlib import Path

from kenyon.analysis.suites import named_suites, report_of
from kenyon.leaderboard.store import PUBLISHED, read_entries

DOCS = Path(__file__).parent
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]
_TABLE = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def with_tables(page: str) -> str:
    return _TABLE.sub(lambda found: f"{found[1]}\n{(DOCS / found[2]).read_text('utf-8')}\n{found[3]}", page)


def write_report(suite: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        report_of(suite)(read_entries(PUBLISHED)[0], Path(scratch))
        folder.mkdir(parents=True, exist_ok=True)
        for pattern in "*.md", "*.png":
            for path in Path(scratch).glob(pattern):
                shutil.copy(path, folder)


if __name__ == "__main__":
    for name in sys.argv[1:] or named_suites():
        write_report(name, DOCS / "results" / name)
    for path in PAGES:
        path.write_text(with_tables(path.read_text("utf-8")), "utf-8")
