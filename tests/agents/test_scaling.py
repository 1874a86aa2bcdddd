import numpy as np
import pytest

from kenyon.agents.scaling import Scaling


def rates(samples, features=40):
    return np.maximum(np.random.default_rng(0).normal(0.5, 1, (samples, features)), 0).astype(np.float32)


def fitted(x):
    scaling = Scaling(x.shape[1])
    scaling.fit(x)
    return scaling


def test_relu_features_only_change_their_unit():
    x = rates(500)
    np.testing.assert_allclose(fitted(x)(x), x / np.sqrt(x.var(0).mean()), rtol=1e-5)
    np.testing.assert_allclose(fitted(x).centred(x).mean(0), 0, atol=1e-5)


@pytest.mark.parametrize("samples", [1, 2, 20, 500])
@pytest.mark.parametrize(("factor", "shift"), [(1000, 0), (0.001, 0), (1, -50), (1e20, 1e20)])
def test_units_and_offsets_leave_no_trace(samples, factor, shift):
    x = rates(600)
    other = x * np.float32(factor) + np.float32(shift)
    np.testing.assert_allclose(fitted(other[:samples])(other), fitted(x[:samples])(x), atol=1e-3)


@pytest.mark.parametrize("samples", [1, 2, 500])
def test_a_constant_column_becomes_zeros(samples):
    x = rates(600)
    wider = np.c_[x, np.full(600, 1000, np.float32)]
    expected = np.c_[fitted(x[:samples])(x), np.zeros(600)]
    np.testing.assert_allclose(fitted(wider[:samples])(wider), expected, rtol=0.1)


@pytest.mark.parametrize("factor", [1000, 0.001])
def test_a_column_in_other_units_gets_its_own(factor):
    x = rates(500)
    x[:, 3] *= factor
    assert fitted(x)(x)[:, 3].std() == pytest.approx(1, abs=0.3)


def test_a_feature_that_was_idle_at_first_cannot_swamp_the_others():
    x = rates(600)
    x[:, 3] *= 1000 * (np.arange(600) >= 500)
    assert fitted(x[:500])(x).max() < 10


def test_fitting_passes_every_batch_on_and_fits_only_once():
    x, scaling = rates(3000), Scaling(40)
    batches = [(part, None) for part in np.split(x, 30)]
    np.testing.assert_equal(list(scaling.fitting(batches)), batches)
    list(scaling.fitting([(x * 7, None)]))
    np.testing.assert_equal(scaling.arrays(), fitted(x[:1024]).arrays())
