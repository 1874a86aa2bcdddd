import copy
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.tree import DecisionTreeClassifier

import kenyon
from kenyon.agents.plastic.network import plan_of
from kenyon.agents.pooling import best_threshold
from kenyon.agents.registry import load_agent
from kenyon.envs.scenes.settings import open_stream
from kenyon.envs.scenes.stream import SceneExperience
from kenyon.evaluation.memory import weigh
from kenyon.evaluation.protocols.scenes.episodes import answers, scored_answers, weigh_state

STREAM = open_stream()


def build(name, stream=STREAM, **settings):
    return load_agent(name)(stream.observation_space, stream.action_space, seed=0, **settings)


def teach(agent, stream, episodes=1000):
    agent.learn(SceneExperience(0, stream, np.random.default_rng(0), episodes, lambda frames: None))
    return agent


def accuracy(agent, stream, episodes):
    return np.equal(*scored_answers(agent, stream, np.random.default_rng(1), episodes)).mean()


NETWORKS = [
    *(
        ("plastic", {"network": name, "size": 20})
        for name in ("M-Memo(A)", "A-Dyn(M)", "M-Nonl", "Stack", "MMMA")
    ),
    ("hebbff", {}),
    ("gla", {"size": 8, "heads": 2}),
    ("deltanet", {"size": 8, "heads": 2}),
    ("lstm", {"size": 12}),
    ("transformer", {"window": 10}),
    ("plastic-plus", {"size": 20}),
]


@pytest.mark.parametrize(("name", "settings"), NETWORKS)
def test_frame_by_frame_answers_are_those_of_the_whole_episode(name, settings):
    stream = replace(STREAM, scenes=12)
    agent, x = teach(build(name, **settings), stream, 16), stream.episodes(np.random.default_rng(2), 5).x
    with torch.no_grad():
        *_, last = (module for module in agent.network.modules() if isinstance(module, torch.nn.Linear))
        last.bias -= agent.network(torch.from_numpy(x), None)[0].median()  # so that both answers occur
        logits = agent.network(torch.from_numpy(x), None)[0].numpy()
    agent.load_state_dict(agent.state_dict())
    clear = np.abs(logits) > 1e-4
    assert 0.3 < (logits[clear] > 0).mean() < 0.7
    np.testing.assert_array_equal(answers(agent, x)[0][clear], logits[clear] > 0)


every_agent = pytest.mark.parametrize(
    ("name", "settings"), [*NETWORKS, ("fly-filter", {"cells": 500}), ("window", {}), ("memoryless", {})]
)
SHORT = replace(STREAM, variant="paper", scenes=20, interval=2)


@every_agent
def test_a_restored_agent_and_a_copy_go_on_exactly_as_the_original(name, settings):
    original, restored = teach(build(name, **settings), SHORT, 48), build(name, **settings)
    restored.load_state_dict(original.state_dict())
    copied, saved = copy.deepcopy(original), original.state_dict()
    x, longer = SHORT.episodes(np.random.default_rng(2), 5).x, replace(SHORT, interval=3)
    expected = answers(original, x)[0], teach(original, longer, 48).state_dict(), answers(original, x)[0]
    assert any(
        (saved[key] != array).any() for key, array in expected[1].items() if array.shape == saved[key].shape
    )
    for agent in restored, copied:
        np.testing.assert_equal(agent.state_dict(), saved)
        found = answers(agent, x)[0], teach(agent, longer, 48).state_dict(), answers(agent, x)[0]
        np.testing.assert_equal(found, expected)


@every_agent
def test_answering_changes_nothing_and_streams_stand_alone(name, settings):
    agent, x = teach(build(name, **settings), SHORT, 48), SHORT.episodes(np.random.default_rng(2), 4).x
    before = agent.state_dict()
    np.testing.assert_array_equal([answers(agent, stream[None])[0][0] for stream in x], answers(agent, x)[0])
    np.testing.assert_equal(agent.state_dict(), before)


def test_the_plain_tree_answers_as_scikit_learns():
    x, y = replace(SHORT, scenes=100).episodes(np.random.default_rng(0), 100)
    agent = build("memoryless")
    agent.learn(SimpleNamespace(interval=2, frames=4, batches=lambda size: [(x, y)]))
    scenes = x.reshape(-1, 4, 25)
    overlaps = np.stack([(scenes[:, i] * scenes[:, j]).sum(1) for i in range(4) for j in range(i, 4)], axis=1)
    tree = DecisionTreeClassifier(max_depth=12, min_samples_leaf=200, random_state=0).fit(overlaps, y[y >= 0])
    np.testing.assert_array_equal(answers(agent, x)[0][y >= 0], tree.predict(overlaps))


@pytest.mark.parametrize(("name", "settings"), [("plastic", {"size": 40}), ("plastic-plus", {"size": 32})])
def test_plastic_networks_learn_the_leak_free_task(name, settings):
    stream = replace(STREAM, scenes=20)
    agent = build(name, **settings)
    for _ in range(4):
        teach(agent, stream)
    assert accuracy(agent, stream, 100) > 0.95


@pytest.mark.parametrize("name", ["plastic", "plastic-plus", "fly-filter", "transformer"])
def test_the_default_state_fits_the_papers_15000_bytes(name):
    sizes, stream = [], replace(STREAM, scenes=20)
    weigh_state(build(name), stream, np.random.default_rng(0), lambda s: sizes.append(sum(weigh(s).values())))
    assert 14_000 < max(sizes) <= 15_000


