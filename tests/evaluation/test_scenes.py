import os
from pathlib import Path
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
    monkeypatch.setattr("kenyon.evaluation.protocols.scenes.protocol.passes_screening", lambda *_: True)
    entry = run(Ring, {"draws": 1})
    assert (entry.score.mean, entry.metrics["frames_trained"].mean) == (0, 4000)
    assert entry.runs[0].ended_by == "confirmations"


@pytest.mark.parametrize("budget", [10**6, 10**12])
def test_only_the_one_budget_is_ranked(budget):
    assert "50,000,000" in run(Ring, {"capacity": 1}, budget=budget).unranked


@pytest.mark.parametrize(("limit", "r_max"), [(11 * 160, 11), (11 * 160 - 1, 10), (159, 0)])
def test_the_run_ends_at_the_first_level_that_needs_too_much_state(limit, r_max):
    entry = run(Ring, {"capacity": 99}, state_bytes=limit)
    assert (entry.score.mean, entry.runs[0].ended_by, entry.unranked) == (r_max, "state_bytes", None)


def test_the_papers_environment_keeps_the_first_protocol():
    settings = {"frames": 1, "frame_size": 40, "interval": 100, "max_interval": 100, "budget": 10**6}
    entry = kenyon.evaluate("SceneDetectionPaper-v0", Ring, 1, {"capacity": 100}, settings)
    assert (entry.protocol.version, entry.score.mean, entry.memory_bytes) == (1, 100, 16_000)
    assert not (entry.unranked or entry.hand_built)


def test_hits_and_false_alarms_are_measured_at_each_lag_and_beyond():
    rates = {lag: (hits, false_alarms) for lag, hits, false_alarms in run(Ring).runs[0].rates_by_lag}
    assert rates[5] == (1, 0) and rates[10] == (0, 0)


class Wired(Ring):
    def learn(self, experience):
        pass


class Taught(Ring):
    """It finds the interval in its training episodes."""

    def __init__(self, *spaces, seed):
        super().__init__(*spaces, seed=seed)
        self.interval = 3

    def learn(self, experience):
        x, y = next(experience.batches(1))
        repeat = (y[0] == 1).argmax()
        self.interval = int(repeat - (x[0] == x[0, repeat]).all(1).argmax())


class Confessing(Taught):
    hand_built = "its author tuned it"


@pytest.mark.parametrize(
    ("agent", "reason"),
    [
        (Ring, "it reads experience.interval"),
        (Wired, "it passes the first level untrained"),
        (Confessing, "its author tuned it"),
        (Taught, None),
    ],
)
def test_a_memory_is_learned_only_if_it_got_the_task_from_its_episodes(agent, reason):
    entry = run(agent, max_interval=2)
    assert entry.score.mean and entry.hand_built == reason


class Spy(Ring):
    def __init__(self, *spaces, seed, folder: str):
        super().__init__(*spaces, seed=seed)
        self.folder = folder

    def log(self, name, frames):
        with Path(self.folder, name).open("a") as file:
            print(*(frame.tobytes().hex() for frame in frames), file=file)

    def learn(self, experience):
        self.interval = experience.interval
        self.log("trained", next(experience.batches(50))[0][:, 0])

    def act(self, observations, state):
        assert observations.base is None, "a view would lead to the frames to come"
        if state is None:
            self.log("tested", observations)
        answer = super().act(observations, state)
        observations[:] = 0
        return answer


def test_tests_share_no_episode_with_training_and_hand_out_private_frames(tmp_path):
    assert run(Spy, {"folder": tmp_path}, max_interval=2).score.mean == 2
    trained, tested = (set((tmp_path / name).read_text().split()) for name in ("trained", "tested"))
    assert len(trained) == 100 and len(tested) > 1000
    assert not trained & tested


class Brittle(Ring):
    """Training beyond its capacity ruins it for good."""

    def learn(self, experience):
        self.interval = experience.interval
        self.capacity = self.capacity if self.interval <= self.capacity else 1


def test_after_a_failed_jump_an_agent_goes_on_from_the_level_that_it_passed():
    assert run(Brittle, {"capacity": 6}).score.mean == 6


class Adapting(Ring):
    total = np.zeros(40)

    def act(self, observations, state):
        self.total = self.total + observations.sum(0)
        return super().act(observations, state)


class Centring(Ring):
    def act(self, observations, state):
        return (observations[:, 0] + observations[:, 1] > (observations[:, 0].mean() * 4)).astype(int), None


@pytest.mark.parametrize(("agent", "cause"), [(Adapting, "act learns"), (Centring, "another batch")])
def test_an_agent_that_learns_in_act_or_joins_streams_is_unranked(agent, cause):
    assert cause in run(agent, max_interval=2).unranked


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
    def learn(self, experience):
        if experience.interval > 1 and os.environ["TROUBLE"] == "interrupt":
            raise KeyboardInterrupt
        if experience.interval > 1 and os.environ["TROUBLE"] == "nan":
            self.working.readout[0].bias.data.fill_(np.nan)
        print("round", experience.index)
        super().learn(experience)


def train_fragile(monkeypatch, trouble, out):
    monkeypatch.setenv("TROUBLE", trouble)
    return run(Fragile, {"network": "A", "size": 48, "lr": 0.02}, out, budget=1_200_000, max_interval=3)


def test_an_interrupted_run_goes_on_from_its_last_level_to_the_same_weights(monkeypatch, tmp_path, capsys):
    whole = train_fragile(monkeypatch, "none", tmp_path / "whole")
    rounds = capsys.readouterr().out.splitlines()
    with pytest.raises(KeyboardInterrupt):
        train_fragile(monkeypatch, "interrupt", tmp_path / "broken")
    done = len(capsys.readouterr().out.splitlines())
    resumed = train_fragile(monkeypatch, "none", tmp_path / "broken")
    assert capsys.readouterr().out.splitlines() == rounds[: min(done, 2)] + rounds[done:]
    assert whole.score.mean > 1 and done
    varying = {"cpu_seconds", "provenance"}
    assert resumed.runs[0].model_dump(exclude=varying) == whole.runs[0].model_dump(exclude=varying)
    name = whole.runs[0].weights
    assert (tmp_path / "broken" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


def test_a_loss_that_turns_nan_is_named_and_the_best_weights_are_kept(monkeypatch, tmp_path):
    with pytest.raises(kenyon.UserError, match=r"R = 2: the loss turned NaN.*passed R = 1 are in"):
        train_fragile(monkeypatch, "nan", tmp_path)
    assert not list(tmp_path.glob("*.json"))
    (kept,) = tmp_path.glob("*.safetensors")
    assert all(np.isfinite(array).all() for array in safetensors.numpy.load_file(kept).values())
