"""Accuracy by class and by domain, base and new classes, and the metrics of `predict_proba`."""

import numpy as np
import pytest
from sklearn.metrics import recall_score, top_k_accuracy_score

import kenyon
from kenyon.evaluation.check import check_agent
from kenyon.evaluation.protocols.classes.probabilities import calibration_error, in_top
from kenyon.evaluation.running.options import Options
from kenyon.evaluation.running.runner import Runner
from kenyon.evaluation.verify import differences, plan_again
from kenyon.leaderboard.ranking import table_key
from kenyon.leaderboard.schema import Entry

SOFTMAX = """
class Agent(Means):
    def predict_proba(self, x):
        odds = np.exp(-((x[:, None] - self.means) ** 2).sum(2) / 9)
        self.means, given = self.means + SHIFT, odds / odds.sum(1, keepdims=True)
        return RETURNED
"""


def softmax_agent(returned="given", shift="0"):
    return SOFTMAX.replace("RETURNED", returned).replace("SHIFT", shift)


@pytest.fixture(scope="module")
def truth(blobs):
    """The test labels, and the probabilities of that agent."""
    data = np.load(blobs)
    means = np.array([data["train_x"][data["train_y"] == label].mean(0) for label in range(10)])
    odds = np.exp(-((data["test_x"][:, None] - means) ** 2).sum(2) / 9)
    return data["test_y"], odds / odds.sum(1, keepdims=True)


def test_top5_and_calibration_agree_with_plain_references(evaluate, agent_file, truth):
    entry = evaluate(agent_file(softmax_agent()), 2, {"jitter": 0})
    labels, given = truth
    top5 = entry.metrics["top5_accuracy"]
    assert top5.values == pytest.approx([top_k_accuracy_score(labels, given, k=5)] * 2) and top5.mean < 1
    assert top5.margin > 0.005  # the seeds agree, and the test set is small
    confidence, right, error = given.max(1), given.argmax(1) == labels, 0
    for low in np.arange(15) / 15:
        if (inside := (confidence > low) & (confidence <= low + 1 / 15)).any():
            error += inside.mean() * abs(confidence[inside].mean() - right[inside].mean())
    assert entry.metrics["calibration_error"].values == pytest.approx([error] * 2, abs=1e-6)


def test_ties_share_the_places_left_and_certainty_has_a_bin():
    certain = np.eye(9)[[0, 0]]
    assert in_top(certain, np.array([0, 3])).tolist() == [1, 0.5]
    assert in_top(np.full((1, 20), 0.05), np.array([19])).tolist() == [0.25]
    assert calibration_error(certain.max(1), np.array([True, False])) == 0.5


def test_probabilities_change_no_score_and_other_agents_share_the_table(evaluate, agent_file):
    plain, asked = evaluate(agent_file()), evaluate(agent_file(softmax_agent(shift="self.means[::-1] / 9")))
    assert asked.metrics.keys() - plain.metrics.keys() == {"top5_accuracy", "calibration_error"}
    assert asked.runs[0].accuracy_matrix == plain.runs[0].accuracy_matrix
    assert table_key(asked) == table_key(plain)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ("given[:, :-1]", r"shape \(400, 9\), but \(400, 10\) is needed"),
        ("odds", "take their softmax"),
        ("2 * given - 0.1", "none below 0"),
        ("given * np.nan", "no NaN"),
        ("given, None", "no array of numbers"),
    ],
)
def test_what_is_no_probability_is_refused(returned, message, evaluate, agent_file):
    with pytest.raises(kenyon.UserError, match=message):
        evaluate(agent_file(softmax_agent(returned)))


def test_check_finds_malformed_probabilities(agent_file):
    (findings,) = check_agent(agent_file(softmax_agent("odds")), "SplitDigits-v0").values()
    assert "predict_proba must return probabilities" in str(findings)


def test_accuracy_by_class_and_by_domain(evaluate, agent_file, blobs, truth):
    domain = np.where(np.arange(400) < 100, "day", "night")
    data = dict(np.load(blobs)) | {"train_domain": domain, "test_domain": domain}
    (run,) = evaluate(agent_file(), 1, {"jitter": 0}, {"data": data}).runs
    labels, answers = truth[0], truth[1].argmax(1)
    recalls = recall_score(labels, answers, average=None)
    assert run.details["accuracy_by_class"] == pytest.approx([recalls[int(c)] for c in run.class_order])
    expected = {name: (labels == answers)[domain == name].mean() for name in ("day", "night")}
    assert run.details["accuracy_by_domain"] == pytest.approx(expected)

    (run,) = evaluate("ncm", 1, {}, {"data": data, "scenario": "domains"}).runs
    by_domain = [run.details["accuracy_by_domain"][name] for name in run.details["domain_order"]]
    assert by_domain == pytest.approx(run.accuracy_matrix[-1])


def test_base_and_new_classes_are_apart_only_with_shots(evaluate):
    entry = evaluate("ncm", 1, {}, {"experiences": [6, 3, 1], "shots": 2})
    by_class, metrics = entry.runs[0].details["accuracy_by_class"], entry.metrics
    assert metrics["base_accuracy"].mean == pytest.approx(np.mean(by_class[:6]))
    assert metrics["new_accuracy"].mean == pytest.approx(np.mean(by_class[6:]))
    assert metrics["new_accuracy"].margin > metrics["base_accuracy"].margin > 0
    assert "base_accuracy" not in evaluate("ncm", 1, {}, {"experiences": [6, 3, 1]}).metrics


def verified(entry):
    runner = Runner(Options())
    (result,) = runner.run([plan_again(entry, runner, agent_params={}, env_params={})])
    assert table_key(result.entry) == table_key(entry)
    return not differences(entry, result.entry)


@pytest.mark.parametrize(
    "chosen",
    [
        {"scenario": "blurry", "experiences": 5, "tasks": 2},  # 5 is also the default of its own scenario
        {"experiences": [6, 2, 2], "shots": 3, "imbalance": 0.1, "class_order": "pycil"},
    ],
)
def test_a_scenarios_entry_verifies(chosen):
    assert verified(kenyon.evaluate("SplitDigits-v0", "ncm", 1, env_params=chosen))


def test_an_entry_without_the_new_settings_and_metrics_verifies():
    fields = kenyon.evaluate("SplitDigits-v0", "ncm", 1).model_dump()
    for name in ("scenario", "shots", "imbalance"):
        del fields["env"]["params"][name]
    for name in ("top5_accuracy", "calibration_error"):
        fields["metrics"].pop(name, None)
    fields["runs"][0]["details"] = {}
    assert verified(Entry.model_validate(fields))


def test_every_fraction_has_an_interval_and_a_rare_class_widens_the_balanced_one():
    rng, y = np.random.default_rng(0), np.repeat([0, 1], [1000, 20])
    data = {"train_x": y[:, None] + rng.normal(size=(1020, 2)), "train_y": y}
    metrics = kenyon.evaluate("ClassIncremental-v0", "ncm", 2, env_params={"data": data}).metrics
    assert metrics["balanced_accuracy"].margin > 2 * metrics["final_accuracy"].margin > 0.05
    assert metrics["calibration_error"].margin > 0.05
