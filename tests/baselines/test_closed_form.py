import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.neighbors import NearestCentroid
from sklearn.preprocessing import normalize

from kenyon.agents.registry import load_agent
from kenyon.baselines.analytic import closed_form
from kenyon.data.errors import UserError

pytestmark = pytest.mark.filterwarnings("ignore:self.within_class_std_dev_")

PREPARED = {"raw": lambda x: x, "unit": normalize, "root": lambda x: normalize(np.sqrt(x))}


@pytest.fixture(autouse=True)
def several_chunks_an_experience(monkeypatch):
    monkeypatch.setattr(closed_form, "CHUNK", 50)


@pytest.fixture(scope="module")
def everything(digits):
    x, y = zip(*(next(each.batches(len(each))) for each in digits.experiences(0)), strict=True)
    test_x = np.concatenate([digits.test_set(index)[0] for index in range(5)])
    return np.concatenate(x).astype(float), np.concatenate(y), test_x


@pytest.mark.parametrize("features", PREPARED)
def test_ncm_equals_scikit_learns(features, taught, everything):
    x, y, test_x = everything
    expected = NearestCentroid().fit(PREPARED[features](x), y).predict(PREPARED[features](test_x))
    np.testing.assert_array_equal(taught("ncm", features=features).act(test_x, None)[0], expected)


@pytest.mark.parametrize("shrinkage", [0.001, 0.3])
def test_slda_equals_lda_fitted_offline(shrinkage, taught, everything):
    x, y, test_x = everything
    peer = LinearDiscriminantAnalysis("lsqr", shrinkage).fit(x, y)
    agent = taught("slda", features="raw", shrinkage=shrinkage)
    without_priors = peer.decision_function(test_x) - np.log(peer.priors_)
    variance = np.trace(peer.covariance_) / 64
    difference = agent.scores(test_x) / variance - without_priors
    assert np.ptp(difference, axis=1).max() < 0.02  # each sample's scores may differ by a constant


def test_slda_is_not_upset_by_a_large_offset(build, everything):
    x, y, test_x = everything
    answers = []
    for offset in (0, 30):
        agent = build("slda", features="raw")
        agent.update((x + offset).astype(np.float32), y)
        agent.solve()
        answers.append(agent.act(test_x + offset, None)[0])
    assert np.mean(answers[0] == answers[1]) > 0.99


@pytest.mark.parametrize("units", [200, 201])  # the packed form differs for odd sizes
def test_ranpac_equals_ridge_fitted_offline(units, taught, everything):
    x, y, test_x = everything
    agent = taught("ranpac", units=units, ridge=10, features="unit")
    train, test = (np.maximum(normalize(part) @ agent.projection, 0) for part in (x, test_x))
    expected = Ridge(10, fit_intercept=False).fit(train, np.eye(10)[y]).predict(test)
    np.testing.assert_allclose(agent.scores(agent.prepare(test_x)), expected, atol=2e-3)


@pytest.mark.parametrize("name", ["ncm", "slda"])
def test_one_sample_a_class_and_blank_samples(name, build, digits):
    agent = build(name)
    x = np.concatenate([digits.test_set(0)[0][:1], -digits.test_set(1)[0][:1], np.zeros((1, 64), np.float32)])
    agent.update(agent.prepare(x), np.array([3, 5, 7]))
    agent.solve()
    assert agent.act(x, None)[0].tolist() == [3, 5, 7]


def test_a_ridge_too_small_is_named(taught):
    with pytest.raises(UserError, match="ridge=1e-09 is too small"):
        taught("ranpac", units=600, ridge=1e-9)


@pytest.mark.parametrize("name", ["slda", "ranpac"])
def test_too_many_features_are_refused(name):
    with pytest.raises(UserError, match="at most 16,384 features"):
        load_agent(name)(Box(0, 1, (3, 224, 224)), Discrete(10), seed=0)
