"""The kernels of `plastic-sparse`, against the same equations as a plain loop under autograd."""

import numpy as np
import pytest
import torch

from kenyon.agents.kernels.familiarity import SHUT, TINY
from kenyon.agents.plastic.sparse import PlasticSparse
from kenyon.envs.scenes.settings import open_stream
from kenyon.envs.scenes.stream import SceneExperience
from kenyon.evaluation.protocols.scenes.episodes import answers, scored_answers


def looped(rule, wiring, winners, frames):
    gain, opening, slope, level, steepness, marked, unmarked, bias, sparing, decay = rule[:10]
    taps, cells = rule[10:], torch.stack([wiring, -wiring], 2).flatten(1).double()
    frames = torch.nn.functional.pad(torch.nn.functional.normalize(frames.double()), (0, 0, len(taps) - 1, 0))
    trace, logits = torch.zeros(cells.shape[1], dtype=torch.float64), []
    for window in frames.unfold(0, len(taps), 1):
        pooled, trace = window.flip(1) @ taps, trace * (-decay).exp()
        gate = torch.sigmoid(gain * pooled.square().sum() / taps.square().sum() + opening)
        cosines = pooled @ cells / pooled.norm()
        activity = torch.tanh(slope * (cosines - cosines.topk(winners + 1).values[-1]).relu()) * (gate > SHUT)
        share = torch.sigmoid(steepness * ((trace + TINY).log() - level))
        logits.append(bias + activity @ (marked * share + unmarked * (1 - share)))
        trace = trace + gate * (1 - sparing * logits[-1].sigmoid()) * activity * (1 - trace)
    return torch.stack(logits)


def built(stream, seed=0, **settings):
    return PlasticSparse(stream.observation_space, stream.action_space, seed=seed, **settings)


@pytest.mark.parametrize("seed", range(4))
def test_logits_gradients_and_steps_equal_those_of_a_plain_loop(seed):
    stream = open_stream(interval=2, scenes=12, frame_size=12)
    agent = built(stream, seed, size=90, winners=5, taps=4)
    network, x = agent.network, torch.from_numpy(stream.episodes(np.random.default_rng(seed), 2).x)
    x += 0.1 * torch.randn_like(x)
    with torch.no_grad():
        network.values += 0.4 * torch.randn_like(network.values)
        network.values[0] = 0.5 * seed  # from a gate that is always open to one that is often shut
    agent.after_loading()
    found = network(x, None)[0]
    expected = torch.stack([looped(network.rule(), network.wiring, 5, episode) for episode in x])
    torch.testing.assert_close(found, expected.float(), atol=1e-4, rtol=1e-4)
    weights, learned = torch.randn_like(found), list(network.parameters())
    ours, theirs = (torch.autograd.grad((weights * logits).sum(), learned) for logits in (found, expected))
    torch.testing.assert_close(ours, theirs, atol=2e-3, rtol=2e-3)
    np.testing.assert_array_equal(answers(agent, x.numpy())[0], found > 0)


def test_it_knows_nothing_untrained_and_learns_from_episodes_alone():
    stream, rng = open_stream(interval=3), np.random.default_rng(0)
    agent = built(stream, size=600)
    assert np.equal(*scored_answers(agent, stream, rng, 20)).mean() < 0.72
    for index in range(2):
        agent.learn(experience := SceneExperience(index, stream, rng, 300, lambda frames: None))
    assert not experience.told
    assert np.equal(*scored_answers(agent, stream, rng, 20)).mean() > 0.97
