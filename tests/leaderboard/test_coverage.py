"""How often the intervals hold the truth, over fresh test sets and seeds. `pytest -s` prints the shares."""

import os

import numpy as np
import pytest
from scipy.special import ndtri

from kenyon.leaderboard.schema import ClassRun, Entry, MetricInfo, ProtocolInfo, Run, pack_bits
from kenyon.leaderboard.statistics import estimate, paired_difference

SEEDS = 5
TRIALS = int(os.environ.get("KENYON_TRIALS", 1000))
PROTOCOL = ProtocolInfo(
    name="simulated",
    version=1,
    metrics=[MetricInfo(name="accuracy", heading="Accuracy")],
    ranked_by="accuracy",
)
# An answer is right when a sum of normal terms is low enough. These are the terms' shares of the variance:
# the sample's difficulty for all agents and for this one, the seed's luck, and the seed's with this sample.
AGENTS = {
    "deterministic": (0.7, 0.3, 0, 0),
    "noisy": (0.5, 0.2, 0.002, 0.298),
    "seed-dominated": (0.3, 0.1, 0.1, 0.5),
}


def answers(rng, difficulty, accuracy, shares):
    """Shape (seeds, samples). Over all seeds and samples, the share that is right is `accuracy`."""
    size = len(difficulty)
    terms = difficulty, rng.normal(size=size), rng.normal(size=(SEEDS, 1)), rng.normal(size=(SEEDS, size))
    return sum(share**0.5 * term for share, term in zip(shares, terms, strict=True)) < ndtri(accuracy)


def unchecked_entry(template, protocol, runs, values):
    fields = {"protocol": protocol, "runs": runs, "metrics": estimate(protocol, runs, values)}
    return Entry.model_construct(**dict(template) | fields)


def at_least(trials):
    """95 %, less three standard errors of the simulation itself."""
    return 0.95 - 3 * (0.95 * 0.05 / trials) ** 0.5


def holds(metric, truth):
    return metric.ci95[0] <= truth <= metric.ci95[1]


@pytest.mark.parametrize("size", [32, 2000])
@pytest.mark.parametrize(
    ("agent", "accuracies"), [*((agent, (0.7, 0.65)) for agent in AGENTS), ("deterministic", (0.98, 0.9))]
)
def test_an_accuracy_and_a_paired_difference_are_covered(class_entry, agent, accuracies, size):
    rng, template, covered = np.random.default_rng(size), class_entry(), []
    for _ in range(TRIALS):
        difficulty, pair = rng.normal(size=size), []
        for accuracy in accuracies:
            right = answers(rng, difficulty, accuracy, AGENTS[agent])
            runs = [
                Run(seed=s, memory={}, tested=size, correct=pack_bits(row)) for s, row in enumerate(right)
            ]
            pair.append(unchecked_entry(template, PROTOCOL, runs, {"accuracy": right.mean(1)}))
        difference = paired_difference(*pair, "accuracy")
        covered.append([holds(pair[0].score, accuracies[0]), holds(difference, np.subtract(*accuracies))])
    shares = np.mean(covered, axis=0)
    print(f"\n{agent}, {accuracies}, {size} samples: accuracy {shares[0]:.3f}, difference {shares[1]:.3f}")
    assert shares.min() > at_least(TRIALS)
    assert shares.max() < (0.98 if size > 32 else 0.998)


@pytest.mark.parametrize("size", [32, 2000])
def test_the_rule_from_test_sizes_alone_errs_on_the_wide_side(class_entry, size):
    rng, template, covered = np.random.default_rng(size), class_entry(), []
    truth = {"final_accuracy": 0.7, "average_accuracy": 0.8, "forgetting": 0.3, "backward_transfer": -0.3}
    for _ in range(TRIALS // 5):
        (old, new), pair = rng.normal(size=(2, size // 2)), []
        for _ in range(2):
            early, late, second = (
                answers(rng, half, accuracy, AGENTS["deterministic"])[0].mean()
                for half, accuracy in [(old, 0.9), (old, 0.6), (new, 0.8)]
            )
            run = ClassRun.of([[early], [late, second]], [size // 2] * 2, seed=0, memory={}, class_order=[])
            values = {name: [value] * SEEDS for name, value in run.matrix_metrics().items()}
            pair.append(unchecked_entry(template, template.protocol, [run] * SEEDS, values))
        own = [holds(pair[0].metrics[name], value) for name, value in truth.items()]
        covered.append(own + [holds(paired_difference(*pair, name), 0) for name in truth])
    shares = np.mean(covered, axis=0)
    print(f"\nwithout bits, {size} samples: {shares[:4]}, differences {shares[4:]}")
    assert shares.min() > at_least(TRIALS // 5)