def test_the_papers_names_and_sizes():
    assert plan_of("M-Memo(A)", 100, None) == plan_of("ma", 0, [50, 50])
    assert plan_of("A-Nonl", 100, None) == (["additive"], [100], False, 100)
    assert plan_of("MMA", 50, None).widths == [17, 17, 16]
    first, second = build("plastic", network="M-Dyn(A)").network.layers
    assert (first.activation, second.activation, second.decay.item()) == ("tanh", "sigmoid", 0)
    assert build("plastic", start="paper").summary() == pytest.approx(
        {"lambda_1": 0.731, "lambda_2": 0.731}, abs=1e-3
    )


def first_steps(agent):
    """Adam's first step moves a parameter by its rate, whatever the gradient."""
    before = {name: value.clone() for name, value in agent.working.named_parameters()}
    teach(agent, replace(STREAM, scenes=10), agent.batch_size)
    return {
        name: (value - before[name]).abs().max().item() for name, value in agent.working.named_parameters()
    }


def test_each_part_learns_at_the_rate_that_the_manual_gives():
    steps = first_steps(build("plastic", network="MAA-Nonl", size=30, start="paper", lr=0.001, fast_lr=0.1))
    root = (1 - 0.7311) ** 0.5
    expected = dict.fromkeys(steps, 0.1)
    expected |= dict.fromkeys([*(f"layers.{i}.weight" for i in range(3)), "readout.0.weight"], 0.001)
    expected |= {"layers.0.eta": 0.1 * root, "layers.1.eta": 0.1 * root / 6, "layers.2.eta": 0.1 * root}
    assert steps == pytest.approx(expected, rel=0.01)


def test_without_a_fast_rate_every_part_learns_at_lr():
    steps = first_steps(build("plastic", size=30, start="paper", lr=0.01, fast_lr=None))
    assert steps == pytest.approx(dict.fromkeys(steps, 0.01), rel=0.01)


@pytest.mark.parametrize("network", ["M-Memo(A)", "A-Dyn(M)"])
def test_the_novelty_start_passes_a_frame_and_fades_to_it_when_it_returns(network):
    layer = build("plastic", network=network, start="novelty").network.layers[0]
    frames = torch.from_numpy(np.random.default_rng(0).choice(np.float32([-1, 1]), (200, 2, 25)))
    with torch.no_grad():
        h = layer(frames[:, [0, 0, 0, 1]])[0]
    agreement = (h[..., :25] * frames[:, [0, 0, 0, 1]]).mean((0, 2))
    assert agreement[0] > 0.7 > agreement[1] > agreement[2]
    assert agreement[3] > 0.7
    assert (h[..., 25:49].sign() == frames[:, [0, 0, 0, 1], :24]).all()
    assert (h[..., 49] > 0.99).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network": "M-Memo"}, "makes no sense"),
        ({"network": "MXA"}, "makes no sense"),
        ({"network": "MMA", "widths": [10, 10]}, "3 plastic layers, but widths has 2"),
        ({"network": "MMA", "size": 2}, "too small"),
        ({"widths": [10, 5000]}, "from 1 to 4,096"),
        ({"lr": float("inf")}, "lr must be"),
        ({"network": "M" * 99}, "the limit is 16"),
        ({"start": "novelty", "network": "M-Nonl"}, "start=novelty needs"),
        ({"start": "novelty", "network": "Stack-Memo(A)"}, "start=novelty needs"),
        ({"start": "novelty", "eta": "scalar"}, "start=novelty needs"),
    ],
)
def test_a_network_that_makes_no_sense_is_named(settings, message):
    with pytest.raises(kenyon.UserError, match=message):
        build("plastic", **settings)


def test_frames_of_the_wrong_width_and_weights_of_another_network_are_refused():
    with pytest.raises(ValueError, match=r"\(streams, 25\)"):
        build("plastic").act(np.zeros((2, 24), np.float32), None)
    with pytest.raises(kenyon.UserError, match="another network"):
        build("plastic").load_state_dict(build("plastic", size=50).state_dict())


def test_memoryless_exposes_the_papers_leak_and_finds_none_in_ours():
    paper = replace(STREAM, variant="paper", interval=3)
    assert accuracy(teach(build("memoryless"), paper), paper, 200) == pytest.approx(0.915, abs=0.01)
    ours = replace(paper, variant="standard")
    always_novel = (ours.episodes(np.random.default_rng(1), 200).y == 0).sum() / 20_000
    assert accuracy(teach(build("memoryless"), ours), ours, 200) <= always_novel


@pytest.mark.parametrize("name", ["window", "fly-filter"])
@pytest.mark.parametrize(("variant", "interval"), [("standard", 1), ("standard", 300), ("noisy", 20)])
def test_agents_that_need_no_gradient_pass_at_once(name, variant, interval):
    stream = replace(STREAM, variant=variant, interval=interval, scenes=1000)
    assert accuracy(teach(build(name), stream, 4), stream, 2) >= 0.99


def test_the_best_threshold_is_that_of_a_search():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=300)
    scores = (labels + rng.normal(size=300)).round(1)
    assert ((scores > best_threshold(scores, labels)) == labels).sum() == max(
        ((scores > cut) == labels).sum() for cut in scores
    )
