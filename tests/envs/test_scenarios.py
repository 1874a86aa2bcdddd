"""The built-in scenarios, against the lists and rules of the public code that defined them."""

from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kenyon
from kenyon.agents.interface import build_agent, settings_of
from kenyon.agents.registry import BUILT_IN, load_agent
from kenyon.envs import catalogue
from kenyon.envs.classes.scenarios.blurry import Blurry
from kenyon.leaderboard.ranking import table_key

OWN = "kenyon/ClassIncremental-v0"


def arrays(train, test=2):
    """Each sample holds its class, its domain and a number of its own."""
    data = {}
    for split, counts in ("train", train), ("test", [test] * len(train)):
        y = np.repeat(np.arange(len(train)), counts)
        serial = np.arange(len(y))
        x = np.c_[y, serial % 3, serial + (split == "test") / 2]
        data |= {f"{split}_x": x, f"{split}_y": y}
    return data


def with_domains(data):
    names = np.array(["photo", "sketch", "toy"])
    return data | {f"{s}_domain": names[data[f"{s}_x"][:, 1].astype(int)] for s in ("train", "test")}


CIFAR_SIZED, SMALL = arrays([500] * 100), with_domains(arrays([12] * 6, test=3))


def stream_of(env=OWN, data=SMALL, **settings):
    return gym.make(env, data=data, **settings).unwrapped.stream


def samples_of(stream):
    return [next(experience.batches(len(experience)))[0] for experience in stream.experiences(0)]


def counts_of(stream):
    return [Counter(x[:, 0].astype(int).tolist()) for x in samples_of(stream)]


@pytest.mark.parametrize(("name", "sizes"), [("Inc10", [10] * 10), ("Base50", [50] + [10] * 5)])
def test_pycils_order_is_the_same_for_every_seed(name, sizes):
    stream = stream_of(f"kenyon/CIFAR100{name}-v0", CIFAR_SIZED, order_seed=7)
    order = list(map(int, stream.class_names))
    assert (order[:6], order[-4:]) == ([68, 56, 78, 8, 23, 84], [29, 49, 57, 33])
    assert list(map(len, stream.groups)) == sizes
    assert set(counts_of(stream)[0]) == set(order[: sizes[0]])


def test_few_shot_sessions_are_in_label_order_with_shots_drawn_by_the_seed():
    one, other = (stream_of("kenyon/CIFAR100FewShot-v0", CIFAR_SIZED, order_seed=seed) for seed in (0, 1))
    sessions = [dict.fromkeys(range(start, start + 5), 5) for start in range(60, 100, 5)]
    assert counts_of(one) == [dict.fromkeys(range(60), 500), *sessions]
    assert set(samples_of(one)[1][:, 2]) != set(samples_of(other)[1][:, 2])
    assert one.test_sizes == [120] + [10] * 8


@pytest.mark.parametrize(("split", "most"), [("test", 500), ("validation", 450)])
def test_the_long_tail_follows_the_labels_and_is_capped_at_what_validation_leaves(split, most):
    stream = stream_of("kenyon/CIFAR100LongTail-v0", CIFAR_SIZED, split=split)
    counts = sum(counts_of(stream), Counter())
    assert counts == {label: min(most, int(500 * 0.01 ** (label / 99))) for label in range(100)}
    assert stream.class_names[:3] == ("68", "56", "78") and len(set(stream.test_sizes)) == 1
    if split == "test":
        assert counts.total() == 10_847
    else:
        held_out = np.concatenate([stream.test_set(index)[0] for index in range(10)])
        assert not set(held_out[:, 2]) & set(np.concatenate(samples_of(stream))[:, 2])


def test_a_class_keeps_what_it_has_and_never_less_than_one_sample():
    data, natural = arrays([9, 2, 9, 9]), {"class_order": "natural"}
    assert stream_of(data=data, shots=4, **natural).train_sizes == [9, 2, 4, 4]
    assert stream_of(data=data, imbalance=27, **natural).train_sizes == [9, 2, 1, 1]


def test_the_blurry_stream_is_fifty_thousands_in_which_classes_return():
    stream = stream_of("kenyon/CIFAR100Blurry-v0", CIFAR_SIZED)
    assert stream.train_sizes == [1000] * 50
    assert len(set(np.concatenate(samples_of(stream))[:, 2])) == 50_000
    assert sum(map(len, stream.groups)) > 500
    seen = np.maximum.accumulate([max(group) + 1 for group in stream.groups])
    assert np.cumsum(stream.test_sizes).tolist() == (2 * seen).tolist()


