import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch

import kenyon
from kenyon.data.errors import UserError
from kenyon.envs.classes.stream import open_stream

training = pytest.importorskip("avalanche.training")
pytestmark = pytest.mark.filterwarnings("ignore")

DIGITS = "kenyon/SplitDigits-v0"


@pytest.fixture(scope="module")
def benchmark():
    return kenyon.avalanche_benchmark(DIGITS, seed=3)


def common(evaluator=None):
    model = torch.nn.Linear(64, 10)
    for parameter in model.parameters():
        torch.nn.init.zeros_(parameter)
    return {
        "model": model,
        "optimizer": torch.optim.SGD(model.parameters(), 0.1),
        "criterion": torch.nn.CrossEntropyLoss(),
        "train_mb_size": 32,
        "eval_mb_size": 100,
        "evaluator": evaluator,
    }


def test_it_shows_what_the_environment_shows_and_no_task(benchmark):
    env = gym.make(DIGITS, order_seed=3)
    observation, _ = env.reset(seed=3)
    for experience in benchmark.train_stream:
        for x, y, task in experience.dataset:
            np.testing.assert_array_equal(x, observation)
            observation, _, terminated, truncated, info = env.step(0)
            assert (y, task, experience.current_experience) == (info["label"], 0, info["experience"])
            assert y in experience.classes_in_this_experience
    assert terminated or truncated
    assert benchmark.class_names == list(env.unwrapped.stream.class_names)


def test_the_classes_timeline_equals_avalanches_own(benchmark):
    from avalanche.benchmarks.scenarios import with_classes_timeline

    for ours, theirs in zip(benchmark.test_stream, with_classes_timeline(benchmark.test_stream), strict=True):
        for name in (
            "classes_in_this_experience",
            "previous_classes",
            "classes_seen_so_far",
            "future_classes",
        ):
            assert set(getattr(ours, name)) == getattr(theirs, name)


def test_its_metrics_and_loggers_give_the_evaluators_figures(benchmark, tmp_path):
    from avalanche import logging
    from avalanche.evaluation import metrics

    with (tmp_path / "log.txt").open("w") as log:
        evaluator = training.plugins.EvaluationPlugin(
            metrics.accuracy_metrics(epoch=True, experience=True, stream=True),
            metrics.loss_metrics(epoch=True, experience=True),
            metrics.forgetting_metrics(experience=True, stream=True),
            metrics.confusion_matrix_metrics(10, save_image=False, stream=True),
            loggers=[logging.TextLogger(log), logging.CSVLogger(tmp_path), logging.InteractiveLogger()],
        )
        strategy, matrix = training.LwF(alpha=5, temperature=2, **common(evaluator)), []
        for index, experience in enumerate(benchmark.train_stream):
            strategy.train(experience, shuffle=False)
            found = strategy.eval(benchmark.test_stream[: index + 1])
            matrix.append([found[f"Top1_Acc_Exp/eval_phase/test_stream/Exp{i:03}"] for i in range(index + 1)])

    settings = {"learning_rate": 0.1, "strength": 5, "temperature": 2, "epochs": 1, "standardise": False}
    entry = kenyon.evaluate(DIGITS, "lwf", seeds=[3], agent_params=settings)
    assert np.concatenate(matrix) == pytest.approx(np.concatenate(entry.runs[0].accuracy_matrix))
    final = found["Top1_Acc_Stream/eval_phase/test_stream"]
    assert final == pytest.approx(entry.metrics["final_accuracy"].mean)
    forgetting = found["StreamForgetting/eval_phase/test_stream"]
    assert forgetting == pytest.approx(-entry.metrics["backward_transfer"].mean)
    confusion = found["ConfusionMatrix_Stream/eval_phase/test_stream"]
    assert confusion.trace() / confusion.sum() == pytest.approx(final)
    assert f"Top1_Acc_Stream/eval_phase/test_stream = {final:.4f}" in (tmp_path / "log.txt").read_text()
    assert len((tmp_path / "eval_results.csv").read_text().splitlines()) == 1 + 15


def test_icarl_finds_what_it_reads_from_a_classic_benchmark(benchmark):
    torch.manual_seed(0)
    features, head = torch.nn.Linear(64, 32), torch.nn.Linear(32, 10)
    strategy = training.ICaRL(
        feature_extractor=features,
        classifier=head,
        optimizer=torch.optim.SGD([*features.parameters(), *head.parameters()], 0.1),
        memory_size=50,
        buffer_transform=None,
        fixed_memory=True,
        train_mb_size=32,
        eval_mb_size=100,
    )
    strategy.train(benchmark.train_stream)
    assert strategy.eval(benchmark.test_stream)["Top1_Acc_Stream/eval_phase/test_stream"] > 0.6


