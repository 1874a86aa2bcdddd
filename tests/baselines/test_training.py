import copy
import itertools
from collections import Counter

import numpy as np
import pytest
import safetensors.numpy
import torch
from gymnasium.spaces import Box, Discrete
from scipy.special import softmax
from torch.nn.functional import cross_entropy
from torch.nn.utils import parameters_to_vector

from kenyon.agents.registry import load_agent
from kenyon.baselines.training import GradientAgent
from kenyon.data.errors import UserError
from kenyon.envs.classes.stream import ClassExperience, open_stream
from kenyon.evaluation.memory import weigh

GRADIENT = {
    **{name: {} for name in ["finetune", "ewc", "si", "lwf"]},
    **{name: {"buffer_size": 400} for name in ["replay", "der", "er-ace", "agem"]},
    "gdumb": {"buffer_size": 400, "epochs": 2},
}
# With 1,200 units, an expansion keeps samples at first and a Gram matrix later.
EXPANSIONS = {name: {"units": 1200} for name in ["ranpac", "fly-cl", "acil", "randumb"]}
ALL = GRADIENT | EXPANSIONS | {"ncm": {}, "slda": {}, "fecam": {}}


def weights(agent):
    return parameters_to_vector(agent.network.parameters()).detach()


def resumed_and_unbroken(name, settings, build, taught, digits):
    agent = build(name, **settings)
    for experience in digits.experiences(0):
        agent.learn(experience)
        saved = safetensors.numpy.save(agent.state_dict())
        agent = build(name, **settings)
        agent.load_state_dict(safetensors.numpy.load(saved))
    return agent.state_dict(), taught(name, **settings).state_dict()


@pytest.mark.parametrize("name", ALL)
def test_resuming_after_every_experience_changes_nothing(name, build, taught, digits):
    np.testing.assert_equal(*resumed_and_unbroken(name, ALL[name], build, taught, digits))


@pytest.mark.parametrize("name", ["ewc", "lwf", "der"])
def test_resuming_restores_batch_norm(name, build, taught, digits, networks):
    settings = {"model": f"{networks}:noisy", "batch_size": 100, "learning_rate": 0.01}
    np.testing.assert_equal(*resumed_and_unbroken(name, settings, build, taught, digits))


def test_a_deep_copy_goes_on_learning_alone(build, taught, digits):
    original = build("finetune")
    twin = copy.deepcopy(original)
    for experience in digits.experiences(0):
        twin.learn(experience)
    np.testing.assert_equal(twin.state_dict(), taught("finetune").state_dict())
    assert not weights(original).any()


def test_restricted_loss_equals_autograd_on_the_current_outputs(taught, digits):
    agent = taught("finetune", restrict_loss=True, learning_rate=0.1, epochs=1, standardise=False)
    module = agent.new_network()
    optimizer = torch.optim.SGD(module.parameters(), 0.1)
    for experience in digits.experiences(0):
        for x, y in experience.batches(32):
            optimizer.zero_grad()
            logits = module(torch.tensor(x))[:, list(experience.classes)]
            cross_entropy(logits, torch.tensor(y) - min(experience.classes)).backward()
            optimizer.step()
    torch.testing.assert_close(weights(agent), parameters_to_vector(module.parameters()))


@pytest.mark.parametrize("model", ["linear", "mlp"])
@pytest.mark.parametrize("batch_size", [1, 7, 1000])
def test_fisher_is_the_mean_of_squared_per_sample_gradients(model, batch_size, build, digits, networks):
    agent = build("ewc", model=model if model == "linear" else f"{networks}:mlp", batch_size=batch_size)
    experience = next(digits.experiences(0))
    agent.learn(experience)
    module, squares = agent.network, []
    for x, y in experience.batches(1):
        loss = cross_entropy(module(torch.tensor(agent.inputs(x))), torch.tensor(y))
        squares.append(parameters_to_vector(torch.autograd.grad(loss, module.parameters())).square())
    torch.testing.assert_close(agent.importance, torch.stack(squares).mean(0))


@pytest.mark.parametrize("name", ["ewc", "si", "lwf"])
def test_zero_strength_is_finetuning(name, taught):
    expected = weights(taught("finetune", learning_rate=0.1))
    torch.testing.assert_close(weights(taught(name, learning_rate=0.1, strength=0)), expected)


@pytest.mark.parametrize(
    ("name", "settings", "kept"),
    [("finetune", {}, 0), ("ewc", {"strength": 1e4}, 1), ("si", {"strength": 1e4}, 1)],
)
def test_anchors_keep_a_task_that_finetuning_loses(name, settings, kept):
    """The second task can be learned by reversing the first one's weight, or through a spare input."""
    y = np.arange(320) % 2
    tasks = [np.outer(2 * y - 1, inputs).astype(np.float32) for inputs in ([1, 0], [-0.7, 0.5])]
    settings = {"learning_rate": 0.3, "epochs": 5, "standardise": False} | settings
    agent = load_agent(name)(Box(-1, 1, (2,)), Discrete(2), seed=0, **settings)
    for index, x in enumerate(tasks):
        agent.learn(ClassExperience(index, (0, 1), x, y, np.random.default_rng(0), Counter()))
    assert [np.mean(agent.act(x, None)[0] == y) for x in tasks] == [kept, 1]


