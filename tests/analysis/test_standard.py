"""`kenyon suite standard`, on 100 small classes and a stand-in for PACS."""

import csv
import math

import numpy as np
import pytest
from scipy import stats

import kenyon
from kenyon.agents.registry import BUILT_IN
from kenyon.analysis.reports.lookup import SuiteEntries, requests_of
from kenyon.analysis.suites import tables_and_figures
from kenyon.cli import main
from kenyon.data import datasets
from kenyon.data.errors import DownloadError
from kenyon.leaderboard import store
from kenyon.leaderboard.overall import overall_score

STREAMS = ["Inc10", "Base50", "FewShot", "LongTail", "Blurry", "PACSDomains"]
MINE = """
from kenyon.baselines.analytic.ncm import NCM
class Mine(NCM): pass
"""


def blobs(classes, count):
    rng, y = np.random.default_rng(0), np.arange(count) % classes
    train_x, test_x = rng.random((classes, 8))[y] + rng.random((2, count, 8)) * (0.6 + 4 / classes)
    return {"train_x": train_x, "train_y": y, "test_x": test_x, "test_y": y}


@pytest.fixture
def standard(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.savez("cifar.npz", **blobs(100, 700))
    domains = dict.fromkeys(["train_domain", "test_domain"], np.arange(280) % 4)
    pacs = kenyon.DataSet("pacs", lambda: blobs(7, 280) | domains)
    monkeypatch.setitem(datasets.DATA_SETS, "pacs", pacs)

    def run(words, out="out"):
        with pytest.raises(SystemExit) as stop:
            main(["suite", "standard", "--data", "cifar.npz", "--no-weights", "--out", out, *words.split()])
        return stop.value.code, *capsys.readouterr()

    monkeypatch.setattr("kenyon.leaderboard.reports.export.save_figure", lambda *_: None)  # which is slow
    return run


def overall_rows(folder):
    with (folder / "report" / "overall.csv").open(encoding="utf-8") as file:
        return {row["Agent"]: row for row in csv.DictReader(file)}


def test_the_overall_score_is_the_mean_of_the_six_ranking_metrics(standard, tmp_path, monkeypatch):
    loads, load = [], datasets.load_dataset
    monkeypatch.setattr(datasets, "load_dataset", lambda *a, **k: loads.append(a) or load(*a, **k))
    status, printed, _ = standard("--only ncm --seeds 2")
    entries = {e.env.id[7:-3].removeprefix("CIFAR100"): e for e in store.read_entries(tmp_path / "out")[0]}
    assert status == 0 and len(loads) <= 3
    assert [entries[name].env.other_data for name in STREAMS] == [True] * 5 + [False]
    ranking = [f"{'average' if name in ('Base50', 'Blurry') else 'final'}_accuracy" for name in STREAMS]
    values = np.array([entries[name].metrics[m].values for name, m in zip(STREAMS, ranking, strict=True)])
    row = overall_rows(tmp_path / "out")["ncm"]
    assert row["Overall"].startswith(f"{values.mean():.3f} ± ") and row["Overall"] in printed
    assert [row[name] for name in STREAMS] == [f"{mean:.3f}" for mean in values.mean(1)]
    assert "other data" in row["Notes"] and "only 2 of 5 seeds" in row["Notes"]

    # The whole suite's report, with these entries in every agent's place.
    runs = requests_of("standard")
    named = [
        entry.model_copy(update={"suite_runs": [name for name in runs if runs[name].env == entry.env.id]})
        for entry in entries.values()
    ]
    parts = dict(tables_and_figures("standard", named))
    assert parts.keys() == {"overall", "overrides", *STREAMS}
    assert parts["overall"]["Overall"][0] == row["Overall"]
    with pytest.raises(kenyon.UserError, match="lacks"):
        tables_and_figures("standard", named[:1])
    in_part = dict(tables_and_figures("standard", named[:2], in_part=True))
    assert in_part.keys() == {"overall", "overrides", *list(entries)[:2]}


def test_every_agent_for_features_runs_each_stream_once_with_its_best_candidate():
    tuning = SuiteEntries("standard-tuning", store.read_entries(store.PUBLISHED / "validation")[0]).runs
    best = {}
    for request, entry in sorted(tuning, key=lambda run: run[1].score.mean):
        if "experiences" not in request.env_params:
            best[request.agent] = {k: v for k, v in entry.agent.changed.items() if k != "wiring"}
    requests = [*requests_of("standard").values(), *requests_of("standard-extras").values()]
    agents = [name for name, agent in BUILT_IN.items() if agent.task == "classes" and not agent.needs_pixels]
    assert sorted(request.agent for request in requests) == sorted(agents * len(STREAMS))
    assert set(agents) - best.keys() == {"ranpac", "fly-cl", "randumb"}  # which choose their own ridge
    for request in requests:
        given = {name: value for name, value in request.agent_params.items() if name != "ridge_every"}
        assert given == best.get(request.agent, {}), request.suite_run


def test_streams_on_one_test_set_do_not_narrow_the_interval():
    settings = {"data": blobs(7, 2800), "experiences": 1}  # so that the seeds agree
    entry = kenyon.evaluate("ClassIncremental-v0", "ncm", 2, env_params=settings)
    assert overall_score([entry] * 5).ci95 == pytest.approx(entry.score.ci95)
    elsewhere = entry.model_copy(update={"env": entry.env.model_copy(update={"data": "other"})})
    accuracy = entry.score.mean
    binomial = stats.norm.ppf(0.975) * math.sqrt(accuracy * (1 - accuracy) / 2800)
    margin = overall_score([entry] * 5 + [elsewhere]).margin
    assert margin == pytest.approx(binomial * math.hypot(5, 1) / 6, rel=0.05)


def test_the_spread_of_the_seeds_is_in_the_interval():
    settings = {"data": blobs(7, 2800), "shots": 1}
    entry = kenyon.evaluate("ClassIncremental-v0", "ncm", 3, env_params=settings)
    assert overall_score([entry] * 6).ci95 == pytest.approx(entry.score.ci95)
    assert entry.score.margin > 0.03


def test_your_agent_is_set_among_what_is_published(standard, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(MINE)
    _, _, errors = standard("--agent mine.py:Mine --seeds 1")
    assert "No published entry" in errors and list(overall_rows(tmp_path / "out")) == ["mine.py:Mine"]
    standard("--only ncm --seeds 1 --no-report", out="published")
    monkeypatch.setattr(store, "PUBLISHED", tmp_path / "published")
    status, _, errors = standard("--agent mine.py:Mine --seeds 1 --reuse")
    rows = overall_rows(tmp_path / "out")
    assert status == 0 and "No published entry" not in errors, errors
    assert rows["ncm"]["Overall"] == rows["mine.py:Mine"]["Overall"]
    assert "published" in rows["ncm"]["Notes"] and "published" not in rows["mine.py:Mine"]["Notes"]


def test_without_pacs_the_other_streams_run_and_there_is_no_overall_score(standard, tmp_path, monkeypatch):
    def fail():
        raise DownloadError("The download of pacs failed.")

    monkeypatch.setitem(datasets.DATA_SETS, "pacs", kenyon.DataSet("pacs", fail))
    status, _, errors = standard("--only ncm --seeds 1")
    assert status == 2 and errors.index("download of pacs failed") < errors.index("seed 0")
    row = overall_rows(tmp_path / "out")["ncm"]
    assert row["Overall"] == row["PACSDomains"] != row["Inc10"] and "lacks PACSDomains" in row["Notes"]
