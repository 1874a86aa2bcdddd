import random
from collections import Counter

import numpy as np
import pytest
import torch

import kenyon
from kenyon.evaluation.memory import weigh

training = pytest.importorskip("avalanche.training")
pytestmark = pytest.mark.filterwarnings("ignore")

STRATEGIES = {
    "Naive": {},
    "EWC": {"ewc_lambda": 1},
    "LwF": {"alpha": 1, "temperature": 2},
    "Replay": {"mem_size": 100},
    "DER": {"mem_size": 100},
    "ER_ACE": {"mem_size": 100, "batch_size_mem": 32},
    "GDumb": {"mem_size": 100},
    "AGEM": {"patterns_per_exp": 20, "sample_size": 20},
}


def adapted(strategy, digits):
    from kenyon.baselines.avalanche import AvalancheAgent

    class Adapted(AvalancheAgent):
        def make_strategy(self, **common):
            return getattr(training, strategy)(**STRATEGIES[strategy], **common)

    return Adapted(digits.observation_space, digits.action_space, seed=0, learning_rate=0.3)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_adapter_changes_nothing_that_a_strategy_learns(strategy, digits):
    through, direct = adapted(strategy, digits), adapted(strategy, digits)
    benchmark = kenyon.avalanche_benchmark("kenyon/SplitDigits-v0")
    for learn, stream in (
        (through.learn, digits.experiences(0)),
        (direct.strategy.train, benchmark.train_stream),
    ):
        torch.manual_seed(0)
        random.seed(0)
        for experience in stream:
            learn(experience)
    torch.testing.assert_close(through.strategy.model.state_dict(), direct.strategy.model.state_dict())

    x = digits.test_set(0)[0]
    np.testing.assert_array_equal(through.act(x, None)[0], direct.strategy.model(torch.tensor(x)).argmax(1))
    # The whole training set is over 300 kB.
    assert sum(weigh(through).values()) < 70_000


@pytest.mark.parametrize(
    ("name", "epochs", "passes"), [("naive", 1, 1), ("naive", 3, 3), ("ewc", 1, 2), ("replay", 1, 1)]
)
def test_passes_are_those_the_strategy_made(name, epochs, passes, build, digits):
    agent, drawn = build(f"avalanche-{name}", epochs=epochs), Counter()
    for experience in digits.experiences(0, drawn=drawn):
        agent.learn(experience)
    assert drawn.total() == passes * sum(digits.train_sizes)


def test_a_buffer_with_random_augmentation_stays_random(digits):
    from avalanche.benchmarks.utils import TransformGroups, make_avalanche_dataset

    from kenyon.baselines.avalanche.buffers import compact_datasets

    plain = kenyon.avalanche_benchmark("kenyon/SplitDigits-v0").train_stream[0].dataset
    noisy = make_avalanche_dataset(
        plain, transform_groups=TransformGroups({"train": (torch.rand_like, None)})
    )
    compact_datasets([noisy])
    assert not torch.equal(noisy[0][0], noisy[0][0])


def test_replay_of_2000_samples_weighs_under_5_mb(real_data):
    data = {"data": real_data / "cifar100-resnet18.npz"}
    entry = kenyon.evaluate("kenyon/SplitCIFAR100-v0", "avalanche-replay", seeds=1, env_params=data)
    assert 2000 * 512 * 4 < entry.metrics["memory_bytes"].mean < 5e6
    assert entry.metrics["final_accuracy"].mean > 0.3
