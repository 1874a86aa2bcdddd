import numba
import numpy as np
import pytest

from kenyon.agents.mushroom.encoders import SparseEncoder, random_wiring
from kenyon.envs import UserError


def plain_code(x, wiring, winners):
    x = x.astype(np.float64) - x.min(axis=1, keepdims=True)
    top = x.max(axis=1, keepdims=True)
    levels = np.floor(x * (65535 // wiring.shape[1] / np.where(top > 0, top, 1)) + 0.5)
    drive = levels[:, wiring].sum(axis=2)
    cells = np.sort(np.argsort(-drive, kind="stable")[:, :winners])
    activity = np.take_along_axis(drive, cells, axis=1)
    return cells, activity / np.maximum(activity.max(axis=1, keepdims=True), 1)


@pytest.mark.parametrize("seed", range(60))
def test_codes_equal_a_full_sort_at_any_size_and_with_ties(seed):
    rng = np.random.default_rng(seed)
    features, cells, fan_in, samples = rng.integers(1, [70, 700, 40, 100])
    wiring = rng.integers(features, size=(cells, fan_in))
    x = rng.normal(size=(samples, features)).astype(np.float32)
    if seed % 2:
        x = (x > 1).astype(np.float32)
    encoder = SparseEncoder(wiring, features, max(1, int(cells * rng.choice([0, 0.01, 0.05, 0.12, 0.5, 1]))))
    cells, activity = plain_code(x, wiring, encoder.winners)
    codes = encoder(x)
    np.testing.assert_array_equal(codes.cells, cells)
    np.testing.assert_allclose(codes.activity, activity, atol=1e-6)


def test_the_largest_sums_fit_16_bits():
    codes = SparseEncoder(np.array([[1] * 1024, [0] * 1023 + [1]]), 2, 2)(np.array([[-3e38, 3e38]]))
    np.testing.assert_allclose(codes.activity, [[1, 1 / 1024]], rtol=1e-6)


def test_rounding_keeps_the_winners_of_real_features(real_data):
    x = np.load(real_data / "cifar100-resnet18.npz")["test_x"][::100].astype(np.float32)
    wiring = random_wiring(512, 20_480, 51, seed=0)
    projection = np.zeros((20_480, 512), np.float32)
    np.put_along_axis(projection, wiring, 1, axis=1)
    exact = np.argpartition(x @ projection.T, -204)[:, -204:]
    shared = [
        np.isin(*pair).mean() for pair in zip(SparseEncoder(wiring, 512, 204)(x).cells, exact, strict=True)
    ]
    assert np.mean(shared) > 0.995


def test_threads_do_not_change_a_code(monkeypatch):
    x = np.random.default_rng(0).random((700, 30))
    encoder = SparseEncoder(random_wiring(30, 500, 6, seed=0), 30, 25)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 1)
    alone = encoder(x)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 3)
    np.testing.assert_array_equal(encoder(x), alone)


def test_each_cell_has_distinct_inputs_and_each_input_an_even_share():
    wiring = random_wiring(512, 20_480, 51, seed=0)
    assert wiring.shape == (20_480, 51)
    assert (np.diff(np.sort(wiring)) > 0).all()
    listeners = np.bincount(wiring.ravel(), minlength=512)
    assert listeners.std() == pytest.approx(np.sqrt(20_480 * 0.1 * 0.9), rel=0.15)
    assert (wiring != random_wiring(512, 20_480, 51, seed=1)).any()


def test_samples_of_another_width_are_refused():
    with pytest.raises(UserError, match="30 features"):
        SparseEncoder(random_wiring(30, 50, 6, seed=0), 30, 5)(np.ones((4, 29)))
