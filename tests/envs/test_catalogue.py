"""A user's environment gets every view and every command from one call."""

import os
import subprocess
import sys
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

import kenyon
from kenyon.data.datasets import load_dataset
from kenyon.envs import catalogue
from kenyon.envs.classes.scenarios import scenario_class
from kenyon.envs.classes.stream import ClassStream
from kenyon.evaluation.check import check_agent
from kenyon.evaluation.protocols.classes.protocol import ClassProtocol

ID = "lab/Mine-v0"
LABELS = np.arange(60) % 4
ARRAYS = {"train_x": np.c_[LABELS, np.arange(60) / 1000], "train_y": LABELS}


def halves(labels, rng):
    return np.array_split(rng.permutation(len(labels)), 2)


@pytest.fixture
def register(monkeypatch):
    monkeypatch.setattr(catalogue, "_environments", catalogue.environments())
    yield partial(kenyon.register_env, ID)
    gym.registry.pop(ID, None)


def test_a_scenario_gets_every_view_of_one_stream(register):
    register(data="digits", scenario=halves, description="Two random halves")
    env = gym.make(ID, order_seed=3)
    check_env(env.unwrapped, skip_render_check=True)
    first, second = env.unwrapped.stream.experiences(3)
    assert first.classes == second.classes == tuple(range(10))
    sample = next(first.batches(1))[0][0]
    assert np.array_equal(env.reset(seed=3)[0], sample)
    assert np.array_equal(gym.make_vec(ID, 2, order_seed=3).reset(seed=3)[0][0], sample)
    pytest.importorskip("avalanche")
    assert np.array_equal(kenyon.avalanche_benchmark(ID, 3).train_stream[0].dataset[0][0], sample)


def test_a_scenario_is_evaluated_and_checked(register):
    register(data="digits", scenario=halves, description="Two random halves")
    entry, offline = kenyon.evaluate(ID, "ncm", 2, jobs=2), kenyon.evaluate("SplitDigits-v0", "ncm", 1)
    assert entry.score.mean == pytest.approx(offline.score.mean, abs=0.01)
    assert entry.runs[0].test_sizes == [355, 0] and entry.env.description == "Two random halves"
    assert {finding.verdict for finding in check_agent("ncm", ID)[ID]} == {"ok"}


def test_an_edited_scenario_starts_a_new_table(register):
    fingerprints = set()
    for scenario in halves, halves, lambda labels, rng: halves(labels, rng)[::-1]:
        register(data=ARRAYS, scenario=scenario)
        fingerprints.add(kenyon.evaluate(ID, "ncm", 1).env.data)
    assert len(fingerprints) == 2


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(st.integers(0, 47), min_size=1, max_size=6), min_size=1, max_size=5))
def test_labels_follow_first_arrival_and_what_was_seen_is_tested(parts):
    dataset = load_dataset(ARRAYS)
    stream = ClassStream(dataset, scenario_class(lambda labels, rng: parts)(), class_order="natural")
    arrival = list(dict.fromkeys(str(y) for rows in parts for y in sorted(dataset.train_y[rows])))
    assert stream.class_names == tuple(arrival)
    seen = set()
    for experience, rows in zip(stream.experiences(0), parts, strict=True):
        x, y = next(experience.batches(len(rows)))
        assert sorted(x[:, 1]) == sorted(dataset.train_x[rows, 1]) and set(y) == set(experience.classes)
        assert [arrival[label] for label in y] == [str(int(value)) for value in x[:, 0]]
        seen |= set(y)
        assert set(stream.ask(lambda x: np.zeros(len(x), int), experience.index + 1).labels) == seen


class Shots(kenyon.Scenario):
    shots: int = kenyon.setting(3, "Samples of each class", ge=1)

    def split(self, labels, rng, domains):
        return [rng.permutation(np.flatnonzero(labels == label))[: self.shots] for label in np.unique(labels)]


