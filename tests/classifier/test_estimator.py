import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import kenyon
from kenyon import Classifier, UserError
from kenyon.agents.registry import load_agent
from kenyon.classifier.calibration import Calibration, held_out
from kenyon.classifier.learner import AGENTS
from kenyon.data.datasets import load_dataset
from kenyon.envs.classes.stream import open_stream

NAMES = np.array(["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"])


def small(agent, units=1200):
    return {"units": units} if "units" in load_agent(agent).defaults() else {}


def calibration_error(probabilities, right):
    confidence = probabilities.max(1)
    return np.abs(np.bincount((confidence * 15).astype(int), confidence - right)).sum() / len(right)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("agent", AGENTS)
def test_scikit_learns_checks_pass(agent):
    results = check_estimator(Classifier(agent, settings=small(agent, 100)), on_fail=None)
    assert len(results) > 40
    assert not {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}


def test_it_is_tuned_inside_a_pipeline(digits):
    grid = {"classifier__agent": ["ncm", "mb-plus"]}
    search = GridSearchCV(make_pipeline(PCA(30), Classifier()), grid, cv=2).fit(
        digits.train_x, digits.train_y
    )
    assert search.best_params_ == {"classifier__agent": "mb-plus"}
    assert search.score(digits.test_x, digits.test_y) > 0.95


@pytest.mark.parametrize("stream", [{"experiences": 10}, {"scenario": "blurry", "experiences": 6}])
@pytest.mark.parametrize("agent", AGENTS)
def test_it_gives_the_evaluators_answers_though_saved_and_loaded_at_each_step(agent, stream, tmp_path):
    entry = kenyon.evaluate("SplitDigits-v0", agent, [3], small(agent), stream)
    stream, model = (
        open_stream("digits", order_seed=3, **stream),
        Classifier(agent, settings=small(agent), seed=3),
    )
    for experience in stream.experiences(3):
        x, y = next(experience.batches(len(experience)))
        model.partial_fit(x, NAMES[y]).save(tmp_path / "model")
        model = Classifier.load(tmp_path / "model")
        accuracies = stream.test(
            lambda x, m=model: (m.predict(x)[:, None] == NAMES).argmax(1), experience.index + 1
        )
        assert np.nan_to_num(accuracies).tolist() == entry.runs[0].accuracy_matrix[experience.index]


@pytest.mark.parametrize("agent", ["mb-plus", "slda", "ranpac"])
def test_samples_may_come_one_at_a_time_and_columns_follow_the_classes(agent, digits):
    model, rows = (
        Classifier(agent, settings=small(agent, 300)),
        np.random.default_rng(0).permutation(1400)[:150],
    )
    for row in rows:
        model.partial_fit(digits.train_x[[row]], [NAMES[digits.train_y[row]]])
    assert model.classes_.tolist() == sorted(NAMES)
    assert (
        model.class_count_.tolist() == np.unique(NAMES[digits.train_y[rows]], return_counts=True)[1].tolist()
    )
    answers = model.predict(digits.test_x)
    assert np.mean(answers == NAMES[digits.test_y]) > 0.85
    assert (model.classes_[model.predict_proba(digits.test_x).argmax(1)] == answers).all()


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        (np.ones((2, 63)), ["a", "b"], "63 features.*expecting 64"),
        (np.full((2, 64), np.nan), ["a", "b"], "NaN"),
        (np.ones((2, 64)), ["a", " "], "sample 1 is empty"),
        (np.ones((2, 64)), ["a", None], "sample 1 is missing"),
        (np.ones((2, 64)), pd.Series(["a", np.nan]), "sample 1 is missing"),
        (np.ones((2, 64)), ["a", 1], "mix texts and numbers"),
        (np.ones((2, 64)), [1, 2], "either texts or numbers"),
        (np.ones((2, 64)), "ab", "a label for each sample"),
        (np.ones((2, 64)), ["a"], "inconsistent"),
        (["cat.jpg"], ["a"], "has no backbone"),
    ],
)
def test_a_bad_lesson_is_named_and_changes_nothing(x, y, cause, digits, tmp_path):
    model = Classifier().fit(digits.train_x, NAMES[digits.train_y])
    before = model.predict_proba(digits.test_x)
    with pytest.raises(UserError, match=cause):
        model.partial_fit(x, y)
    np.testing.assert_array_equal(model.predict_proba(digits.test_x), before)


@pytest.mark.parametrize("agent", ["mb-plus", "slda"])
def test_features_that_overflow_do_not_spoil_the_model(agent):
    x = np.random.default_rng(0).normal(size=(40, 8))
    model = Classifier(agent, settings={"features": "raw"} if agent == "slda" else {}).fit(x, x[:, 0] > 0)
    with pytest.raises(UserError, match="too large"):
        model.partial_fit(x * 1e30, x[:, 0] > 0)
    assert model.score(x, x[:, 0] > 0) > 0.8


def test_other_agents_and_changed_settings_are_refused(digits):
    with pytest.raises(UserError, match="one of mb-plus"):
        Classifier("replay").fit(digits.train_x, digits.train_y)
    model = Classifier().fit(digits.train_x, digits.train_y).set_params(settings={"rank": 2})
    with pytest.raises(UserError, match="Call fit"):
        model.partial_fit(digits.train_x, digits.train_y)


def test_a_frames_columns_are_checked_after_loading(digits, tmp_path):
    frame = pd.DataFrame(digits.train_x).add_prefix("pixel ")
    Classifier("ncm").fit(frame, digits.train_y).save(tmp_path / "model")
    with pytest.raises(UserError, match="same order"):
        Classifier.load(tmp_path / "model").predict(frame.iloc[:, ::-1])


@pytest.mark.parametrize("unit", [1e-4, 1, 1e4])
def test_calibration_finds_the_true_probabilities_in_any_unit(unit):
    rng, calibration = np.random.default_rng(0), Calibration()
    scores = rng.normal(size=(8000, 6)) * 4
    truth = np.exp(-((scores.max(1, keepdims=True) - scores) ** 0.7))
    truth /= truth.sum(1, keepdims=True)
    calibration.add(np.float32(unit * scores), (truth.cumsum(1) > rng.random((8000, 1))).argmax(1))
    np.testing.assert_allclose(calibration.probabilities(unit * scores), truth, atol=0.03)


def test_the_same_samples_are_held_out_however_they_are_dealt():
    labels = np.random.default_rng(0).integers(5, size=400)
    whole, counts, parts = held_out(labels, np.zeros(5, int)), np.zeros(5, int), []
    for part in np.split(labels, [1, 2, 50, 333]):
        parts.append(held_out(part, counts))
        counts += np.bincount(part, minlength=5)
    assert (np.concatenate(parts) == whole).all() and whole.mean() == pytest.approx(1 / 8, abs=0.01)
    assert not whole[np.unique(labels, return_index=True)[1]].any()


@pytest.mark.parametrize(
    ("agent", "each", "most"), [("mb-plus", 500, 0.03), ("mb-plus", 40, 0.1), ("slda", 40, 0.1)]
)
def test_probabilities_are_calibrated_on_cifar(agent, each, most, real_data):
    data, model = load_dataset(real_data / "cifar100-resnet18.npz"), Classifier(agent)
    for part in np.arange(50_000).reshape(4, 25, 500)[:, :, :each]:
        rows = np.random.default_rng(0).permutation(part.ravel())
        model.partial_fit(data.train_x[rows], data.train_y[rows])
    probabilities = model.predict_proba(data.test_x)
    assert calibration_error(probabilities, probabilities.argmax(1) == data.test_y) < most
