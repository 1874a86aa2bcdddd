import json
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
    ],
)
def test_an_agent_passes_the_checks_and_its_own_command_works(file, metric, at_least, kenyon):
    if "avalanche" in file:
        pytest.importorskip("avalanche")
    shutil.copy(EXAMPLES / file, file)
    words = shlex.split(re.search(r'Run: kenyon ([^"\n]*)', Path(file).read_text())[1])
    assert kenyon("check", words[2])[0] == 0
    assert json.loads(kenyon(*words, "--seeds", "1", "--json")[1])["metrics"][metric]["mean"] >= at_least


def test_the_plug_in_is_found_by_its_entry_point(kenyon, tmp_path, monkeypatch):
    folder = shutil.copytree(EXAMPLES / "plugin", tmp_path / "plugin")
    build = "from setuptools import build_meta; build_meta.prepare_metadata_for_build_wheel('.')"
    subprocess.run([sys.executable, "-c", build], cwd=folder, check=True, capture_output=True)
    monkeypatch.syspath_prepend(folder)
    assert "nearest-sample" in kenyon("list")[1]
    entry = json.loads(kenyon("run", "kenyon/SplitDigits-v0", "nearest-sample", "--json")[1])
    assert entry["agent"]["name"] == "nearest-sample" and entry["metrics"]["final_accuracy"]["mean"] > 0.85
    assert kenyon("verify", *Path("results").glob("*.json"))[0] == 0


def test_online_sgd_earns_rewards_and_forgets():
    left = runpy.run_path(EXAMPLES / "gym_classes.py")
    assert left["info"]["accuracy"] > 0.9 and max(left["held_out"][:-1]) < 0.1


def test_a_memory_solves_scenes():
    assert runpy.run_path(EXAMPLES / "gym_scenes.py")["info"]["accuracy"] == 1
