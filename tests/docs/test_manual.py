"""The manual's Python runs, and its figures are those of the published entries."""

import re
import subprocess
import sys
from pathlib import Path

import matplotlib as mpl
import pytest
from PIL import Image

from kenyon.agents.interface import settings_of
from kenyon.agents.registry import load_agent
from kenyon.analysis.reports.lookup import SuiteEntries
from kenyon.analysis.suites import named_suites
from kenyon.evaluation.running.identity import as_json
from kenyon.leaderboard.reports.tables import to_markdown
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.store import PUBLISHED

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = {page.name: page.read_text("utf-8") for page in [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]}


@pytest.fixture(scope="module")
def published(publish):
    return list(publish.own_entries(PUBLISHED).values())


@pytest.fixture
def stale_files(build_results):
    def stale(name, entries, folder):
        made = {
            file: to_markdown(part) if file.endswith(".md") else build_results.drawing_digest(part)
            for file, part in build_results.shown_results(name, entries).items()
        }
        assert made, f"No page shows a result of {name}."
        stored = {path.name: stored_content(path) for path in folder.glob("*")}
        return {file for file, _ in made.items() ^ stored.items()}

    return stale


def stored_content(path):
    if path.suffix == ".md":
        return path.read_text("utf-8")
    with Image.open(path) as image:
        return image.text.get("Drawing")


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if "```python" in text])
def test_python_blocks_run(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL)))
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("suite", named_suites())
def test_every_run_of_a_suite_is_published_with_todays_defaults(suite, published, publish):
    if suite in publish.UNPUBLISHED:
        assert not any(name.startswith(f"{suite}:") for entry in published for name in entry.suite_runs)
        return
    for request, entry in SuiteEntries(suite, published, suite in publish.IN_PART).runs:
        assert not publish.why_not_as_asked(request, entry), request.suite_run
        if request.agent == "mb-plus" and suite in publish.EARLIER_MB_PLUS:
            assert entry.agent.version == 2
            continue
        for name, setting in settings_of(load_agent(request.agent)).items():
            if name in entry.agent.params.keys() - {"wiring", *request.agent_params}:
                assert entry.agent.params[name] == as_json(setting.default), (request.suite_run, name)


@pytest.mark.parametrize("name", [*named_suites(), "headline"])
def test_results_are_made_from_the_published_entries(name, published, publish, stale_files):
    if name in publish.UNPUBLISHED:
        pytest.skip("it has no published entries")
    assert not stale_files(name, published, DOCS / "results" / name), "Run make docs."


def with_two_more_right_answers(entry):
    runs, values = [], {name: list(metric.values) for name, metric in entry.metrics.items()}
    for index, run in enumerate(entry.runs):
        *rows, last = run.accuracy_matrix
        matrix = [*rows, [*last[:-1], last[-1] + 2 / run.test_sizes[-1]]]
        runs.append(run.model_copy(update={"accuracy_matrix": matrix, "correct": None}))
        for name, value in runs[-1].matrix_metrics().items():
            values[name][index] = value
    same = {name: getattr(entry, name) for name in ("env", "agent", "protocol", "provenance", "suite_runs")}
    return Entry.of(runs=runs, values=values, **same)


def test_a_figure_of_other_numbers_is_stale_and_one_with_other_pixels_is_not(
    published, build_results, stale_files, tmp_path
):
    with mpl.rc_context({"lines.antialiased": False, "text.antialiased": False, "font.size": 11}):
        build_results.write_results("connectome-agent", published, tmp_path)
    assert not stale_files("connectome-agent", published, tmp_path)

    run = "connectome-agent: SplitCIFAR100-v0 mb-replay feedback_correlation=0.3"
    other = [with_two_more_right_answers(entry) if run in entry.suite_runs else entry for entry in published]
    assert "correlation.png" in stale_files("connectome-agent", other, tmp_path)

    Image.new("RGB", (910, 572), "white").save(tmp_path / "correlation.png")
    assert stale_files("connectome-agent", published, tmp_path) == {"correlation.png"}


def test_pages_show_the_current_tables(build_results):
    for name, text in PAGES.items():
        assert build_results.with_tables(text) == text, f"{name} is stale. Run make docs."


def test_the_manual_builds_with_no_broken_link(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for target in re.findall(r"\]\((?!http)([^)#]+)", PAGES["README.md"]):
        assert (ROOT / target).exists(), target