@pytest.mark.parametrize("name", ["ewc", "si"])
def test_no_strength_makes_the_pull_diverge(name, taught):
    assert weights(taught(name, learning_rate=0.1, strength=1e12)).abs().max() < 10


@pytest.mark.parametrize("buffer_size", [20, 300, 10**9])
def test_replay_keeps_to_its_budget_at_any_buffer_size(buffer_size, build, digits):
    agent, sizes = build("replay", buffer_size=buffer_size, replay_size=10, epochs=2), []
    agent.network.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    first, second = itertools.islice(digits.experiences(0), 2)
    agent.learn(first)
    sizes.clear()
    agent.learn(second)
    assert sizes == [len(y) + 10 for _, y in second.batches(32)] * 2
    held = min(buffer_size, len(first) + len(second))
    assert weigh(agent)["buffer"] == pytest.approx(held * (64 * 4 + 8), abs=64)


@pytest.mark.parametrize("name", GRADIENT)
def test_a_convolutional_model_learns_pixels(name, taught, accuracy, networks, tmp_path):
    rng, y = np.random.default_rng(0), np.arange(60) % 3
    images = (rng.integers(0, 100, (60, 8, 8, 3)) + 150 * np.eye(3)[y][:, None, None]).astype(np.uint8)
    np.savez(tmp_path / "tints.npz", train_x=images[:45], train_y=y[:45], test_x=images[45:], test_y=y[45:])
    stream = open_stream(data=tmp_path / "tints.npz", backbone="pixels", experiences=1)
    agent = taught(
        name, stream, model=f"{networks}:convolutional", learning_rate=0.2, epochs=15, batch_size=15
    )
    assert accuracy(agent, stream) == 1


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("resnet18", "module:function"),
        ("{file}:mpl", "Did you mean 'mlp'"),
        ("{file}:too_few_outputs", "one logit per class"),
        ("{file}:wrong_inputs", r"samples of shape \(64,\)"),
        ("{file}:frozen", "no parameter to train"),
    ],
)
def test_a_bad_model_is_named(model, message, build, networks):
    with pytest.raises(UserError, match=message):
        build("finetune", model=model.format(file=networks))


def test_divergence_is_an_error_and_not_a_score(taught):
    with pytest.raises(UserError, match="diverged"):
        taught("der", learning_rate=1e6, alpha=1e6)


def test_a_stated_loss_is_what_sgd_descends(digits):
    class SmallLogits(GradientAgent):
        decay: float = 0.1

        def loss(self, x, y):
            return super().loss(x, y) + self.decay / 2 * self.network(x).square().sum(1).mean()

    spaces = digits.observation_space, digits.action_space
    agent = SmallLogits(*spaces, seed=0, epochs=1, learning_rate=0.1, standardise=False)
    agent.learn(next(digits.experiences(0)))
    expected = np.zeros((10, 65))
    for x, y in next(digits.experiences(0)).batches(32):
        x = np.c_[x, np.ones(len(x))]
        logits = x @ expected.T
        expected -= 0.1 * (softmax(logits, 1) - np.eye(10)[y] + 0.1 * logits).T @ x / len(y)
    np.testing.assert_allclose(weights(agent), [*expected[:, :-1].ravel(), *expected[:, -1]], atol=1e-6)


@pytest.mark.parametrize("method", ["error", "gradient"])
@pytest.mark.parametrize("base", [GradientAgent, load_agent("replay")])
def test_a_hand_derived_gradient_is_refused_with_its_upgrade_step(method, base, digits):
    mixin = type("Mixin", (), {method: lambda self, *tensors: 0})
    with pytest.raises(UserError, match=rf"Old defines `{method}`.*loss\(self, x, y\)"):
        type("Old", (mixin, base), {})(digits.observation_space, digits.action_space, seed=0)


@pytest.mark.parametrize("name", GRADIENT)
def test_every_method_is_one_class_deep(name):
    assert load_agent(name).__bases__ == (GradientAgent,)


@pytest.mark.parametrize(
    ("samples", "settings", "passes"),
    [(1800, {}, [1, 1]), (288, {}, [6, 1]), (1, {}, [50, 1]), (288, {"epochs": 2}, [2, 2])],
)
def test_few_samples_of_a_new_class_get_more_passes_and_they_count(samples, settings, passes, build):
    agent, drawn, rng = build("finetune", **settings), Counter(), np.random.default_rng(0)
    for index in range(2):
        x, y = rng.random((samples, 64), np.float32), np.zeros(samples, int)
        agent.learn(ClassExperience(index, (0,), x, y, rng, drawn))
    assert [drawn[index] / samples for index in range(2)] == passes


def test_agem_guards_earlier_samples_of_a_class_that_returns():
    """The second experience reverses the first one's labels, so every step conflicts outright."""
    y = np.arange(64) % 2
    x = (2 * y - 1).astype(np.float32)[:, None]
    right = {}
    for name in ("agem", "finetune"):
        agent = load_agent(name)(Box(-1, 1, (1,)), Discrete(2), seed=0, learning_rate=0.1, epochs=5)
        for index, labels in enumerate([y, 1 - y]):
            agent.learn(ClassExperience(index, (0, 1), x, labels, np.random.default_rng(0), Counter()))
            right[name, index] = np.mean(agent.act(x, None)[0] == y)
    assert (right["agem", 1], right["finetune", 1]) == (1, 0)
