"""The site, in a real browser that is offline."""

import shlex
import shutil

import pytest
from playwright.sync_api import sync_playwright

from kenyon.leaderboard.errors import EntryError
from kenyon.leaderboard.ranking import rank
from kenyon.leaderboard.schema import ClassRun
from kenyon.leaderboard.site.builder import build_site, safe_command
from kenyon.leaderboard.store import read_entry

MARKUP = "</title></template><script>window.ran=1</script><img src=x onerror=window.ran=1>\"'{{7*7}}"
PAPER = {"references": [{"method": "with replay", "value": 0.35, "source": "a paper"}]}
CIFAR = {"env": "kenyon/SplitCIFAR100-v0", "about": PAPER}


@pytest.fixture(scope="module")
def marked_up(class_entry):
    fields = {"params": {MARKUP: MARKUP}, "env_params": {MARKUP: [MARKUP]}, "data": MARKUP}
    agent = dict.fromkeys(["code", "display_name", "description", "reference"], MARKUP)
    about = {"description": MARKUP, "references": [{"method": MARKUP, "value": 0.2, "source": MARKUP}]}
    provenance = {"command": shlex.join(["kenyon", "run", MARKUP])}
    entry = class_entry(MARKUP, env=MARKUP, agent=agent, about=about, provenance=provenance, **fields)
    metrics = [
        info.model_copy(update={"heading": MARKUP, "meaning": MARKUP}) for info in entry.protocol.metrics
    ]
    protocol = entry.protocol.model_copy(update={"metrics": metrics})
    return entry.model_copy(update={"protocol": protocol, "unranked": MARKUP})


@pytest.fixture(scope="module")
def site(tmp_path_factory, class_entry, scene_entry, marked_up):
    entries = [
        class_entry("large", [0.7] * 5, memory=4 * 10**8, **CIFAR),
        class_entry("small", [0.5] * 5, memory=200_000, **CIFAR),
        class_entry("slow", [0.5] * 5, memory=9_000_000, passes=50, **CIFAR),
        class_entry("tuned", env=CIFAR["env"], env_params={"experiences": 25, "split": "validation"}),
        *(
            scene_entry(scores=[k % 9], params={"size": k}, env="kenyon/SceneDetectionPaper-v0")
            for k in range(40)
        ),
        marked_up,
    ]
    folder = tmp_path_factory.mktemp("site à part")
    build_site(rank(entries), folder)
    return folder


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def page(browser, site):
    """Fails the test on a script error, a missing file or a request that leaves the site."""
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", faults.append)
    page.on("requestfailed", faults.append)
    page.on(
        "request", lambda request: request.url.startswith((site.as_uri(), "data:")) or faults.append(request)
    )
    page.goto((site / "index.html").as_uri())
    yield page
    page.close()
    assert not faults


def agents(board):
    return board.locator("tbody tr:visible .agent a").all_inner_texts()


def test_a_table_marks_ties_and_sorts_and_filters_by_value(page):
    board = page.locator(".board").first
    assert board.locator(".rank").all_inner_texts() == ["1", "2=", "2="]
    board.get_by_role("button", name="Memory").click()
    assert agents(board) == ["small", "slow", "large"]
    board.get_by_role("button", name="Memory").click()
    assert agents(board) == ["large", "slow", "small"]
    board.get_by_role("combobox", name="Memory").select_option(label="at most 10 MB")
    assert agents(board) == ["slow", "small"]
    board.get_by_label("Passes").select_option(label="at most 1")
    assert agents(board) == ["small"]
    assert board.locator(".wide .dot:not(.faded) text").all_text_contents() == ["small"]


def test_the_chart_has_the_front_and_the_papers_line_where_they_belong(page):
    chart = page.locator(".chart.wide").first
    dots = [chart.locator(".dot:has(use)", has_text=name) for name in ("large", "small", "slow")]
    assert ["--accent" in dot.locator("use").get_attribute("style") for dot in dots] == [True, True, False]
    assert "Paper, with replay: 0.35" in chart.text_content()
    y_at_70, y_at_50 = (float(dot.locator("use").get_attribute("y")) for dot in dots[:2])
    y_at_35 = chart.locator('path[style*="--cited"]').first.evaluate("path => path.getBBox().y")
    assert (y_at_35 - y_at_50) / (y_at_50 - y_at_70) == pytest.approx(0.15 / 0.2, abs=0.01)
    dots[1].click()
    assert page.locator("h1").inner_text() == "small"


