from typing import ClassVar

import numpy as np
import pytest
import safetensors.numpy

import kenyon
from kenyon.agents.plastic.agent import Plastic

SCENES = "kenyon/SceneDetection-v0"
SMALL = {"frames": 1, "frame_size": 40, "max_interval": 12}


class Ring:
    """Perfect on one-frame scenes, up to `capacity`."""

    def __init__(self, observation_space, action_space, *, seed, capacity=5, draws=0):
        self.capacity, self.draws, self.interval = capacity, draws, 1

    def learn(self, experience):
        self.interval = experience.interval
        for _ in zip(range(self.draws), experience.batches(10), strict=False):
            pass

    def act(self, observations, state):
        if state is None:
            state = np.zeros((len(observations), min(self.capacity, self.interval), 40), np.float32)
        familiar = (state[:, 0] == observations).all(1)
        return familiar.astype(int), np.concatenate([state[:, 1:], observations[:, None]], 1)


def run(agent, agent_params=None, out=None, **env_params):
    return kenyon.evaluate(SCENES, agent, 1, agent_params or {}, SMALL | env_params, out=out)


def test_r_max_memory_and_the_curve_are_those_of_the_highest_level_passed():
    entry = run(Ring)
    assert entry.metrics["r_max"].values == [5]
    assert entry.metrics["accuracy_at_r_max"].values == [1]
    assert entry.metrics["memory_bytes"].values == [5 * 40 * 4]
    assert entry.runs[0].ended_by == "patience"
    assert dict(entry.runs[0].accuracy_by_interval)[10] == pytest.approx(2 / 3, abs=0.04)


def test_the_top_of_the_range_is_a_lower_bound():
    entry = run(Ring, {"capacity": 99})
    assert (entry.score.mean, entry.hit_max_interval) == (12, True)


def test_budget_counts_the_frames_drawn_and_patience_the_rounds():
    patient = run(Ring, {"capacity": 1, "draws": 1}, patience=3)
    assert (patient.metrics["frames_trained"].mean, patient.runs[0].ended_by) == (4 * 1000, "patience")
    poor = run(Ring, {"capacity": 1, "draws": 1}, budget=2550)
    assert (poor.metrics["frames_trained"].mean, poor.runs[0].ended_by) == (2500, "budget")


def test_four_failed_confirmations_end_the_run(monkeypatch):
    monkeypatch.setattr("kenyon.evaluation.protocols.scenes.protocol.confirmed", lambda *_: False)
    monkeypatch.setattr("kenyon.evaluation.protocols.scenes.protocol.first_look", lambda *_: True)
    entry = run(Ring, {"draws": 1})
    assert (entry.score.mean, entry.metrics["frames_trained"].mean) == (0, 4000)
    assert entry.runs[0].ended_by == "confirmations"


def test_a_larger_budget_than_the_default_is_unranked():
    assert "budget" in run(Ring, {"capacity": 1}, budget=10**12).unranked


class Spy(Ring):
    trained: ClassVar = set()
    tested: ClassVar = set()

    def learn(self, experience):
        self.interval = experience.interval
        self.trained.update(frame.tobytes() for frame in next(experience.batches(50))[0][:, 0])

    def act(self, observations, state):
        assert observations.base is None, "a view would lead to the frames to come"
        if state is None:
            self.tested.update(frame.tobytes() for frame in observations)
        answer = super().act(observations, state)
        observations[:] = 0
        return answer


def test_tests_share_no_episode_with_training_and_hand_out_private_frames():
    assert run(Spy, max_interval=2).score.mean == 2
    assert len(Spy.trained) == 100 and len(Spy.tested) > 1000
    assert not Spy.trained & Spy.tested


class OnItself(Ring):
    def act(self, observations, state):
        actions, self.ring = super().act(observations, None if state is None else self.ring)
        return actions, np.zeros(len(observations))


class OnItsClass(Ring):
    def act(self, observations, state):
        actions, OnItsClass.ring = super().act(observations, None if state is None else OnItsClass.ring)
        return actions, np.zeros(len(observations))


class ByTheClock(Ring):
    rings: ClassVar = {}

    def act(self, observations, state):
        now = 0 if state is None else int(state[0])
        actions, self.rings[now + 1] = super().act(observations, self.rings.get(now))
        return actions, np.full(len(observations), now + 1)


@pytest.mark.parametrize("agent", [OnItself, OnItsClass, ByTheClock])
def test_remembering_outside_the_state_is_refused(agent):
    with pytest.raises(kenyon.UserError, match="outside `state`"):
        run(agent)


class Guesser(Ring):
    def __init__(self, observation_space, action_space, *, seed):
        super().__init__(observation_space, action_space, seed=seed)
        self.rng = np.random.default_rng(seed)

    def act(self, observations, state):
        return self.rng.integers(2, size=len(observations)), None


def test_guessing_is_not_mistaken_for_remembering():
    entry = run(Guesser)
    assert (entry.score.mean, entry.memory_bytes) == (0, 0)
    assert entry.metrics["accuracy_at_r_max"].mean == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (lambda n: (np.zeros((n, 2)), None), "shape"),
        (lambda n: (np.zeros(n), 7), "holds a int"),
        (lambda n: (np.zeros(n), {"shared": np.zeros(3)}), r"shape \(3,\) for 64 streams"),
    ],
)
def test_wrong_shapes_are_named(returned, message):
    class Wrong(Ring):
        def act(self, observations, state):
            return returned(len(observations))

    with pytest.raises(kenyon.UserError, match=message):
        run(Wrong)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"budget": -1}, "budget"),
        ({"patience": 0}, "patience"),
        ({"scenes": 5, "interval": 3}, "twice as many"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(kenyon.UserError, match=message):
        run(Ring, **settings)


class Fragile(Plastic):
    trouble = None

    def learn(self, experience):
        if experience.interval > 1 and Fragile.trouble == "interrupt":
            raise KeyboardInterrupt
        if experience.interval > 1 and Fragile.trouble == "nan":
            self.working.readout[0].bias.data.fill_(np.nan)
        Fragile.rounds.append(experience.index)
        super().learn(experience)


def train_fragile(monkeypatch, trouble, out):
    monkeypatch.setattr(Fragile, "trouble", trouble)
    monkeypatch.setattr(Fragile, "rounds", [], raising=False)
    return run(Fragile, {"network": "A", "size": 48, "lr": 0.02}, out, budget=1_200_000, max_interval=3)


def test_an_interrupted_run_goes_on_from_its_last_level_to_the_same_weights(monkeypatch, tmp_path):
    whole = train_fragile(monkeypatch, None, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        train_fragile(monkeypatch, "interrupt", tmp_path / "broken")
    resumed = train_fragile(monkeypatch, None, tmp_path / "broken")
    assert Fragile.rounds[0] > 0
    assert whole.score.mean > 1
    assert resumed.runs[0].model_dump(exclude={"cpu_seconds"}) == whole.runs[0].model_dump(
        exclude={"cpu_seconds"}
    )
    name = whole.runs[0].weights
    assert (tmp_path / "broken" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


def test_a_loss_that_turns_nan_is_named_and_the_best_weights_are_kept(monkeypatch, tmp_path):
    with pytest.raises(kenyon.UserError, match=r"R = 2: the loss turned NaN.*passed R = 1 are in"):
        train_fragile(monkeypatch, "nan", tmp_path)
    assert not list(tmp_path.glob("*.json"))
    (kept,) = tmp_path.glob("*.safetensors")
    assert all(np.isfinite(array).all() for array in safetensors.numpy.load_file(kept).values())
