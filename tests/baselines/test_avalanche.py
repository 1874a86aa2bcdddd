import dataclasses
import random
from collections import Counter

import numpy as np
import pytest
import torch

import kenyon
from kenyon.agents.registry import load_agent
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
    ("name", "epochs", "passes"),
    [("naive", 1, 1), ("naive", 3, 3), ("ewc", 1, 2), ("replay", 1, 1)],
)
def test_passes_are_those_the_strategy_made(name, epochs, passes, build, digits):
    agent, drawn = build(f"avalanche-{name}", epochs=epochs), Counter()
    for experience in digits.experiences(0, drawn=drawn):
        agent.learn(experience)
    assert drawn.total() == passes * sum(digits.train_sizes)


def test_a_small_experience_gets_the_passes_that_our_own_methods_get(build, digits):
    drawn = {name: Counter() for name in ("avalanche-naive", "finetune")}
    for name, counter in drawn.items():
        build(name).learn(next(digits.experiences(0, drawn=counter)))
    assert drawn["avalanche-naive"] == drawn["finetune"] == {0: 5 * digits.train_sizes[0]}


def icarl(model, criterion, optimizer, **common):
    features = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU())
    return training.ICaRL(
        feature_extractor=features,
        classifier=model,
        optimizer=torch.optim.SGD([*features.parameters(), *model.parameters()], 0.1),
        memory_size=200,
        buffer_transform=None,
        fixed_memory=True,
        **common,
    )


@pytest.mark.parametrize(("stream", "least"), [("digits", 0.85), ("returning_digits", 0.7)])
def test_icarl_sizes_its_head_for_the_classes_to_come(stream, least, accuracy, request):
    from kenyon.baselines.avalanche import AvalancheAgent

    class ICaRL(AvalancheAgent):
        def make_strategy(self, **common):
            return icarl(**common)

    stream = request.getfixturevalue(stream)
    torch.manual_seed(0)
    agent = ICaRL(stream.observation_space, stream.action_space, seed=0)
    for experience in stream.experiences(0):
        agent.learn(experience)
    assert accuracy(agent, stream) > least


def test_plugins_see_the_true_position_may_replace_the_dataset_and_have_the_last_word(digits):
    from kenyon.baselines.avalanche import AvalancheAgent

    positions = []

    class LikeBiC(training.plugins.SupervisedPlugin):
        def before_training_exp(self, strategy, **_):
            positions.append(strategy.experience.current_experience)
            strategy.experience.dataset = strategy.experience.dataset.subset(range(10))

        def after_eval_forward(self, strategy, **_):
            strategy.mb_output[:, 7] += 1000

    @dataclasses.dataclass(kw_only=True, eq=False)
    class Corrected(AvalancheAgent):
        learning_rate: float = 0.3

        def make_strategy(self, **common):
            return training.Naive(plugins=[LikeBiC()], **common)

    agent = Corrected(digits.observation_space, digits.action_space, seed=0)
    for experience in digits.experiences(0):
        agent.learn(experience)
    assert positions == [0, 1, 2, 3, 4]
    assert set(agent.act(digits.test_set(0)[0], None)[0]) == {7}


def test_it_is_ranked_and_offers_no_weights():
    entry = kenyon.evaluate("kenyon/SplitDigits-v0", "avalanche-replay", seeds=1, agent_params={"epochs": 1})
    assert not entry.unranked
    assert load_agent("avalanche-replay").state_dict is None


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