def test_an_entrys_curve_lies_on_its_axes_and_shows_nothing_of_the_page_before(page):
    page.locator("tbody").get_by_role("link", name="small").click()
    frame, data = page.locator("figure", has_text="What is left").locator("svg").all()
    y_at_40, y_at_60 = (
        float(frame.locator("text", has_text=tick).get_attribute("y")) for tick in ("0.4", "0.6")
    )
    assert frame.bounding_box() == data.bounding_box()
    marks = data.locator("use").evaluate_all("marks => marks.map(mark => mark.y.baseVal.value)")
    assert marks == pytest.approx([(y_at_40 + y_at_60) / 2] * 2, abs=4)  # a label's y is that of its baseline


def test_a_long_table_is_folded_yet_searched_in_full(page):
    board = page.locator("section", has_text="SceneDetectionPaper").locator(".board")
    assert len(agents(board)) == 25
    board.get_by_role("searchbox").fill("size=36")  # scores 0, so it is among the folded rows
    assert len(agents(board)) == 1
    board.get_by_role("searchbox").fill("")
    board.get_by_role("button", name="Show all 40").click()
    assert len(agents(board)) == 40
    board.get_by_role("button", name="Rank").click()  # worst first
    board.get_by_label("Best of each agent").check()
    assert board.locator("tbody tr:visible .score").all_inner_texts()[0].split() == ["8"]
    assert len(agents(board)) == 1


def test_a_validation_entry_says_so_and_links_back_to_its_opened_table(page):
    page.locator("summary", has_text="validation").click()
    page.get_by_role("link", name="tuned", exact=True).click()
    assert "not test results" in page.locator(".hero").inner_text()
    page.locator(".hero a").click()
    page.wait_for_load_state()
    assert page.locator("details .warning").is_visible()


def test_markup_in_an_entry_stays_text_and_the_entry_downloads_whole(page, marked_up):
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]
    page.locator("tbody").get_by_role("link", name=MARKUP).click()
    page.wait_for_load_state()
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]
    assert page.locator("h1").inner_text() == MARKUP
    assert page.locator("pre").inner_text() == marked_up.provenance.command
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert read_entry(download.value.path()) == marked_up


@pytest.mark.parametrize("width", [360, 1280])
def test_no_page_is_wider_than_the_screen(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    assert page.locator(".board").first.locator(".chart:visible").count() == 1
    pages = page.locator("tbody tr:first-child a").evaluate_all("links => links.map(link => link.href)")
    for address in [page.url, *pages]:
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_pasting_a_command_can_start_nothing_but_kenyon_run(class_entry):
    def shown(command):
        return safe_command(class_entry(provenance={"command": command}))

    assert shown("kenyon run env mb --set 'widths=[1, 2]'") == "kenyon run env mb --set 'widths=[1, 2]'"
    assert shown("kenyon run env mb; echo $(date)\necho") == "kenyon run env 'mb;' echo '$(date)' echo"
    assert shown("echo hello") is None
    assert shown("kenyon run 'unclosed") is None


def test_a_summarised_matrix_gives_curves_and_no_picture_of_the_matrix(tmp_path, class_entry):
    entry = class_entry(scores=[0.5])
    matrix = [[0.5] * count for count in range(1, 102)]
    run = ClassRun.of(matrix, test_sizes=[2] * 101, seed=0, memory={}, class_order=[])
    build_site(rank([entry.model_copy(update={"runs": [run]})]), tmp_path)
    page = next(tmp_path.glob("entries/*.html")).read_text(encoding="utf-8")
    assert "Learning curve" in page and "Accuracy matrix" not in page


def test_a_rebuild_drops_its_old_pages_and_nobody_elses_files(tmp_path, class_entry):
    build_site(rank([class_entry("withdrawn")]), tmp_path)
    (tmp_path / "entries" / "notes.html").write_text("mine")
    build_site(rank([class_entry("kept")]), tmp_path)
    assert sorted(path.name[:19] for path in (tmp_path / "entries").iterdir()) == [
        "SplitDigits-v0_kept",
        "notes.html",
    ]
    (tmp_path / "index.html").write_text("my home page")
    with pytest.raises(EntryError, match="choose another folder"):
        build_site(rank([class_entry()]), tmp_path)
    assert (tmp_path / "index.html").read_text() == "my home page"
