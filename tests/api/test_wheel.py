"""The built wheel, away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCE = "api", "data", "envs", "agents", "baselines", "leaderboard", "evaluation", "analysis"


def test_the_wheel_is_whole_and_its_metrics_are_right(tmp_path):
    source, installed = tmp_path / "source", tmp_path / "installed"
    for folder in SOURCE:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, source)
    expected = {
        f"kenyon/{path.relative_to(source).as_posix().removeprefix('api/')}"
        for path in source.glob("*/**/*.*")
        if path.name != ".lock"
    }
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("kenyon/")} == expected
        wheel.extractall(installed)

    script = """
import sys, pytest, gymnasium, kenyon.leaderboard.schema as metrics
assert metrics.__file__.startswith(sys.argv[1])
gymnasium.make("kenyon:kenyon/SceneDetection-v0").reset()
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", "test_metrics.py"]))
"""
    shutil.copy(ROOT / "tests" / "evaluation" / "test_metrics.py", tmp_path)
    environment = os.environ | {"PYTHONPATH": str(installed)}
    subprocess.run([sys.executable, "-c", script, installed], check=True, cwd=tmp_path, env=environment)
