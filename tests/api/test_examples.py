import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("file", "metric", "at_least"),
    [
        ("numpy_agent.py", "final_accuracy", 0.85),
        ("torch_agent.py", "final_accuracy", 0.7),
        ("avalanche_strategy.py", "final_accuracy", 0.6),
        ("scene_agent.py", "r_max", 8),
        ("gru_agent.py", "accuracy_at_r_max", 0.7),
    ],
)
def test_an_agent_passes_the_checks_and_its_own_command_works(file, metric, at_least, kenyon):
    if "avalanche" in file:
        pytest.importorskip("avalanche")
    shutil.copy(EXAMPLES / file, file)
    words = shlex.split(re.search(r'Run: kenyon ([^"\n]*)', Path(file).read_text())[1])
    assert kenyon("check", words[2])[0] == 0
    assert json.loads(kenyon(*words, "--seeds", "1", "--json")[1])["metrics"][metric]["mean"] >= at_least


def installed(example, tmp_path):
    """A folder that holds the example as an installed package."""
    folder = shutil.copytree(EXAMPLES / example, tmp_path / example)
    build = "from setuptools import build_meta; build_meta.prepare_metadata_for_build_wheel('.')"
    subprocess.run([sys.executable, "-c", build], cwd=folder, check=True, capture_output=True)
    return folder


def test_a_plug_in_adds_a_protocol_and_the_board_needs_none_of_it(kenyon, tmp_path):
    Path("recall.toml").write_text(
        '[[run]]\nenv = "recall/AssociativeRecall-v0"\nagent = "outer-product"\ntune.decay = [0.5, 1.0]'
    )
    script = """
import glob, gymnasium as gym, pytest
from gymnasium.utils.env_checker import check_env

check_env(gym.make("kenyon:recall/AssociativeRecall-v0").unwrapped, skip_render_check=True)
assert gym.make_vec("recall/AssociativeRecall-v0", 2, pairs=5).reset(seed=0)[0].shape == (2, 64)

from kenyon.cli import main
def kenyon(*words):
    with pytest.raises(SystemExit, match="^0$"): main(list(words))

kenyon("list", "recall/AssociativeRecall-v0")
kenyon("check", "outer-product")
kenyon("run", "recall/AssociativeRecall-v0", "outer-product", "--set", "decay=0.9", "--jobs", "2")
kenyon("verify", *glob.glob("results/*.json"))
kenyon("suite", "recall.toml")
"""
    with_plug_in = os.environ | {"PYTHONPATH": str(installed("recall_plugin", tmp_path))}
    done = subprocess.run([sys.executable, "-c", script], env=with_plug_in, capture_output=True, text=True)
    assert done.returncode == 0 and "Pairs to store" in done.stdout, done.stderr

    assert kenyon("list", "recall/AssociativeRecall-v0")[0] == 2
    status, out, _ = kenyon("board", "results", "--html", "site")
    assert status == 0 and "Pairs recalled" in out and "Pairs recalled" in Path("site/index.html").read_text()
    assert re.search(r"^1 .*decay=1\b.*\n2 .*decay=0.9", out, re.MULTILINE)


def test_the_plug_in_is_found_by_its_entry_point(kenyon, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(installed("plugin", tmp_path))
    assert "nearest-sample" in kenyon("list")[1]
    entry = json.loads(kenyon("run", "kenyon/SplitDigits-v0", "nearest-sample", "--json")[1])
    assert entry["agent"]["name"] == "nearest-sample" and entry["metrics"]["final_accuracy"]["mean"] > 0.85
    assert kenyon("verify", *Path("results").glob("*.json"))[0] == 0


def test_online_sgd_earns_rewards_and_forgets():
    left = runpy.run_path(EXAMPLES / "gym_classes.py")
    assert left["info"]["accuracy"] > 0.9 and max(left["held_out"][:-1]) < 0.1


def test_a_memory_solves_scenes():
    assert runpy.run_path(EXAMPLES / "gym_scenes.py")["info"]["accuracy"] == 1
