import numpy as np
import pytest
from gymnasium import spaces

import kenyon
from kenyon.agents.mushroom.connectome import SLOTS, ConnectomeMushroomBody, into_slots, shuffle_partners
from kenyon.envs import UserError

# Kenyon cells by projection neurons. The last cell has no input.
COUNTS = np.array([[8, 8, 0, 0], [0, 3, 1, 0], [0, 0, 0, 5], [0, 0, 0, 0]])


@pytest.fixture
def tables(tmp_path):
    neurons = [f"{10 + cell},KCab-m,KCab-m_R" for cell in range(4)]
    neurons += [f"{20 + neuron},DA1_lPN,DA1_lPN_R" for neuron in range(4)]
    links = [f"{20 + neuron},{10 + cell},{COUNTS[cell, neuron]}" for cell, neuron in np.argwhere(COUNTS)]
    (tmp_path / "traced-neurons.csv").write_text("\n".join(["bodyId,type,instance", *neurons]))
    (tmp_path / "traced-total-connections.csv").write_text(
        "\n".join(["bodyId_pre,bodyId_post,weight", *links])
    )
    return str(tmp_path)


def wiring_of(features, **settings):
    agent = ConnectomeMushroomBody(spaces.Box(0, 1, (features,)), spaces.Discrete(2), seed=0, **settings)
    return agent.encoder.wiring


def test_slots_follow_synapse_counts():
    shares = [np.bincount(row, minlength=4).tolist() for row in into_slots(COUNTS[:3])]
    assert shares == [[16, 16, 0, 0], [0, 24, 8, 0], [0, 0, 0, 32]]


@pytest.mark.parametrize("seed", range(5))
def test_the_shuffle_keeps_degrees_and_weights_and_little_else(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 30, (200, 40)) * (rng.random((200, 40)) < rng.random(40) / 4)
    shuffled = shuffle_partners(counts, rng)
    np.testing.assert_array_equal(np.sort(shuffled), np.sort(counts))
    np.testing.assert_array_equal((shuffled > 0).sum(axis=0), (counts > 0).sum(axis=0))
    assert (shuffled[counts > 0] > 0).mean() < 0.3


def test_every_copy_is_the_measured_circuit_on_its_own_deal_of_features(tables):
    wiring = wiring_of(8, wiring=tables, cells=31)
    assert wiring.shape == (31, 2 * SLOTS)
    copies = np.array([np.bincount(row, minlength=8) for row in wiring[:30]]).reshape(10, 3, 8)
    for copy in copies:
        overlaps = copy @ copy.T / 2
        assert sorted(overlaps.ravel()) == [0, 0, 0, 0, 16 * 24, 16 * 24, 2 * 16**2, 24**2 + 8**2, 32**2]
    assert len(np.unique(copies.sum(axis=1), axis=0)) > 5


def test_fewer_features_than_projection_neurons(tables):
    assert set(wiring_of(2, wiring=tables, cells=30).ravel()) == {0, 1}


def test_an_entry_holds_the_fingerprint_and_not_the_path(tables):
    settings = {"wiring": tables, "cells": 300, "replay_steps": 2}
    entry = kenyon.evaluate("kenyon/SplitDigits-v0", "mb-connectome", seeds=1, agent_params=settings)
    assert int(entry.agent.params["wiring"], 16)
    assert tables not in entry.model_dump_json()


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(UserError, match="nowhere"):
        wiring_of(8, wiring=str(tmp_path / "nowhere"))


@pytest.mark.parametrize("shuffled", [False, True])
def test_the_real_wiring_learns(final_accuracy, real_data, shuffled):
    assert (
        final_accuracy(ConnectomeMushroomBody, wiring=str(real_data / "hemibrain"), shuffled=shuffled) > 0.6
    )
