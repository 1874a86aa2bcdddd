"""Where `plastic` starts from, and how fast each of its parts learns."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import kenyon
from kenyon.agents.plastic.agent import Plastic
from kenyon.envs.scene_stream import SceneExperience
from kenyon.envs.scene_variants import open_streams

STREAM = replace(open_streams("standard", {}).train, scenes=10)


def build(**settings):
    return Plastic(STREAM.observation_space, STREAM.action_space, seed=0, **settings)


def first_steps(agent):
    """Adam's first step moves a parameter by its rate, whatever the gradient."""
    before = {name: value.clone() for name, value in agent.working.named_parameters()}
    agent.learn(SceneExperience(0, STREAM, np.random.default_rng(0), agent.batch_size, lambda frames: None))
    return {
        name: (value - before[name]).abs().max().item() for name, value in agent.working.named_parameters()
    }


def test_each_part_learns_at_the_rate_that_the_manual_gives():
    steps = first_steps(build(network="MAA-Nonl", size=30, start="paper", lr=0.001, fast_lr=0.1))
    root = (1 - 0.7311) ** 0.5
    expected = dict.fromkeys(steps, 0.1)
    expected |= dict.fromkeys([*(f"layers.{i}.weight" for i in range(3)), "readout.0.weight"], 0.001)
    expected |= {"layers.0.eta": 0.1 * root, "layers.1.eta": 0.1 * root / 6, "layers.2.eta": 0.1 * root}
    assert steps == pytest.approx(expected, rel=0.01)


def test_without_a_fast_rate_every_part_learns_at_lr():
    steps = first_steps(build(size=30, start="paper", lr=0.01, fast_lr=None))
    assert steps == pytest.approx(dict.fromkeys(steps, 0.01), rel=0.01)


@pytest.mark.parametrize("network", ["M-Memo(A)", "A-Dyn(M)"])
def test_the_novelty_start_passes_a_frame_and_fades_to_it_when_it_returns(network):
    layer = build(network=network, start="novelty").network.layers[0]
    frames = torch.from_numpy(np.random.default_rng(0).choice(np.float32([-1, 1]), (200, 2, 25)))
    with torch.no_grad():
        h = layer(frames[:, [0, 0, 0, 1]])[0]
    agreement = (h[..., :25] * frames[:, [0, 0, 0, 1]]).mean((0, 2))
    assert agreement[0] > 0.7 > agreement[1] > agreement[2]
    assert agreement[3] > 0.7
    assert (h[..., 25:49].sign() == frames[:, [0, 0, 0, 1], :24]).all()
    assert (h[..., 49] > 0.99).all()


@pytest.mark.parametrize("settings", [{"network": "M-Nonl"}, {"network": "Stack-Memo(A)"}, {"eta": "scalar"}])
def test_the_novelty_start_refuses_networks_that_cannot_hold_it(settings):
    with pytest.raises(kenyon.UserError, match="start=novelty needs"):
        build(start="novelty", **settings)