def test_top_k_and_the_other_stock_metrics_run_and_keep_their_names(benchmark):
    from avalanche.evaluation import metrics

    makers = [
        metrics.accuracy_metrics,
        metrics.class_accuracy_metrics,
        metrics.MAC_metrics,
        metrics.timing_metrics,
    ]
    evaluator = training.plugins.EvaluationPlugin(
        metrics.topk_acc_metrics(top_k=3, epoch=True, experience=True, stream=True),
        *(make(epoch=True, experience=True) for make in makers),
        metrics.amca_metrics(),
        metrics.bwt_metrics(stream=True),
        loggers=[],
    )
    strategy = training.Naive(**common(evaluator))
    strategy.train(benchmark.train_stream[:2])
    found = strategy.eval(benchmark.test_stream[:3])
    x, y, _ = torch.utils.data.default_collate(
        [s for each in benchmark.test_stream[:3] for s in each.dataset]
    )
    expected = (strategy.model(x).topk(3).indices == y[:, None]).any(1).float().mean().item()
    assert found["Topk_3_Acc_Stream/eval_phase/test_stream/Task000"] == pytest.approx(expected)
    assert "Top1_Acc_Exp/eval_phase/test_stream/Exp002" in found


def test_classes_may_return_and_a_test_experience_may_be_empty():
    from avalanche.evaluation.metrics import accuracy_metrics

    from kenyon.envs.classes.avalanche import stream_benchmark

    def scenario(labels, rng):
        rows = [np.flatnonzero(labels == label) for label in range(4)]
        return [np.r_[rows[0][:50], rows[1][:50], rows[2]], rows[0][50:51], np.r_[rows[1][50:], rows[3]]]

    benchmark = stream_benchmark(open_stream("digits", scenario), 0)
    assert benchmark.n_classes_per_exp == [3, 0, 1]
    assert [
        (
            each.classes_in_this_experience,
            each.previous_classes,
            each.classes_seen_so_far,
            each.future_classes,
        )
        for each in benchmark.train_stream
    ] == [
        ([0, 1, 2], [], [0, 1, 2], [3]),
        ([0], [0, 1, 2], [0, 1, 2], [3]),
        ([1, 3], [0, 1, 2], [0, 1, 2, 3], []),
    ]
    assert [each.classes_in_this_experience for each in benchmark.test_stream] == [[0, 1, 2], [], [3]]

    strategy = training.Naive(
        **common(training.plugins.EvaluationPlugin(accuracy_metrics(stream=True), loggers=[]))
    )
    strategy.train(benchmark.train_stream)
    x, y, _ = torch.utils.data.default_collate([s for each in benchmark.test_stream for s in each.dataset])
    found = strategy.eval(benchmark.test_stream)["Top1_Acc_Stream/eval_phase/test_stream"]
    assert found == pytest.approx((strategy.model(x).argmax(1) == y).float().mean().item())


def test_settings_reach_the_stream():
    benchmark = kenyon.avalanche_benchmark(DIGITS, experiences=3, class_order="natural")
    assert benchmark.n_classes_per_exp == [4, 3, 3]
    assert benchmark.class_names == list("0123456789")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"env_id": "kenyon/SceneDetection-v0"}, "only class-incremental"),
        ({"env_id": "kenyon/SplitDigit-v0"}, "Did you mean"),
        ({"env_id": DIGITS, "experience": 2}, "Did you mean 'experiences'"),
        ({"env_id": DIGITS, "seed": -1}, "seed must be"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(UserError, match=message):
        kenyon.avalanche_benchmark(**arguments)


def test_a_broken_avalanche_stops_only_what_needs_it(tmp_path):
    (tmp_path / "avalanche.py").write_text("raise AttributeError('a dependency moved a class')")
    script = f"""
import kenyon
print(kenyon.evaluate("{DIGITS}", "ncm", seeds=1).metrics["final_accuracy"].mean > 0.8)
for use in (lambda env: kenyon.avalanche_benchmark(env), lambda env: kenyon.evaluate(env, "avalanche-naive")):
    try:
        use("{DIGITS}")
    except ValueError as error:
        print("moved a class" in str(error) and "'avalanche' extra" in str(error))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["True"] * 3, done.stderr