def test_a_scenario_declares_settings_and_thins_what_validation_left(register):
    register(data=ARRAYS, scenario=Shots, shots=2)
    assert gym.make(ID).unwrapped.stream.train_sizes == [2] * 4
    stream = gym.make(ID, shots=500, split="validation").unwrapped.stream
    assert (stream.train_sizes, stream.test_sizes) == ([11] * 4, [1] * 4)
    assert kenyon.evaluate(ID, "ncm", 1, env_params={"shots": 4}).env.changed == {"shots": 4}
    with pytest.raises(kenyon.UserError, match="shots must be a whole number, at least 1"):
        gym.make(ID, shots=0)


def test_a_scenario_can_test_by_domain(register):
    class Domains(kenyon.Scenario):
        tested_by = "domain"

        def split(self, labels, rng, domains):
            return [domains == domain for domain in (1, 0)]

    x, y, domain = ARRAYS["train_x"], LABELS, np.where(np.arange(60) < 20, "photo", "sketch")
    arrays = {"train_x": x, "train_y": y, "train_domain": domain, "test_x": x + 1e-4, "test_y": y}
    register(data=arrays | {"test_domain": domain}, scenario=Domains)
    assert kenyon.evaluate(ID, "ncm", 1).runs[0].test_sizes == [40, 20]
    with pytest.raises(kenyon.UserError):
        gym.make(ID, data=ARRAYS)


def test_a_protocol_can_add_a_metric_to_the_class_protocol(register):
    info = kenyon.MetricInfo(name="answers", heading="Answers", format="count")

    class Counting(ClassProtocol):
        answer_metrics = ((info, lambda labels, answers: len(answers)),)

    register(data="digits", protocol=Counting)
    entry = kenyon.evaluate(ID, "ncm", 1)
    assert entry.metrics["answers"].mean == 355 and info in entry.protocol.metrics and gym.make(ID)


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        (lambda labels, rng: np.arange(5), "one array of row numbers for each"),
        (lambda labels, rng: None, "one array of row numbers for each"),
        (lambda labels, rng: [[0], []], "experience 1 no sample"),
        (lambda labels, rng: [[0, len(labels)]], r"not all in 0\.\.47"),
        (lambda labels, rng: [[0.5]], "not all in"),
        (lambda labels, rng: [[0]] * rng.integers(1, 9), "same number of experiences"),
        (lambda labels, rng: halves(labels, np.random.default_rng()), "Draw only from"),
        ("halves", "Unknown scenario"),
        (5, "function of"),
    ],
)
def test_a_mistaken_scenario_is_named_before_any_training(scenario, message, register):
    register(data=ARRAYS, scenario=scenario)
    with pytest.raises(kenyon.UserError, match=message):
        kenyon.evaluate(ID, "ncm")


@pytest.mark.parametrize("name", ["kenyon/SplitDigits-v0", "CartPole-v1", "two words", 5])
def test_an_id_that_is_taken_or_malformed_is_refused(name):
    with pytest.raises(kenyon.UserError, match="lab/Halves-v0"):
        kenyon.register_env(name, data="digits")


def test_entry_points_register_in_any_order_of_import_and_a_broken_one_spoils_nothing(tmp_path):
    (tmp_path / "lab-1.dist-info").mkdir()
    (tmp_path / "lab-1.dist-info/METADATA").write_text("Name: lab\nVersion: 1")
    (tmp_path / "lab-1.dist-info/entry_points.txt").write_text(
        "[kenyon.envs]\nbad = missing\ngood = lab:register"
    )
    (tmp_path / "lab.py").write_text(
        f"import kenyon\ndef register(): kenyon.register_env({ID!r}, data='digits')"
    )
    for script in (
        f"import gymnasium; gymnasium.make('kenyon:{ID}')",
        f"import lab, kenyon.cli; kenyon.cli.main(['list', '{ID}'])",
    ):
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    assert "plug-in bad failed to load" in done.stderr
