import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from kenyon.agents.registry import BUILT_IN
from kenyon.analysis.suites import named_suites
from kenyon.envs.catalogue import environments

RUN = ("run", "kenyon/SplitDigits-v0", "guess.py:Guess")
OWN = ("run", "kenyon/ClassIncremental-v0", "guess.py:Guess", "--data")
SUITE = (
    '[[run]]\nenv = "SplitDigits-v0"\nagent = ["guess.py:Crash", "guess.py:Guess"]\ntune.rule = ["a", "b"]'
)


def test_json_is_alone_on_standard_output(kenyon):
    status, out, err = kenyon(
        *RUN, "--seeds", "3,5", "--env-set", "experiences=2", "--json", "--out", "dé jà/vu"
    )
    [file] = Path("dé jà/vu").glob("*.json")
    assert status == 0 and json.loads(out) == json.loads(file.read_text()) and "learning" in err
    assert json.loads(out)["seeds"] == [3, 5] and json.loads(out)["env"]["params"]["experiences"] == 2


def test_outside_code_is_reused_only_on_request(kenyon):
    trained = ["learning" in kenyon(*RUN, *fresh)[2] for fresh in ((), (), ["--reuse"], ["--fresh"])]
    assert trained == [True, True, False, True]


def test_a_suite_reports_a_failure_and_finishes_the_rest(kenyon):
    Path("mine.toml").write_text(SUITE)
    status, out, err = kenyon("suite", "mine.toml", "--json")
    assert status == 2 and [entry["agent"]["name"] for entry in json.loads(out)] == ["guess.py:Guess"]
    assert "KeyError: 'key' (guess.py, line 20, in learn)" in err and "Traceback" not in err
    assert {path.suffix for path in Path("results/mine/report").iterdir()} >= {".md", ".tex", ".png"}
    assert "rule=b" in Path("results/mine/report/tuning.csv").read_text()


def test_the_traceback_is_there_on_request(kenyon):
    assert "Traceback" in kenyon("run", "SplitDigits-v0", "guess.py:Crash", "--traceback")[2]


def test_list(kenyon):
    assert all(name in kenyon("list")[1] for name in (*environments(), *BUILT_IN))
    assert "experiences 25 Groups of classes" in " ".join(kenyon("list", "SplitCIFAR100-v0")[1].split())
    for name in "CUB200-v0", "cub200":
        assert all(text in kenyon("list", name)[1] for text in ("non-commercial", "C. Wah"))
    assert "ranks average_accuracy" in " ".join(kenyon("list", "CIFAR100Blurry-v0")[1].split())
    assert all("[[run]]" in kenyon("list", name)[1] for name in named_suites())
    assert "budget" in kenyon("list", "SceneDetection-v0")[1]
    assert (
        "Guesses among the classes seen.\n\nSettings (--set K=V)\n  rule  uniform"
        in kenyon("list", RUN[2])[1]
    )