def test_hidden_tasks_on_a_worked_example():
    class Cuts:
        """Leaves every order as it is but the pool's, and gives these cut points in turn."""

        points = iter([[1], [2], [6]])

        def integers(self, total, size):
            return next(self.points)

        def permutation(self, rows):
            return rows[::-1] if len(rows) == 10 else rows

    labels = np.arange(8).repeat(5)
    first, second = Blurry(tasks=2, blurred_percent=50).hidden_tasks(labels, Cuts())
    # Disjoint: 0 | 1 2 3. Blurry: 4 5 | 6 7, whose tasks give 6 and 4 samples and get as many back.
    assert np.bincount(labels[first], minlength=8).tolist() == [5, 0, 0, 0, 5, 1, 0, 4]
    assert np.bincount(labels[second], minlength=8).tolist() == [0, 5, 5, 5, 0, 4, 5, 1]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(1, 9), min_size=2, max_size=9), *[st.integers(0, 100)] * 3, st.integers(1, 7))
def test_hidden_tasks_show_each_sample_once_and_blur_no_more_than_asked(counts, n, m, seed, tasks):
    labels, disjoint = np.repeat(np.arange(len(counts)), counts), len(counts) * n // 100
    blurred, plain = (
        Blurry(tasks=tasks, disjoint_percent=n, blurred_percent=percent).hidden_tasks(
            labels, np.random.default_rng(seed)
        )
        for percent in (m, 0)
    )
    assert sorted(np.concatenate(blurred)) == list(range(len(labels)))
    assert sum(len(set(labels[rows])) for rows in plain) == len(counts)
    moved = np.concatenate([np.setdiff1d(rows, before) for rows, before in zip(blurred, plain, strict=True)])
    assert (labels[moved] >= disjoint).all() and len(moved) <= sum(counts[disjoint:]) * m // 100


def test_domains_arrive_in_the_seeds_order_and_are_tested_once_seen():
    orders = set()
    for seed in range(4):
        stream = stream_of(scenario="domains", order_seed=seed)
        numbers = [["photo", "sketch", "toy"].index(name) for name in stream.domain_order]
        assert [set(x[:, 1]) for x in samples_of(stream)] == [{number} for number in numbers]
        assert [set(stream.test_set(index)[0][:, 1]) for index in range(3)] == [{n} for n in numbers]
        orders.add(stream.domain_order)
    assert len(orders) > 1
    assert stream_of(scenario="domains", experiences=[2, 1], shots=1).train_sizes == [48, 6]


def test_a_class_that_a_domain_lacks_is_not_tested_before_it_arrives():
    kept = (SMALL["train_y"] > 0) | (SMALL["train_domain"] == "toy")
    data = {key: array[kept] if key.startswith("train") else array for key, array in SMALL.items()}
    for seed in range(4):
        stream = stream_of(data=data, scenario="domains", order_seed=seed)
        for index in range(3):
            assert set(stream.test_set(index)[1]) <= set().union(*stream.groups[: index + 1])
        assert stream.tests_every_sample


