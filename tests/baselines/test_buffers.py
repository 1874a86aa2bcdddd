import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from kenyon.baselines.gradient.buffers import BalancedBuffer, Reservoir

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def balanced_rows(labels, capacity):
    buffer = BalancedBuffer(capacity, row=())
    buffer.add(row=np.arange(len(labels)), y=labels)
    return buffer.columns["row"].astype(int)


@quick
@given(st.integers(1, 40), st.lists(st.integers(1, 30), min_size=1, max_size=8))
def test_reservoir_holds_whole_samples_up_to_its_capacity(capacity, sizes):
    buffer, rng, seen = Reservoir(capacity, x=(2,)), np.random.default_rng(0), 0
    for size in sizes:
        y = torch.arange(seen, seen := seen + size)
        buffer.add(rng, x=torch.stack([y, -y], 1), y=y)
        held = buffer.draw(rng, 1000)
        assert len(held["y"].unique()) == len(held["y"]) == min(capacity, seen)
        assert (held["x"] == torch.stack([held["y"], -held["y"]], 1)).all()
    buffer.trim()
    assert len(buffer.columns["x"]) == min(capacity, seen)


@pytest.mark.parametrize("batch", [1, 7, 21])
def test_reservoir_keeps_every_sample_equally_often(batch):
    rng, kept = np.random.default_rng(0), np.zeros(21)
    for _ in range(1000):
        buffer = Reservoir(3)
        for y in torch.arange(21).reshape(-1, batch):
            buffer.add(rng, y=y)
        kept[buffer.columns["y"]] += 1
    assert np.abs(kept / 1000 - 3 / 21).max() < 0.04


def test_late_updates_of_a_full_reservoir_copy_no_more_than_their_batch():
    buffer, rng = Reservoir(2000, x=(128,)), np.random.default_rng(0)
    x, y = torch.ones(2000, 128), torch.zeros(2000, dtype=int)
    buffer.add(rng, x=x, y=y)
    tracemalloc.start()
    for _ in range(3000):
        buffer.add(rng, x=x[:1], y=y[:1])
        buffer.draw(rng, 4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 20


def test_a_small_class_gives_its_spare_room_to_the_others():
    labels = np.array([0] * 2 + [1] * 50 + [2] * 9)
    assert np.bincount(labels[balanced_rows(labels, 12)]).tolist() == [2, 5, 5]


@quick
@given(st.integers(1, 40), st.lists(st.integers(0, 5), min_size=1, max_size=60))
def test_balanced_rows_fill_the_capacity_evenly(capacity, labels):
    labels = np.array(labels)
    rows = balanced_rows(labels, capacity)
    assert len(set(rows)) == len(rows) == min(capacity, len(labels))
    kept, offered = np.bincount(labels[rows], minlength=6), np.bincount(labels, minlength=6)
    assert ((kept == offered) | (kept >= kept.max() - 1)).all()
