import tracemalloc
from collections import Counter

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from scipy.linalg import lapack
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.neighbors import NearestCentroid
from sklearn.preprocessing import normalize

from kenyon.agents.registry import load_agent
from kenyon.baselines.analytic import closed_form, regression
from kenyon.data.errors import UserError
from kenyon.envs.classes.stream import ClassExperience

pytestmark = pytest.mark.filterwarnings("ignore:self.within_class_std_dev_")

PREPARED = {"raw": lambda x: x, "unit": normalize, "root": lambda x: normalize(np.sqrt(x))}


@pytest.fixture(autouse=True)
def several_chunks_an_experience(monkeypatch):
    monkeypatch.setattr(closed_form, "CHUNK", 150)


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
    variance *= np.median(agent.scaling.gain) ** 2
    difference = agent.scores(agent.prepare(test_x)) / variance - without_priors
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


@pytest.mark.parametrize("units", [200, 201, 1000, 3000])  # odd sizes pack otherwise; 3,000 stays dual
def test_ranpac_equals_ridge_fitted_offline(units, taught, everything):
    x, y, test_x = everything
    agent = taught("ranpac", units=units, ridge=10, features="unit")
    train, test = (np.maximum(normalize(part) @ agent.projection, 0) for part in (x, test_x))
    expected = Ridge(10, fit_intercept=False).fit(train, np.eye(10)[y]).predict(test)
    np.testing.assert_allclose(agent.scores(agent.prepare(test_x)), expected, atol=2e-3)


@pytest.mark.parametrize("side", [1, 2, 5, 6])
def test_the_packed_diagonal_is_lapacks(side):
    gram = np.zeros(regression.packed_size(side), np.float32)
    regression.add_to_diagonal(gram, side, 3)
    np.testing.assert_array_equal(gram, lapack.strttf(3 * np.eye(side, dtype=np.float32))[0])


@pytest.mark.parametrize("noise", [0.3, 1, 5])
def test_the_chosen_ridge_is_the_one_that_scikit_learn_finds_best(noise):
    rng, y, ridges = np.random.default_rng(0), np.arange(100) % 4, 10.0 ** np.arange(-2, 6)
    hidden = (rng.random((4, 150))[y] + noise * rng.standard_normal((100, 150))).astype(np.float32)
    targets = np.eye(4)[y]
    fits = [
        Ridge(ridge, fit_intercept=False).fit(hidden[:80].astype(float), targets[:80]) for ridge in ridges
    ]
    errors = [np.square(fit.predict(hidden[80:]) - targets[80:]).mean() for fit in fits]
    assert regression.best_ridge(hidden, y, ridges) == ridges[np.argmin(errors)]


def test_ranpac_has_its_authors_size_and_no_gram_matrix_for_few_samples(taught, accuracy):
    agent = taught("ranpac")
    assert agent.projection.shape == (64, 10_000)
    assert sum(array.nbytes for array in agent.arrays().values()) < 5e6
    assert accuracy(agent) > 0.98


def test_a_chosen_ridge_is_raised_until_the_matrix_can_be_factored(taught):
    agent = taught("ranpac", units=2000)
    agent.ridges, agent.chosen_ridge[0] = np.array([1e-9, 10]), 1e-9
    agent.solve()
    assert agent.summary()["ridge"] == 10
    assert np.isfinite(agent.readout).all()


@pytest.mark.parametrize(
    ("name", "features", "settings", "matrix"),
    [("slda", 2048, {}, "scatter"), ("ranpac", 8, {"units": 3000}, "gram")],
)
def test_peak_memory_is_about_twice_the_matrix(name, features, settings, matrix):
    rng, y = np.random.default_rng(0), np.arange(20 if name == "slda" else 1600) % 2
    experience = ClassExperience(0, (0, 1), rng.random((len(y), features), np.float32), y, rng, Counter())
    cls = load_agent(name)
    tracemalloc.start()
    agent = cls(Box(0, 1, (features,)), Discrete(2), seed=0, **settings)
    agent.learn(experience)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.3 * getattr(agent, matrix).nbytes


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