SCENARIOS = {
    "sizes": {"experiences": [4, 1, 1], "class_order": "pycil"},
    "shots": {"experiences": [4, 1, 1], "shots": 1},
    "long tail": {"experiences": 3, "imbalance": 12},
    "blurry": {"scenario": "blurry", "experiences": 6},
    "domains": {"scenario": "domains"},
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_view_shows_one_stream(name):
    # This environment has 10 experiences of its own, which another scenario must not inherit.
    env_id, chosen = "kenyon/CIFAR100Inc10-v0", {"data": SMALL} | SCENARIOS[name]
    env, envs = gym.make(env_id, order_seed=2, **chosen), gym.make_vec(env_id, 1, order_seed=2, **chosen)
    shown = np.concatenate([next(e.batches(len(e)))[0] for e in env.unwrapped.stream.experiences(2)])
    assert np.array_equal([env.reset(seed=2)[0], *(env.step(0)[0] for _ in shown[1:])], shown)
    steps = [envs.reset(seed=2)[0], *(envs.step(np.zeros(1, int))[0] for _ in shown[1:])]
    assert np.array_equal(np.concatenate(steps), shown)
    entry = kenyon.evaluate(env_id, "ncm", [2], env_params=chosen)
    assert entry.runs[0].test_sizes == env.unwrapped.stream.test_sizes
    assert entry.env.data == kenyon.evaluate(OWN, "ncm", 1, env_params={"data": SMALL}).env.data
    pytest.importorskip("avalanche")
    benchmark = kenyon.avalanche_benchmark(env_id, 2, **chosen)
    assert np.array_equal([row[0].numpy() for e in benchmark.train_stream for row in e.dataset], shown)


@pytest.mark.parametrize("name", SCENARIOS)
@pytest.mark.parametrize(
    "agent", [name for name, agent in BUILT_IN.items() if agent.task == "classes" and not agent.needs_pixels]
)
def test_every_class_agent_runs_on_every_scenario(agent, name, request):
    if agent.startswith("avalanche"):
        pytest.importorskip("avalanche")
    rng = np.random.default_rng(0)
    centres = rng.random((6, 32))
    data = SMALL | {
        f"{s}_x": centres[SMALL[f"{s}_y"]] + rng.random((len(SMALL[f"{s}_y"]), 32)) / 9
        for s in ("train", "test")
    }
    stream, cls = stream_of(data=data, **SCENARIOS[name]), load_agent(agent)
    small = {key: 200 for key in ("cells", "units") if key in settings_of(cls)}
    if "wiring" in settings_of(cls):
        small = {"wiring": request.getfixturevalue("real_data") / "hemibrain"}
    spaces = stream.observation_space, stream.action_space
    learner = build_agent(cls, *spaces, seed=0, device="cpu", settings=small)
    for experience in stream.experiences(0):
        learner.learn(experience)
        answers = stream.ask(lambda x: learner.act(x, None)[0], experience.index + 1)
    assert len(answers.actions) == 18
    if agent in ("ncm", "slda", "mb-plus"):
        assert (answers.actions == answers.labels).mean() > 0.9


def test_no_scenario_is_not_taken_for_the_usual_one():
    with pytest.raises(kenyon.UserError, match="Unknown scenario"):
        kenyon.evaluate("CIFAR100Blurry-v0", "ncm", env_params={"data": SMALL, "scenario": None})


def test_an_environment_of_your_own_picks_a_scenario_and_its_ranking_metric(monkeypatch):
    monkeypatch.setattr(catalogue, "_environments", catalogue.environments())
    monkeypatch.setitem(gym.registry, "lab/Mine-v0", None)  # so that it goes after the test
    del gym.registry["lab/Mine-v0"]
    kenyon.register_env("lab/Mine-v0", data=SMALL, scenario="domains", ranked_by="forgetting")
    entry = kenyon.evaluate("lab/Mine-v0", "ncm", 1)
    assert (entry.headline, entry.protocol.sign, entry.runs[0].test_sizes) == ("forgetting", -1, [6] * 3)
    kenyon.register_env("lab/Mine-v0", data=SMALL, ranked_by="forgeting")
    with pytest.raises(kenyon.UserError, match="Did you mean 'forgetting'"):
        kenyon.evaluate("lab/Mine-v0", "ncm", 1)


def test_two_spellings_of_one_stream_share_a_table_and_other_streams_do_not():
    def key(**chosen):
        return table_key(kenyon.evaluate(OWN, "ncm", 1, env_params={"data": SMALL} | chosen))

    assert key(experiences=[2, 2, 2], imbalance=0.1) == key(experiences=3, imbalance=10)
    assert key(scenario="classes", imbalance=1, shots=None) == key()
    assert len({key(), *(key(**chosen) for chosen in SCENARIOS.values())}) == 6


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"experiences": [3, 2]}, "add up to 5, and the data has 6 classes"),
        ({"experiences": []}, "add up to 0"),
        ({"experiences": [6, 0]}, "list of sizes that add up to 6"),
        ({"experiences": [[3], "3"]}, "list of sizes that add up to 6"),
        ({"scenario": "domains", "experiences": 4}, "from 1 to the 3 domains"),
        ({"scenario": "domains", "data": arrays([3, 3])}, "needs data with domains"),
        ({"scenario": "blurry", "experiences": [3, 3]}, "experiences must be a whole number"),
        ({"scenario": "blury"}, "Did you mean 'blurry'"),
        ({"scenario": ["blurry"]}, "Unknown scenario"),
        ({"tasks": 3}, "Unknown environment setting 'tasks'"),
        ({"shots": 0}, "shots must be a whole number, at least 1"),
        ({"shots": 2, "experiences": 1}, "only one"),
        ({"imbalance": 0}, "imbalance must be a number"),
        ({"class_order": "PyCIL"}, "'pycil'"),
    ],
)
def test_a_mistake_is_named_before_any_training(chosen, message):
    with pytest.raises(kenyon.UserError, match=message):
        gym.make(OWN, **{"data": SMALL} | chosen)
    with pytest.raises(kenyon.UserError, match=message):
        kenyon.evaluate(OWN, "ncm", env_params={"data": SMALL} | chosen)
