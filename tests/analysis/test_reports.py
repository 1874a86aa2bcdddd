"""The named suites' reports, on the published entries and on those that `kenyon suite` has just made."""

import csv
import re

import numpy as np
import pytest

from kenyon.analysis.reports.lookup import CIFAR100, SuiteEntries
from kenyon.analysis.suites import named_suites, tables_and_figures
from kenyon.cli import main
from kenyon.envs import UserError
from kenyon.leaderboard.store import PUBLISHED, read_entries


@pytest.fixture(scope="module")
def published():
    return read_entries(PUBLISHED)[0]


@pytest.fixture
def run_suite(tmp_path):
    """Runs a suite on 100 small classes, and returns a reader of its tables and its entries."""
    rng, arrays = np.random.default_rng(0), {}
    centres = rng.random((100, 12), np.float32)
    for split, count in ("train", 600), ("test", 200):
        labels = np.arange(count) % 100
        arrays |= {
            f"{split}_x": centres[labels] + rng.random((count, 12), np.float32) / 2,
            f"{split}_y": labels,
        }
    np.savez(tmp_path / "data.npz", **arrays)

    def table(name):
        with (tmp_path / "out" / "report" / f"{name}.csv").open(encoding="utf-8") as file:
            return {row[0]: row[1:] for row in csv.reader(file)}

    def run(words):
        places = ["--data", str(tmp_path / "data.npz"), "--out", str(tmp_path / "out")]
        with pytest.raises(SystemExit) as stop:
            main(["suite", *words.split(), *places, "--seeds", "1", "--no-weights"])
        assert stop.value.code == 0
        return table, read_entries(tmp_path / "out")[0]

    return run


def test_every_suite_file_is_named():
    files = named_suites().values()
    assert set(files) == set(next(iter(files)).parent.glob("*.toml"))


def test_a_run_is_found_by_its_name_alone(published):
    suite = SuiteEntries("mushroom-paper", published)
    offline = suite.find(CIFAR100, "mb", experiences=1, epochs=50, sparsity=1)
    assert (offline.env.changed, offline.agent.changed) == ({"experiences": 1}, {"epochs": 50, "sparsity": 1})

    others = [entry for entry in published if entry is not offline]
    name = "mushroom-paper: SplitCIFAR100-v0 mb epochs=50 experiences=1 sparsity=1"
    with pytest.raises(UserError, match=f"lacks 1 of its .*{name}.*kenyon suite mushroom-paper"):
        SuiteEntries("mushroom-paper", [*others, offline.model_copy(update={"suite_runs": []})])
    with pytest.raises(UserError, match=f"Several entries .*{name}"):
        SuiteEntries("mushroom-paper", [*published, offline])


def test_entries_on_two_sets_of_data_make_no_ranking(published):
    ncm = SuiteEntries("classes", published).find(CIFAR100, "ncm")
    moved = ncm.model_copy(update={"env": ncm.env.model_copy(update={"data": "other"})})
    with pytest.raises(UserError, match="two tables"):
        tables_and_figures("classes", [moved if entry is ncm else entry for entry in published])


def test_a_report_gives_each_row_its_own_entry(run_suite, tmp_path):
    table, entries = run_suite("mb-plus")
    (rank_4,) = (entry for entry in entries if entry.agent.changed == {"rank": 4})
    assert table("ablations")["4 axes a class"][0].startswith(f"{rank_4.score.mean:.3f} ± ")
    assert len({row[-1] for row in table("ablations").values()}) > 2
    assert not list(tmp_path.glob("out/report/overrides.*"))


def test_a_report_names_the_runs_that_were_overridden(run_suite):
    table, _ = run_suite("mushroom-paper --set cells=200 --set epochs=1 --env-set experiences=2")
    assert table("figure-2")["Offline, 50 epochs"][1] == table("figure-2")["Incremental"][1]
    run = "mushroom-paper: SplitCIFAR100-v0 mb epochs=50 experiences=1 sparsity=0.01"
    assert table("overrides")[run] == ["experiences=2, cells=200, epochs=1"]


def test_an_interval_on_the_last_experience_counts_its_few_test_samples(published):
    entry = SuiteEntries("mushroom-paper", published).find(CIFAR100, "mb", sparsity=0.01)
    last = np.array([run.accuracy_matrix[-1][-1] for run in entry.runs])
    of_seeds = 2.776 * last.std(ddof=1) / 5**0.5
    of_samples = 1.96 * (last.mean() * (1 - last.mean()) / 400) ** 0.5
    cell = dict(tables_and_figures("mushroom-paper", published))["recency"]["Last experience"][0]
    shown = [float(figure) for figure in cell.split(" ± ")]
    assert shown == pytest.approx([last.mean(), np.hypot(of_seeds, of_samples)], abs=0.008)


def test_a_tuning_report_gives_the_best_candidate_and_then_every_other(run_suite):
    table, entries = run_suite("mushroom-tuning --set cells=400 --env-set experiences=2")
    for agent in {entry.agent.name for entry in entries}:
        settings, accuracy, others = table("candidates")[agent]
        best = {name: float(value) for name, value in (pair.split("=") for pair in settings.split(", "))}
        own = [entry for entry in entries if entry.agent.name == agent]
        (winner,) = (entry for entry in own if best.items() <= entry.agent.params.items())
        scores = sorted(f"{entry.score.mean:.3f}" for entry in own)
        assert accuracy[:5] == f"{winner.score.mean:.3f}" == scores[-1]
        assert sorted(re.findall(r"\((.*?)\)", others)) == scores[:-1]
