"""iCaRL's parts against Avalanche's, and its answers against a plain reference."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from kenyon.baselines.gradient.icarl import herding_order
from kenyon.envs import UserError


def test_herding_picks_what_avalanches_does():
    policy = pytest.importorskip("avalanche.training.storage_policy")
    features = normalize(torch.randn(60, 8, generator=torch.Generator().manual_seed(0), dtype=torch.float64))
    expected = policy.HerdingSelectionStrategy.make_sorted_indices_from_features(None, features)
    assert herding_order(features, 30).tolist() == expected[:30]


def test_the_loss_is_avalanches_summed_over_the_classes(digits, build):
    theirs = pytest.importorskip("avalanche.training.losses").ICaRLLossPlugin()
    agent, (first, second, *_) = build("icarl"), digits.experiences(0)
    agent.learn(first)
    taught = SimpleNamespace(dataset=SimpleNamespace(targets=first.classes))
    theirs.after_training_exp(SimpleNamespace(model=agent.network, device="cpu", experience=taught))
    agent.before_experience(second)
    with torch.no_grad():
        agent.parameters()[0].mul_(0.5)  # so that the pupil differs from its teacher
    x, y = map(torch.tensor, next(agent.one_pass(second, 32)))
    theirs.before_forward(SimpleNamespace(mb_x=x))
    torch.testing.assert_close(agent.loss(x, y), 10 * theirs(agent.network(x), y))


def test_it_answers_by_the_nearest_mean_of_an_equal_share_of_exemplars(digits, taught, accuracy):
    agent = taught("icarl", buffer_size=200)
    kept, hidden = agent.buffer.columns, agent.network[:-1]
    assert np.bincount(kept["y"]).tolist() == [20] * 10
    with torch.no_grad():
        exemplars = normalize(hidden(torch.tensor(kept["x"])))
        means = normalize(torch.stack([exemplars[kept["y"] == label].mean(0) for label in range(10)]))
        asked = normalize(hidden(torch.tensor(agent.inputs(x := digits.test_set(0)[0]))))
    assert agent.act(x, None)[0].tolist() == torch.cdist(asked, means).argmin(1).tolist()
    assert accuracy(agent) > 0.88  # Avalanche's, with as many exemplars, passes 0.85


def test_an_epoch_has_each_new_sample_and_each_exemplar_once(digits, build):
    agent, (first, second, *_) = build("icarl", epochs=1, buffer_size=100), digits.experiences(0)
    agent.learn(first)
    labels = [y for _, y in agent.batches(second)]
    assert len(labels) == agent.steps_in(second) and max(map(len, labels)) <= 33
    counts = np.bincount(np.concatenate(labels))
    assert counts[:2].tolist() == [50, 50] and counts[2:].sum() == len(second)


def test_a_buffer_without_room_for_each_class_is_refused(build):
    with pytest.raises(UserError, match="buffer_size of 10 or more"):
        build("icarl", buffer_size=9)
