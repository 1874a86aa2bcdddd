import numpy as np
import pytest
from gymnasium import spaces
from scipy import stats
from sklearn import datasets
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import train_test_split

from kenyon.agents.mushroom.class_memory import ClassMemory
from kenyon.agents.mushroom.gaussians import ClassGaussians
from kenyon.agents.mushroom.plus import MushroomBodyPlus, gain_control, is_skewed
from kenyon.agents.mushroom.tuned_cells import TunedCells
from kenyon.baselines.analytic.slda import SLDA
from kenyon.evaluation.memory import weigh


def stretched_classes(rng, classes, features, samples):
    """Each class has a mean and one long axis of its own."""
    y = rng.permutation(np.arange(samples) % classes)
    means, axes = rng.normal(size=(2, classes, features))
    x = means[y] + 3 * rng.normal(size=(samples, 1)) * axes[y] + rng.normal(size=(samples, features))
    return x.astype(np.float32), y


@pytest.mark.parametrize("seed", range(5))
def test_streamed_statistics_and_likelihoods_equal_those_of_all_the_data(seed):
    rng = np.random.default_rng(seed)
    x, y = stretched_classes(rng, classes=10, features=10, samples=9000)
    memory = ClassGaussians(10, 10, rank=10, own_weight=0.3, ridge=0.1)
    for rows in np.array_split(np.arange(len(y)), seed + 1):
        memory.add(x[rows], y[rows])
    memory.settle()

    means = np.array([x[y == label].mean(axis=0) for label in range(10)])
    own = np.array([np.cov(x[y == label].T, bias=True) for label in range(10)])
    np.testing.assert_allclose(memory.means, means, atol=1e-4)
    np.testing.assert_allclose(memory.scatter / len(y), own.mean(axis=0), atol=1e-3)
    shared = np.linalg.inv(memory.precision.astype(np.float64))
    pairs = zip(means, shared + 0.3 * own, strict=True)
    expected = np.array([stats.multivariate_normal(*pair).logpdf(x[:50]) for pair in pairs]).T
    offsets = ClassMemory(memory, cells=0, by_direction=False).scores(x[:50]) - expected
    assert np.median(np.ptp(offsets, axis=1)) < 0.05 < np.median(np.ptp(expected, axis=1)) / 50


def test_the_axis_kept_is_the_one_that_sets_a_class_apart():
    rng = np.random.default_rng(0)
    y = np.arange(6000) % 6
    x = rng.normal(size=(6000, 7)) * [1, 1, 1, 1, 1, 1, 100]  # the last feature varies most, in every class
    x[np.arange(6000), y] *= 5
    memory = ClassGaussians(7, 6, rank=1, own_weight=0.2, ridge=0.1)
    memory.add(x.astype(np.float32), y)
    np.testing.assert_array_equal(np.abs(memory.axes[:, 0] / x.std(axis=0)).argmax(axis=1), np.arange(6))


def blobs(features, classes, spread):
    return datasets.make_blobs(200 * classes, features, centers=classes, cluster_std=spread, random_state=0)


def ill_conditioned():
    x, y = blobs(32, 10, 8)
    return x @ (stats.ortho_group.rvs(32, random_state=0) * np.logspace(0, -2, 32)).T, y


def along_a_line():
    rng, y = np.random.default_rng(0), np.arange(3000) % 5
    return y[:, None] * 0.3 + rng.normal(size=(3000, 100)), y


UNSEEN = {
    "one feature": lambda: blobs(1, 3, 0.5),
    "two features": lambda: blobs(2, 10, 1),
    "signed and wide": lambda: blobs(300, 5, 30),
    "many classes": lambda: blobs(24, 150, 4),
    "ill-conditioned": ill_conditioned,
    "large offset": lambda: (blobs(8, 10, 4)[0] + 1e4, blobs(8, 10, 4)[1]),
    "tiny units": lambda: (blobs(8, 10, 4)[0] * 1e-9, blobs(8, 10, 4)[1]),
    "repeated features": lambda: (np.tile(blobs(8, 10, 4)[0], 3), blobs(8, 10, 4)[1]),
    "along a line": along_a_line,
    "wine": lambda: datasets.load_wine(return_X_y=True),
    "cancer": lambda: datasets.load_breast_cancer(return_X_y=True),
}