def test_check_gives_its_verdict_as_a_status(kenyon):
    assert kenyon("check", "guess.py:Guess")[0] == 0
    status, out, _ = kenyon("check", "guess.py:Crash")
    assert status == 1 and "guess.py, line 20" in out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("run", "kenyon/SplitDigit-v0", "ncm"), "Did you mean 'kenyon/SplitDigits-v0'"),
        (("run", "CartPole-v1", "ncm"), "Unknown environment"),
        (("run", "ncm", "kenyon/SplitDigits-v0"), "Unknown environment"),
        (("run", "SplitDigits-v0", "nmc"), "Did you mean 'ncm'"),
        (("run", "SceneDetection-v0", "guess.py:Guess"), "asks for scenes"),
        (("run", "SplitDigits-v0", "guess.py:Crash", "--seeds", "1"), "KeyError"),
        ((*RUN, "--set", "rul=1"), "Did you mean 'rule'"),
        ((*RUN, "--set", "rule"), "NAME=VALUE"),
        ((*RUN, "--set", "experiences=2"), "--env-set"),
        ((*RUN, "--env-set", "experience=2"), "Did you mean 'experiences'"),
        ((*RUN, "--env-set", "experiences=0"), "from 1 to the 10 classes"),
        ((*RUN, "--env-set", "experiences=many"), "from 1 to the 10 classes"),
        ((*RUN, "--env-set", "data=5"), "path"),
        ((*RUN, "--env-set", "backbone=pixels"), "cannot apply"),
        ((*RUN, "--seeds", "0"), "1 to 1000 seeds"),
        ((*RUN, "--seeds", "-3"), "1 to 1000 seeds"),
        ((*RUN, "--seeds", "five"), "takes a count"),
        ((*RUN, "--jobs", "0"), "jobs must lie in 1..256"),
        ((*RUN, "--threads", "100000"), "threads must lie in 1..256"),
        ((*RUN, "--device", "abacus"), "--device cpu"),
        ((*RUN, "--out", "guess.py/results"), "Choose another --out"),
        (OWN[:-1], "--data PATH"),
        ((*OWN, "missing.npz"), "does not exist"),
        ((*OWN, "empty"), "empty"),
        ((*OWN, "cut.npz"), "cut.npz"),
        ((*OWN, "nan.npz"), "NaN"),
        (("suite", "missing.toml"), "no file missing.toml"),
        (("suite", "nonsense"), "Unknown suite"),
        (("suite", "empty"), "[[run]]"),
        (("suite", "nan.npz"), "UTF-8"),
        (("list", "mb-repaly"), "Did you mean 'mb-replay'"),
        (("check", "missing.py:Agent"), "no file missing.py"),
        (("check", "guess.py:Guess", "--env", "Familiarity-v0"), "asks for scenes"),
        (("verify", "missing.json"), "no such file"),
        (("verify", "empty"), "not a valid entry"),
    ],
)
def test_a_mistake_gets_a_short_message_and_leaves_no_entry(words, message, kenyon):
    np.savez("nan.npz", train_x=np.full((10, 2), np.nan), train_y=np.arange(10) % 2)
    Path("cut.npz").write_bytes(Path("nan.npz").read_bytes()[:200])
    Path("empty").touch()
    status, out, err = kenyon(*words)
    assert (status, out) == (2, "") and message in err and len(err.partition("Error: ")[2].splitlines()) == 1
    assert not list(Path().rglob("*.json"))


@pytest.mark.usefixtures("kenyon")
def test_past_a_limit_the_refusal_fits_in_little_memory():
    Path("vast.toml").write_text(SUITE + "".join(f"\ngrid.s{n} = [1, 2]" for n in range(60)))
    script = f"""
from kenyon.cli import main
for words in ({[*RUN, "--seeds", str(10**15)]}, ["suite", "vast.toml"], {[*RUN, "--jobs", str(10**9)]}):
    try: main(words)
    except SystemExit as stop: print(stop.code)
"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        capture_output=True,
        text=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (500_000_000, 500_000_000)),
    )
    assert done.stdout.split() == ["2"] * 3 and "memory" not in done.stderr


@pytest.mark.usefixtures("kenyon")
def test_closed_pipes_lose_no_entry():
    np.savez("data.npz", train_x=np.arange(40.0).reshape(20, 2), train_y=np.arange(20) % 2)
    Path("guess.py").write_text(Path("guess.py").read_text().replace('print("learning")', "pass"))
    reader, writer = os.pipe()
    os.close(reader)
    subprocess.run([sys.executable, "-m", "kenyon", *OWN, "data.npz"], stdout=writer, stderr=writer)
    os.close(writer)
    assert len(json.loads(next(Path("results").glob("*.json")).read_text())["seeds"]) == 5


def test_help_and_list_import_nothing_heavy():
    script = """
import contextlib, sys
from kenyon.cli import main
for words in (["--help"], ["--version"], ["list"], ["run", "--help"]):
    with contextlib.suppress(SystemExit): main(words)
print(sorted({"torch", "numba", "pandas", "scipy", "sklearn", "matplotlib"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("\n[]\n")
