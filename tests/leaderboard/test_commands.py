"""`kenyon board` and `kenyon compare`, as a user types them."""

import csv
import json
import subprocess
import sys

import pytest

from kenyon.cli import main
from kenyon.leaderboard import comparison, store
from kenyon.leaderboard.store import save_entry


@pytest.fixture
def kenyon(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder, and returns its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in words])
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def results(tmp_path, class_entry, scene_entry):
    folder = tmp_path / "mes résultats"
    save_entry(class_entry("ncm", [0.5, 0.6, 0.7, 0.6, 0.6]), folder)
    save_entry(class_entry("=cmd()\x1b[2J", [0.2, 0.2, 0.3, 0.2, 0.2]), folder)
    save_entry(scene_entry("window", [8] * 5, ended_by="max_interval", unranked="a lookup table"), folder)
    save_entry(scene_entry(scores=[0]), folder)
    return folder


def test_the_board_ranks_and_explains_and_shows_the_rest_of_a_spoiled_folder(kenyon, results):
    (results / "future.json").write_text('{"schema": 3}')
    status, out, err = kenyon("board", results)
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert status == 0
    assert "1 ncm 0.600 ± 0.088 0.800 0.400 1 kB 1.0 2.0 s" in lines
    assert "10,000 test samples" in lines
    assert "– window ≥ 8 1.000 15 kB unranked: a lookup table" in lines
    assert r"=cmd()\x1b[2J" in out
    assert "future.json: schema 3 is newer" in err
    assert kenyon("board", results, "--strict")[0] == 2


def test_the_board_writes_its_csv_site_and_exports(kenyon, results, tmp_path):
    assert kenyon("board", results, "--csv", "a/b.csv", "--html", "site", "--export", "paper")[0] == 0
    rows = list(csv.DictReader((tmp_path / "a/b.csv").read_text(encoding="utf-8").splitlines()))
    assert [(row["rank"], row["agent"]) for row in rows[:2]] == [("1", "ncm"), ("2", r"'=cmd()\x1b[2J")]
    assert float(rows[0]["final_accuracy"]) == pytest.approx(0.6)
    assert len(list(tmp_path.glob("site/entries/*.html"))) == 4
    suffixes = sorted(path.suffix for path in tmp_path.glob("paper/SplitDigits*"))
    assert suffixes == [".csv", ".md", ".pdf", ".png", ".svg", ".tex"]
    assert "has 10,000 samples" in next(tmp_path.glob("paper/SplitDigits*.md")).read_text(encoding="utf-8")


def test_a_long_board_is_cut_to_its_main_tables_and_says_what_it_left_out(kenyon, tmp_path, class_entry):
    for k in range(70):
        save_entry(class_entry(f"try-{k}", [k / 100]), tmp_path)
    save_entry(class_entry("ranked", [0.01] * 5), tmp_path)
    save_entry(class_entry("offline", env_params={"experiences": 1}), tmp_path)
    brief, full = kenyon("board", ".")[1], kenyon("board", ".", "--all")[1]
    assert (brief.count("try-"), full.count("try-")) == (5, 70)
    assert all(part in brief for part in ("1     ranked", "try-69", "65 more", "(experiences=1): 1 entry"))
    assert "offline" in full


def test_own_entries_are_ranked_among_the_published_of_their_task(
    kenyon, results, tmp_path, monkeypatch, class_entry
):
    monkeypatch.setattr(store, "PUBLISHED", tmp_path / "published")
    save_entry(class_entry("champion", [0.9] * 5), store.PUBLISHED)
    save_entry(class_entry("elsewhere", data="other"), store.PUBLISHED)
    out = kenyon("board", results, "--published", "--env", "digits")[1]
    assert "1     champion" in out and "2     ncm" in out
    assert "elsewhere" not in out and "window" not in out


