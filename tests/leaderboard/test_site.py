"""The site in a real browser, from disk and over HTTP."""

import shlex
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import combinations

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from kenyon.analysis.guide import guide
from kenyon.analysis.suites import standard_streams
from kenyon.leaderboard.errors import EntryError
from kenyon.leaderboard.ranking import rank
from kenyon.leaderboard.schema import ClassRun
from kenyon.leaderboard.site.builder import build_site
from kenyon.leaderboard.site.guide import Guide
from kenyon.leaderboard.statistics import paired_difference
from kenyon.leaderboard.store import PUBLISHED, read_entries, read_entry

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
def rivals(class_entry):
    right = np.random.default_rng(0).random((3, 5, 202)) + np.linspace(-0.5, 0.5, 202)
    entries = {name: class_entry(name, right[i] < 0.6 + i / 20) for i, name in enumerate(("ncm", "slda"))}
    return entries | {
        "few": class_entry("few", right[2, :3] < 0.5),
        "old": class_entry("old", [0.4, 0.5, 0.4, 0.5, 0.6], size=202),
    }


@pytest.fixture(scope="module")
def site(tmp_path_factory, class_entry, scene_entry, marked_up, rivals):
    published = [
        class_entry("mb-plus", [0.7] * 5, memory=4 * 10**8, seconds=9, **CIFAR),
        class_entry(
            "mb-plus", [0.65] * 5, params={"compression": 0, "a_long_name_of_a_setting": "x" * 40}, **CIFAR
        ),
        class_entry(
            "si",
            [0.5] * 5,
            memory=200_000,
            seconds=1,
            env_params={"backbone": "resnet18"},
            data="d",
            env="lab/Own-v0",
        ),
        class_entry("si", [0.5] * 5, memory=200_000, seconds=1, **CIFAR),
        class_entry("slow", [0.5] * 5, memory=9_000_000, passes=50, **CIFAR),
        class_entry("tuned", env=CIFAR["env"], env_params={"experiences": 25, "split": "validation"}),
        scene_entry("memoryless", [0] * 5, env="kenyon/SceneDetectionPaper-v0", ended_by="patience"),
        scene_entry("plastic", [14] * 3, env="kenyon/SceneDetectionPaper-v0"),
        *(
            class_entry(name, [score] * 5, env=env)
            for name, score in (("ewc", 0.5), ("der", 0.8))
            for env in standard_streams()
        ),
        *rivals.values(),
        marked_up,
    ]
    own = [class_entry("mine.py:Mine", [0.1] * 5, memory=10**7, **CIFAR)]
    mine, others = rank(own, published), rank(published)
    tables = mine + [table for table in others if table.name != mine[0].name]
    folder = tmp_path_factory.mktemp("site à part")
    build_site(tables, folder, guide())
    return folder


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(params=["disk", "http"])
def page(request, browser, site):
    """Fails the test on a script error, a missing file or a request that leaves the site."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        root = site.as_uri() if request.param == "disk" else f"http://127.0.0.1:{server.server_port}"
        page, faults = browser.new_page(), []
        page.on("pageerror", faults.append)
        page.on("response", lambda response: response.status < 400 or faults.append(response))
        page.on("request", lambda sent: sent.url.startswith((root, "data:", "blob:")) or faults.append(sent))
        page.goto(f"{root}/index.html")
        yield page
        page.close()
        server.shutdown()
    assert not faults


def follow(page, selector, text):
    page.locator(selector, has_text=text).first.click()
    page.wait_for_load_state()


def agents(page):
    return page.locator("tbody tr:visible .agent a").all_inner_texts()


def test_the_front_page_has_the_overall_ranking_and_a_true_card_for_each_benchmark(page):
    assert agents(page) == ["der", "ewc"]
    assert page.locator("#overall .score b").all_inner_texts() == ["0.800", "0.500"]
    card = page.locator(".tasks .card", has_text="SceneDetectionPaper").inner_text()
    assert "leaks the answer" in card and "14†" in card and "memoryless" not in card


def test_a_table_opens_on_each_methods_best_and_finds_a_method_by_its_name(page):
    follow(page, ".tasks .card", "SplitCIFAR100")
    assert agents(page) == ["mb-plus", "si", "slow", "mine.py:Mine"]
    assert page.locator("tr.own .agent a").all_inner_texts() == ["mine.py:Mine"]
    page.get_by_label("Every setting").check()
    assert agents(page).count("mb-plus") == 2
    page.get_by_role("searchbox").fill("si")  # which "compression" holds too
    assert agents(page) == ["si"]
    page.get_by_role("searchbox").fill("compress")
    assert agents(page) == ["mb-plus"]


def test_the_view_lives_in_the_address(page):
    follow(page, ".tasks .card", "SplitCIFAR100")
    page.get_by_role("combobox", name="Memory").select_option(label="at most 1 MB")
    page.get_by_role("button", name="Time").click()
    address = page.url
    assert agents(page) == ["si", "mb-plus"]
    follow(page, "tbody a:visible", "si")
    page.go_back()
    assert agents(page) == ["si", "mb-plus"]
    page.goto("data:,")
    page.goto(address)
    assert agents(page) == ["si", "mb-plus"]
    assert page.get_by_role("combobox", name="Memory").input_value() == "1000000"


def test_two_rows_ticked_by_keyboard_give_their_curves_and_difference(page, rivals):
    follow(page, ".tasks .card", "SplitDigits")
    page.get_by_label("Compare slda").focus()
    for key in "Space", "Tab", "Tab", "Space":
        page.keyboard.press(key)
    difference = paired_difference(rivals["slda"], rivals["ncm"], "final_accuracy")
    expect(page.locator(".verdict")).to_contain_text(f"slda minus ncm: {difference.mean:+.3f}")
    assert page.locator("#comparison figure").first.locator(".line").count() == 2
    page.reload()
    expect(page.locator(".verdict")).to_contain_text("slda minus ncm")


def test_the_pages_paired_difference_is_that_of_kenyon_compare(page, rivals):
    follow(page, ".tasks .card", "SplitDigits")
    script = """async (names) => {
        const pages = names.map((name) => byRank.find((row) => nameOf(row) === name).dataset.page);
        const found = pairedDifference(...await Promise.all(pages.map(loadEntry)), table.quantiles);
        return [found.mean, found.low, found.high];
    }"""
    for names in ("ncm", "slda"), ("few", "slda"), ("ncm", "old"):
        expected = paired_difference(*map(rivals.get, names), "final_accuracy")
        assert page.evaluate(script, list(names)) == pytest.approx([expected.mean, *expected.ci95])


def test_the_chart_has_clear_names_and_the_papers_figure_apart(page):
    follow(page, ".tasks .card", "SplitCIFAR100")
    y_at_70, y_at_50 = (
        float(page.locator(".dot", has_text=name).locator("circle").get_attribute("cy"))
        for name in ("mb-plus", "si")
    )
    y_at_35 = page.locator("path.cited").evaluate("path => path.getBBox().y")
    assert (y_at_35 - y_at_50) / (y_at_50 - y_at_70) == pytest.approx(0.15 / 0.2, abs=0.01)
    boxes = [name.bounding_box() for name in page.locator(".dot text").all()]
    assert len(boxes) == 4
    for a, b in combinations(boxes, 2):
        assert abs(a["y"] - b["y"]) > 12 or a["x"] > b["x"] + b["width"] or b["x"] > a["x"] + a["width"]
    assert "with replay" in page.locator("#reported").inner_text()


def test_an_entry_says_what_its_method_and_input_are_and_links_to_the_code(page):
    follow(page, ".tasks .card", "Own-v0")
    follow(page, "tbody a", "si")
    assert "frozen, pretrained" in page.locator(".summary").inner_text()
    figure = page.locator("figure", has_text="Learning curve")
    top = float(figure.locator(".height", has_text="1").last.get_attribute("y"))
    assert float(figure.locator("circle").first.get_attribute("cy")) == pytest.approx(top)
    follow(page, ".summary a", "gradient.si")
    assert "class SI(GradientAgent)" in page.locator("pre").inner_text()


def test_a_scene_table_explains_its_marks_and_an_empty_curve_says_why(page):
    follow(page, ".tasks .card", "SceneDetectionPaper")
    assert page.locator("tbody .score").all_inner_texts() == ["0", "14†"]
    assert "† The training budget ran out" in page.locator(".key").inner_text()
    follow(page, "tbody a", "memoryless")
    assert "No level was passed" in page.locator("#curves").inner_text()


def test_a_validation_table_says_so(page):
    follow(page, ".tasks .card", "SplitCIFAR100")
    follow(page, "li a", "validation")
    assert "not test results" in page.locator(".warning").inner_text()


def test_markup_in_an_entry_stays_text_and_the_entry_downloads_whole(page, marked_up):
    for selector in ".tasks .card", "tbody a":
        assert page.evaluate("[window.ran, document.images.length]") == [None, 0]
        follow(page, selector, "onerror")
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]
    assert page.locator("h1").inner_text() == MARKUP
    assert page.locator("pre").inner_text() == marked_up.provenance.command
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert read_entry(download.value.path()) == marked_up


@pytest.mark.parametrize("width", [390, 1280])
def test_no_page_is_wider_than_the_screen_and_names_stay_in_view(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == width
    follow(page, ".tasks .card", "SplitCIFAR100")
    page.get_by_label("Every setting").check()
    page.get_by_role("button", name="Time").click()
    assert 0 < page.locator("tbody a:visible").first.bounding_box()["x"] < width / 2
    assert page.evaluate("document.documentElement.scrollWidth") == width
    follow(page, "tbody tr:has(small:has-text('xxx')) a", "mb-plus")
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_pasting_a_command_can_start_nothing_but_kenyon(class_entry):
    def shown(command):
        return Guide().commands(class_entry(provenance={"command": command}))

    assert shown("kenyon run env mb --set 'widths=[1, 2]'") == "kenyon run env mb --set 'widths=[1, 2]'"
    assert shown("kenyon run env mb; echo $(date)\necho") == "kenyon run env 'mb;' echo '$(date)' echo"
    assert shown("echo hello") is None
    assert shown("kenyon run 'unclosed") is None


def test_no_published_entry_needs_data_that_its_page_does_not_make():
    commands = list(map(guide().commands, read_entries(PUBLISHED)[0]))
    assert any(command.startswith("kenyon embed cifar100") for command in commands)
    assert not any("DATA" in command for command in commands)


def test_a_thousand_experiences_make_small_pages(tmp_path, class_entry):
    rng = np.random.default_rng(0)
    run = ClassRun.of(
        [rng.random(count) for count in range(1, 1001)],
        test_sizes=[2] * 1000,
        seed=0,
        memory={},
        class_order=[],
    )
    runs = [run.model_copy(update={"seed": seed}) for seed in range(5)]
    build_site(rank([class_entry().model_copy(update={"runs": runs})]), tmp_path)
    assert sum(path.stat().st_size for path in tmp_path.rglob("*.*")) < 2e6


def test_a_rebuild_drops_its_old_pages_and_nobody_elses_files(tmp_path, class_entry):
    build_site(rank([class_entry("withdrawn")]), tmp_path)
    (tmp_path / "entries" / "notes.html").write_text("mine")
    build_site(rank([class_entry("kept")]), tmp_path)
    assert sorted(path.name[:19] for path in (tmp_path / "entries").glob("*.html")) == [
        "SplitDigits-v0_kept",
        "notes.html",
    ]
    (tmp_path / "index.html").write_text("my home page")
    with pytest.raises(EntryError, match="choose another folder"):
        build_site(rank([class_entry()]), tmp_path)
    assert (tmp_path / "index.html").read_text() == "my home page"
