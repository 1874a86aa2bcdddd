import json
from pathlib import Path

import numpy as np
import pytest

from kenyon.baselines.analytic.ncm import NCM
from kenyon.evaluation.protocols.classes.protocol import ClassProtocol
from kenyon.leaderboard.statistics import summarise

GUESS = ("--agent", "guess.py:Guess")


@pytest.fixture
def entry(kenyon):
    return json.loads(kenyon("run", "SplitDigits-v0", "guess.py:Guess", "--seeds", "2", "--json")[1])


@pytest.fixture
def verify(kenyon):
    def command(entry, *words):
        Path("entry.json").write_text(json.dumps(entry))
        status, out, err = kenyon("verify", "entry.json", *words)
        return status, out + err

    return command


def raise_figure(entry, metric, by):
    """Edits the last seed, and the mean and interval with it, as a careful forger would."""
    values = entry["metrics"][metric]["values"]
    entry["metrics"][metric] = summarise([*values[:-1], values[-1] + by]).model_dump()


@pytest.mark.parametrize(
    "words",
    [
        ("SplitDigits-v0", "replay", "--set", "buffer_size=50", "--env-set", "class_order=natural"),
        ("Familiarity-v0", "window", "--env-set", "max_interval=2"),
    ],
)
def test_a_registered_agents_entry_verifies(words, kenyon, verify):
    status, text = verify(json.loads(kenyon("run", *words, "--seeds", "7,", "--json")[1]))
    assert status == 0 and "1 of 1 seeds" in text


@pytest.mark.parametrize(
    ("metric", "by"),
    [("final_accuracy", 1e-4), ("forgetting", -0.01), ("passes", -0.5), ("memory_bytes", -500)],
)
def test_an_edited_metric_fails(metric, by, entry, verify):
    raise_figure(entry, metric, by)
    status, text = verify(entry, *GUESS)
    assert status in (1, 2) and metric in text


def test_an_edited_cell_fails(entry, verify):
    entry["runs"][1]["class_order"][0] = "another"
    status, text = verify(entry, *GUESS)
    assert status == 1 and "seed 1: class_order[0]" in text
    assert "on 1 of 2 seeds" in verify(entry, *GUESS, "--seeds", "1")[1]


def test_a_tolerance_allows_that_much_and_no_more(entry, verify):
    raise_figure(entry, "passes", 0.005)
    assert [verify(entry, *GUESS, "--tolerance", allowed)[0] for allowed in (0.001, 0.01)] == [1, 0]


@pytest.mark.parametrize("part", ["agent", "protocol"])
def test_an_earlier_version_is_named(part, kenyon, verify, monkeypatch):
    entry = json.loads(kenyon("run", "SplitDigits-v0", "ncm", "--seeds", "1", "--json")[1])
    monkeypatch.setattr(NCM if part == "agent" else ClassProtocol, "version", 99)
    assert f"from an earlier version of its {part}" in verify(entry)[1]


def test_a_released_entry_verifies(verify):
    [path] = (Path(__file__).parents[1] / "leaderboard" / "format-1").glob("*Digits*.json")
    entry = json.loads(path.read_text())
    assert verify(entry, "--tolerance", "0.5")[0] == 0


def test_dropping_the_reason_for_no_rank_fails(entry, verify):
    Path("guess.py").write_text(Path("guess.py").read_text() + "Guess.unranked = 'a bound'")
    status, text = verify(entry, *GUESS)
    assert status == 1 and "a bound" in text


def test_a_harmless_edit_is_only_noted(entry, verify):
    edited = (
        Path("guess.py")
        .read_text()
        .replace('rule="uniform"):', 'rule="uniform", new=1):\n        self.new = 1')
    )
    Path("guess.py").write_text(edited)
    status, text = verify(entry, *GUESS)
    assert status == 0 and "code has changed" in text and "predates the agent's new" in text


def test_no_code_runs_that_only_the_entry_names(entry, verify):
    Path("trap.py").write_text("open('sprung', 'w')")
    entry["agent"]["name"] = "trap.py:Agent"
    status, text = verify(entry)
    assert status == 2 and "--agent" in text
    for part, name, value in (
        ("agent", "model", "trap:make"),
        ("agent", "model", "trap.py:1"),
        ("env", "data", "guess.py"),
        ("env", "backbone", "local-dir:."),
    ):
        forged = entry | {"agent": entry["agent"] | {"name": "finetune", "params": {}}}
        forged[part] = forged[part] | {"params": forged[part]["params"] | {name: value}}
        status, text = verify(forged)
        assert status == 2 and "may name code or a file" in text
    assert verify(entry | {"env": entry["env"] | {"id": "trap:Env-v0"}}, *GUESS)[0] == 2
    assert not Path("sprung").exists()


def test_the_user_can_vouch_for_a_setting_but_not_change_it(kenyon, verify):
    entry = json.loads(kenyon("run", "SplitDigits-v0", "guess.py:Guess", "--set", "rule=a:b", "--json")[1])
    assert [verify(entry, *GUESS, "--set", rule)[0] for rule in ("rule=a:b", "rule=other")] == [0, 2]


def test_other_data_is_refused(kenyon, verify):
    for name, shift in (("mine", 0), ("other", 1)):
        np.savez(name, train_x=np.arange(40.0).reshape(20, 2) + shift, train_y=np.arange(20) % 2)
    entry = json.loads(
        kenyon("run", "ClassIncremental-v0", "guess.py:Guess", "--data", "mine.npz", "--json")[1]
    )
    assert verify(entry, *GUESS, "--data", "mine.npz")[0] == 0
    for words in ((), ("--data", "other.npz")):
        status, text = verify(entry, *GUESS, *words)
        assert status == 2 and "--data" in text