@pytest.mark.parametrize(
    ("mine", "parts"),
    [
        ({"data": "mine"}, ["fingerprint mine", "fingerprint theirs", "leave --data out", "kenyon embed"]),
        (
            {"env_params": {"experiences": 2}},
            ["experiences=2", "`kenyon run kenyon/SplitDigits-v0 ncm --seeds 5`"],
        ),
        ({"protocol_version": 0}, ["version 0 of", "upgrade kenyon"]),
        ({"protocol_version": 2}, ["has been replaced", "run the other agents yourself"]),
        ({"env": "lab/Halves-v0"}, ["Nothing is published on lab/Halves-v0"]),
    ],
)
def test_where_no_published_entry_joins_it_says_why_and_what_to_run(
    kenyon, tmp_path, monkeypatch, class_entry, mine, parts
):
    for module in (store, comparison):
        monkeypatch.setattr(module, "PUBLISHED", tmp_path / "published")
    save_entry(class_entry("champion", data="theirs"), store.PUBLISHED)
    path = save_entry(class_entry(**{"data": "theirs"} | mine), tmp_path / "mine")
    for said in (kenyon("board", "mine", "--published")[1], kenyon("compare", "champion", path)[2]):
        assert [part for part in parts if part not in said] == []


def test_the_board_says_that_there_are_older_versions_and_all_lists_them(kenyon, tmp_path, class_entry):
    for version in (1, 2):
        save_entry(class_entry("[red]mine:smile:", [version / 10] * 5, agent={"version": version}), tmp_path)
    brief, full = kenyon("board", ".")[1], kenyon("board", ".", "--all")[1]
    assert "1     [red]mine:smile:  0.200" in brief and "0.100 ±" not in brief
    assert "not shown: 1 of [red]mine:smile:" in brief
    assert "0.100 ±" in full and "version=1; unranked: an older version" in full


def test_every_command_works_on_a_protocol_that_is_not_installed(kenyon, tmp_path, recall_entry):
    paths = [
        save_entry(entry, tmp_path / "in") for entry in (recall_entry("a", [0.5] * 5), recall_entry("b"))
    ]
    status, out, _ = kenyon(
        "board", "in", "--strict", "--html", "site", "--export", "paper", "--csv", "b.csv"
    )
    assert status == 0
    assert "Rank Agent Recall loss Pairs Memory 1 b 0.250 2 k 500 B 2 a" in " ".join(out.split())
    assert "Recall loss (lower is better)" in next(tmp_path.glob("site/tables/*")).read_text(encoding="utf-8")
    assert "better" in kenyon("compare", *paths)[1]


def test_the_board_imports_nothing_slow(results):
    slow = "{'torch', 'numba', 'pandas', 'scipy.stats', 'matplotlib', 'jinja2', 'filelock'}"
    script = f"import sys, kenyon.cli\ntry: kenyon.cli.main()\nfinally: assert not {slow} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script, "board", results], check=True, capture_output=True)


@pytest.mark.parametrize(
    ("task", "gain", "figures"),
    [("SplitDigits", 0.38, ["learning", "matrices", "retention"]), ("Scene", 8, ["intervals", "learning"])],
)
def test_compare_prints_paired_differences_and_saves_figures(kenyon, results, tmp_path, task, gain, figures):
    status, out, _ = kenyon("compare", *sorted(results.glob(f"{task}*.json")), "--out", "out", "--json")
    assert status == 0
    assert json.loads(out)["differences"][0]["mean"] == pytest.approx(gain)
    assert sorted(path.stem for path in tmp_path.glob("out/*.pdf")) == ["differences", *figures]


def test_compare_gives_a_verdict_in_words(kenyon, results):
    status, out, _ = kenyon("compare", *sorted(results.glob("Split*.json"), reverse=True))
    assert status == 0
    assert "against ncm" in out
    assert "Final accuracy 0.220 0.600 −0.380 ± 0.057 5 worse" in " ".join(out.split())


def test_mistakes_get_one_line_and_status_2(kenyon, results, tmp_path):
    scenes, *_, digits = sorted(results.glob("*.json"))
    (tmp_path / "empty").mkdir()
    for words, cause in [
        (["board", "nowhere"], "no such folder"),
        (["board", "empty"], "holds no entries"),
        (["board", digits], "not a folder"),
        (["board", results, "--env", "cifar"], "matches none of"),
        (["board", results, "--csv", "empty"], "empty"),
        (["board", results, "--html", digits], digits.name),
        (["compare", digits], "2 to 8 entries"),
        (["compare", digits, "gone.json"], "gone.json: no such file"),
        (["compare", digits, scenes], "cannot be compared"),
    ]:
        status, out, err = kenyon(*words)
        assert (status, out, err.count("\n")) == (2, "", 1)
        assert cause in err
