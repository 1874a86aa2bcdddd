"""Following a run from TensorBoard, Weights & Biases and pandas."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import kenyon
from kenyon.cli import main
from kenyon.leaderboard.store import read_entries


def test_tensorboard_reads_each_seeds_curves_once_however_often_it_ran(tmp_path):
    reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    words = ["run", "SplitDigits-v0", "ncm", "--seeds", "2", "--jobs", "2", "--fresh"]
    for _ in range(2):
        with pytest.raises(SystemExit, match="0"):
            main([*words, "--out", str(tmp_path / "out"), "--tensorboard", str(tmp_path / "logs")])
    entry = read_entries(tmp_path / "out")[0][0]
    for run, final in zip(entry.runs, entry.score.values, strict=True):
        (folder,) = tmp_path.glob(f"logs/ncm_on_*/seed-{run.seed}")
        log = reader.EventAccumulator(str(folder)).Reload()
        assert [point.step for point in log.Scalars("accuracy")] == [1, 2, 3, 4, 5]
        assert log.Scalars("accuracy")[-1].value == pytest.approx(final)
        first = [point.value for point in log.Scalars("by_experience/0")]
        assert first == pytest.approx([row[0] for row in run.accuracy_matrix])


def test_the_manuals_lines_for_weights_and_biases_work_offline(tmp_path):
    pytest.importorskip("wandb")
    page = (Path(__file__).parents[2] / "docs" / "networks.md").read_text("utf-8")
    (lines,) = re.findall(r"```py\n(import wandb.*?)```", page, re.DOTALL)
    offline = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "HOME": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", lines], cwd=tmp_path, env=os.environ | offline, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    (log,) = tmp_path.glob("wandb/offline-run-*/*.wandb")
    assert b"seed 1/accuracy" in log.read_bytes()


def test_a_summary_reaches_the_frame(tmp_path):
    entry = kenyon.evaluate("SplitDigits-v0", "randumb", 2, {"units": 50}, out=tmp_path)
    ridges = [run.summary["ridge"] for run in entry.runs]
    assert kenyon.load_entries(tmp_path)["summary.ridge"].item() == pytest.approx(sum(ridges) / 2)
