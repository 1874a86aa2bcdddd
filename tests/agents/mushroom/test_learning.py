import numpy as np
import pytest
from scipy import stats

from kenyon.agents.kernels.winners import Codes
from kenyon.agents.mushroom.body import MushroomBody
from kenyon.agents.mushroom.encoders import random_wiring
from kenyon.agents.mushroom.hebbian import HebbianMushroomBody
from kenyon.agents.mushroom.recall import Recall
from kenyon.agents.mushroom.replay import ReplayMushroomBody, untied
from kenyon.agents.mushroom.synapses import SGDSynapses, Synapses
from kenyon.baselines.analytic.flymodel import FlyModel

SMALL = {"cells": 403}


@pytest.fixture
def toy(lessons):
    """Whole numbers that span the levels of a cell with 6 inputs, so that rounding changes nothing."""
    rng = np.random.default_rng(0)
    y = rng.permutation(np.arange(210) % 6)
    x = rng.random((6, 24))[y] + rng.random((210, 24))
    return lessons(np.rint((x - x.min(1, keepdims=True)) / np.ptp(x, 1, keepdims=True) * (65535 // 6)), y)


def spread_out(codes, cells):
    dense = np.zeros((len(codes.cells), cells))
    np.put_along_axis(dense, codes.cells, codes.activity, axis=1)
    return dense


@pytest.mark.parametrize(
    "settings",
    [
        {"replay_steps": 0},
        {"replay_steps": 0, "restrict_loss": True},
        {"replay_steps": 0, "momentum": 0.0},
        {"replay_steps": 0, "batch_size": 1, "epochs": 5, "learning_rate": 0.002},  # the fade is reset twice
        {"replay_steps": 0, "batch_size": 1, "momentum": 0.01},
        {"replay_steps": 12},
        {"replay_steps": 12, "restrict_loss": True, "epochs": 2},
    ],
    ids=str,
)
def test_weights_equal_dense_pytorch_with_its_own_sgd(toy, dense_reference, settings):
    settings = {"sparsity": 0.055, "learning_rate": 0.02} | settings
    agent = toy.trained(ReplayMushroomBody, **SMALL, **settings)
    reference = toy.teach(dense_reference(agent.encoder.wiring, 24, 6, seed=0, **settings))
    weights = reference.weights.detach().numpy().T
    assert np.abs(weights).max() > 0.01
    np.testing.assert_allclose(agent.readout.weights(), weights, atol=2e-5)
    np.testing.assert_array_equal(agent.act(toy.x, None)[0], reference.act(toy.x, None)[0])


@pytest.mark.parametrize("restrict_loss", [False, True])
def test_the_readout_grows_with_the_classes_seen_and_still_equals_dense_pytorch(
    toy, lessons, dense_reference, restrict_loss
):
    many = lessons(np.tile(toy.x, (2, 1))[:300], np.arange(300))
    settings = {"sparsity": 0.055, "learning_rate": 0.02, "replay_steps": 2, "restrict_loss": restrict_loss}
    agent = ReplayMushroomBody(*many.spaces, seed=0, **SMALL, **settings)
    reference = dense_reference(agent.encoder.wiring, 24, 300, seed=0, **settings)
    for experience, again, columns in zip(many, many, (128, 256, 300), strict=True):
        agent.learn(experience)
        reference.learn(again)
        weights = reference.weights.detach().numpy().T
        np.testing.assert_allclose(agent.readout.weights(), weights[:, :columns], atol=2e-6)
        restored = ReplayMushroomBody(*many.spaces, seed=0, **SMALL, **settings)
        restored.load_state_dict(agent.state_dict())
        np.testing.assert_equal(restored.state_dict(), agent.state_dict())


@pytest.mark.parametrize(("cells", "replay_steps"), [(403, 0), (403, 12), (10, 12)])
def test_the_small_basis_equals_every_cell_being_active(toy, dense_reference, cells, replay_steps):
    settings = {"sparsity": 1, "replay_steps": replay_steps}
    agent = toy.trained(ReplayMushroomBody, cells=cells, **settings)
    reference = toy.teach(dense_reference(random_wiring(24, cells, 6, seed=0), 24, 6, seed=0, **settings))
    outputs = (reference.encode(toy.x) @ reference.weights.T).detach().numpy()
    np.testing.assert_allclose(
        agent.readout.outputs(agent.encoder(toy.x)), outputs, atol=1e-3 * outputs.std()
    )


def test_mb_is_mb_replay_without_replay_and_draws_every_epoch(toy):
    plain = toy.trained(MushroomBody, **SMALL, epochs=3)
    assert toy.drawn.total() == 3 * len(toy.y)
    without = toy.trained(ReplayMushroomBody, **SMALL, epochs=3, replay_steps=0)
    np.testing.assert_array_equal(plain.readout.weights(), without.readout.weights())


def test_the_shortlist_gives_the_code_of_a_full_search_even_when_it_runs_out():
    rng, classes = np.random.default_rng(0), np.arange(5)
    readout = SGDSynapses(200, 5, learning_rate=0.5, momentum=0.9)
    # Classes that share their best cells push each other's winners down.
    readout.table[:, :5] = 1 + rng.random((200, 1)) + 0.01 * rng.random((200, 5))
    waking = Codes(np.arange(50, dtype=np.uint32).reshape(5, 10), np.ones((5, 10), np.float32))
    readout.train(waking, classes, np.ones(5, int), 5)
    recall = Recall(readout, np.ones(5, bool), 10, 0, rng)
    for _ in range(60):
        drawn = rng.permutation(classes)[:2]
        codes = recall(classes)
        np.testing.assert_array_equal(codes.cells, np.sort(np.argsort(-readout.weights().T)[:, :10]))
        readout.train(recall(drawn), drawn, np.ones(2, int), 2)
    readout.table[recall.candidates[0], 0] = -1
    np.testing.assert_array_equal(recall(classes).cells, np.sort(np.argsort(-readout.weights().T)[:, :10]))


def test_noise_lets_any_cell_win_as_often_as_it_should():
    weights = np.full((6, 1), 5, np.float32)
    weights[0] = 6
    codes = Recall(Synapses(weights), np.ones(1, bool), 1, 1.0, np.random.default_rng(0))(np.zeros(4000, int))
    best = stats.norm.expect(lambda noise: stats.norm.cdf(noise + 1) ** 5)
    np.testing.assert_allclose(
        np.bincount(codes.cells[:, 0]) / 4000, [best] + [(1 - best) / 5] * 5, atol=0.025
    )


@pytest.mark.parametrize("correlation", [0, 0.45, 0.76, 1])
def test_untied_feedback_has_the_correlation_asked_for(correlation):
    weights = (np.random.default_rng(1).exponential(size=(20_000, 3)) * [0.01, 1, 50]).astype(np.float32)
    measured = stats.pearsonr(untied(weights, 3, correlation, seed=0), weights).statistic
    np.testing.assert_allclose(measured, correlation, atol=0.02)


def test_lesioned_feedback_recalls_the_same_cells_whatever_was_learned():
    one, other = np.random.default_rng(0).normal(size=(2, 300, 4))
    np.testing.assert_array_equal(
        untied(one, 4, 0, seed=0).argsort(0), untied(other, 4, 0, seed=0).argsort(0)
    )


def test_hebbian_weights_equal_a_plain_loop(toy):
    agent = toy.trained(
        HebbianMushroomBody, **SMALL, sparsity=0.05, potentiation=0.05, depression=0.02, replay_steps=2
    )
    weights = np.zeros((403, 6))

    def associate(codes, labels):
        for code, taught in zip(codes, labels, strict=True):
            winner = (code @ weights).argmax()
            weights[:, taught] += 0.05 * code * (1 - weights[:, taught])
            weights[:, winner] -= 0.02 * code * weights[:, winner] * (winner != taught)

    for experience in toy:
        x, y = next(experience.batches(1000))
        associate(spread_out(agent.encoder(x), 403), y)
        rng = np.random.default_rng([0, 1, experience.index])
        for _ in range(2):
            labels = rng.integers(experience.classes[-1] + 1, size=64)
            drive = weights.T[labels]
            associate(drive * (drive >= np.sort(drive)[:, [-20]]) / drive.max(1, keepdims=True), labels)
    np.testing.assert_allclose(agent.readout.weights(), weights, atol=1e-4)


def test_flymodel_equals_a_cap_at_every_step(toy):
    agent = toy.trained(FlyModel, **SMALL, sparsity=0.05, learning_rate=0.1)
    weights = np.zeros((403, 6))
    for code, label in zip(spread_out(agent.encoder(toy.x), 403), toy.y, strict=True):
        weights[:, label] = np.minimum(weights[:, label] + 0.1 * code, 1)
    assert weights.max() == 1
    np.testing.assert_allclose(agent.readout.weights(), weights, atol=1e-5)


def test_replay_helps_on_digits_with_the_defaults(final_accuracy):
    assert final_accuracy(ReplayMushroomBody) > max(0.8, final_accuracy(MushroomBody))


def test_the_papers_effect_on_cifar(final_accuracy, real_data):
    task = real_data / "cifar100-resnet18.npz", 25
    assert final_accuracy(MushroomBody, *task) < 0.2
    assert final_accuracy(ReplayMushroomBody, *task) > 0.4
