"""The manual's Python runs, and its figures are those of the published entries."""

import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

from kenyon.analysis.suites import named_suites
from kenyon.analysis.suites.selection import departures, entries_of
from kenyon.evaluation.suite import Overrides, read_suite, suite_items
from kenyon.leaderboard.store import PUBLISHED, read_entries

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = {page.name: page.read_text("utf-8") for page in [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]}
# The manual gives only the winners of this search.
PUBLISHED_SUITES = [name for name in named_suites() if name != "classes-tuning"]


@pytest.fixture
def build_results(monkeypatch):
    monkeypatch.syspath_prepend(DOCS)
    return importlib.import_module("build_results")


@pytest.fixture(scope="module")
def published():
    return read_entries(PUBLISHED)[0]


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if "```python" in text])
def test_python_blocks_run(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL)))
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("suite", PUBLISHED_SUITES)
def test_every_run_of_a_suite_is_published(suite, published):
    path, entries = named_suites()[suite], entries_of(suite, published)
    for item in suite_items(read_suite(path), path.parent, Overrides()):
        asked = item.request
        assert any(
            (entry.env.id, entry.agent.name) == (asked.env, asked.agent)
            and len(entry.seeds) >= asked.seeds
            and asked.env_params.items() <= entry.env.params.items()
            and departures(entry, dict(asked.agent_params)).keys() <= {"wiring"}  # shown by its fingerprint
            for entry in entries
        ), asked


@pytest.mark.parametrize("name", [*PUBLISHED_SUITES, "headline"])
def test_results_are_made_from_the_published_entries(name, published, build_results, tmp_path):
    def contents(folder):
        return {path.name: path.suffix == ".md" and path.read_text("utf-8") for path in folder.iterdir()}

    build_results.write_results(name, published, tmp_path)
    assert contents(tmp_path) == contents(DOCS / "results" / name), "Run make docs."


def test_pages_show_the_current_tables(build_results):
    for name, text in PAGES.items():
        assert build_results.with_tables(text) == text, f"{name} is stale. Run make docs."


def test_the_manual_builds_with_no_broken_link(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for target in re.findall(r"\]\((?!http)([^)#]+)", PAGES["README.md"]):
        assert (ROOT / target).exists(), target