@pytest.mark.parametrize("name", UNSEEN)
def test_it_keeps_up_with_lda_on_other_kinds_of_data(lessons, name):
    x, test_x, y, test_y = train_test_split(*UNSEEN[name](), test_size=0.5, random_state=0)
    agent = lessons(x, y, experiences=2).trained(MushroomBodyPlus)
    accuracy = (agent.act(test_x, None)[0] == test_y).mean()
    assert accuracy > LinearDiscriminantAnalysis().fit(x, y).score(test_x, test_y) - 0.03


@pytest.mark.parametrize("per_class", [1, 2, 3])
def test_tiny_classes_in_experiences_of_one(lessons, per_class):
    rng = np.random.default_rng(0)
    means, y = rng.exponential(size=(20, 100)), np.arange(20 * per_class) % 20
    x, test_x = means[y] + 0.2 * rng.normal(size=(2, len(y), 100))
    agent = lessons(x, y, experiences=20).trained(MushroomBodyPlus)
    np.testing.assert_array_equal(agent.act(test_x, None)[0], y)


def test_a_class_of_few_samples_is_not_slighted(lessons):
    rng, counts = np.random.default_rng(0), [300] * 10 + [4] * 10
    means, y, test_y = 0.45 * rng.normal(size=(20, 200)), np.repeat(range(20), counts), np.arange(2000) % 20
    x, test_x = (means[labels] + rng.normal(size=(len(labels), 200)) for labels in (y, test_y))
    ours, lda = (
        lessons(x, y, experiences=2).trained(cls).act(test_x, None)[0] for cls in (MushroomBodyPlus, SLDA)
    )
    few = test_y >= 10
    assert (ours == test_y)[few].mean() > (lda == test_y)[few].mean() + 0.05


def test_cells_find_a_classs_clusters_as_its_samples_trickle_in():
    rng, cells = np.random.default_rng(0), TunedCells(20, 1, cells=8)
    clusters = 5 * np.eye(2, 20, dtype=np.float32)
    x = clusters[rng.integers(2, size=400)] + 0.3 * rng.normal(size=(400, 20)).astype(np.float32)
    for part in np.split(x, 20):
        cells.add(0, part, np.zeros(20, np.float32), np.eye(20, dtype=np.float32))
    np.testing.assert_allclose(cells.wins[0] @ cells.synapses[0], x.sum(0), atol=0.01)
    assert (np.linalg.norm(cells.synapses[0, :, None] - clusters, axis=2).min(0) < 1).all()


def test_the_refits_grow_no_faster_than_the_classes(lessons, monkeypatch):
    refits, keep = [], ClassGaussians._keep_axes
    monkeypatch.setattr(ClassGaussians, "_keep_axes", lambda *given: refits.append(1) or keep(*given))
    x, y = blobs(4, 200, 1)
    lessons(x[:4000], y[:4000], experiences=100).trained(MushroomBodyPlus)
    assert len(refits) < 13 * 200  # refitting all after each experience would take 50 for each class


def test_gain_control_by_hand_and_when_it_applies():
    controlled = gain_control(np.array([[0, 0, 0, -32.0], [0, 0, 0, 0]]), compression=3, inhibition=0.75)
    np.testing.assert_allclose(controlled, [[0, 0, 0, -np.arcsinh(3 * 2) * 16**0.25], [0] * 4], rtol=1e-6)
    symmetric = np.random.default_rng(0).normal(size=(500, 20))
    assert not is_skewed(symmetric)
    assert is_skewed(np.hstack([np.maximum(symmetric, 0), np.zeros((500, 50))]))


def test_it_fits_the_papers_readout():
    agent = MushroomBodyPlus(spaces.Box(0, 1, (512,)), spaces.Discrete(100), seed=0)
    assert sum(weigh(agent).values()) < 8.2e6


def test_it_beats_slda_on_digits(final_accuracy):
    assert final_accuracy(MushroomBodyPlus) > final_accuracy(SLDA)


def test_it_doubles_the_papers_accuracy_on_cifar(final_accuracy, real_data):
    assert final_accuracy(MushroomBodyPlus, real_data / "cifar100-resnet18.npz", 25) > 0.71
