"""Our methods beside Avalanche's, on one stream: the same weights wherever no random draw differs."""

import numpy as np
import pytest
import torch
from torch.nn.utils import parameters_to_vector

training = pytest.importorskip("avalanche.training")
pytestmark = pytest.mark.filterwarnings("ignore")

RATE = 0.1


@pytest.fixture(scope="module")
def benchmark():
    from kenyon.envs.classes.avalanche import avalanche_benchmark

    return avalanche_benchmark("kenyon/SplitDigits-v0")


@pytest.fixture(params=["linear", "mlp"])
def model(request, networks):
    return "linear" if request.param == "linear" else f"{networks}:mlp"


@pytest.fixture
def plain(build):
    """Avalanche takes the features as they come, and makes the passes that it is told to."""
    return lambda name, **settings: build(name, **{"epochs": 1, "standardise": False} | settings)


def peer_of(agent, strategy, **settings):
    module = agent.new_network()
    return getattr(training, strategy)(
        model=module,
        optimizer=torch.optim.SGD(module.parameters(), agent.learning_rate),
        criterion=torch.nn.CrossEntropyLoss(),
        train_mb_size=agent.batch_size,
        train_epochs=agent.epochs,
        eval_mb_size=512,
        evaluator=None,
        **settings,
    )


def weights(network):
    return parameters_to_vector(network.parameters()).detach()


def train_both(agent, peer, digits, benchmark, experiences):
    for ours, theirs in zip(digits.experiences(0), benchmark.train_stream[:experiences], strict=False):
        agent.learn(ours)
        peer.train(theirs, shuffle=False)


def assert_same_weights(agent, peer):
    torch.testing.assert_close(weights(agent.network), weights(peer.model), atol=2e-5, rtol=1e-4)


def assert_not_finetuning(agent, plain, digits, experiences):
    finetune = plain("finetune", model=agent.model, learning_rate=RATE, batch_size=agent.batch_size)
    for experience in list(digits.experiences(0))[:experiences]:
        finetune.learn(experience)
    assert (weights(finetune.network) - weights(agent.network)).abs().max() > 1e-2


def test_finetune(plain, model, digits, benchmark):
    agent = plain("finetune", model=model, learning_rate=RATE)
    peer = peer_of(agent, "Naive")
    train_both(agent, peer, digits, benchmark, 5)
    assert_same_weights(agent, peer)


def test_ewc_with_one_merged_penalty_equals_separate_ones(plain, model, digits, benchmark):
    # Avalanche squares each batch's gradient, which is the Fisher information only for batches of one.
    agent = plain("ewc", model=model, learning_rate=RATE, batch_size=1, strength=20)
    peer = peer_of(agent, "EWC", ewc_lambda=10)
    train_both(agent, peer, digits, benchmark, 3)
    assert_same_weights(agent, peer)
    assert_not_finetuning(agent, plain, digits, 3)


def test_lwf(plain, model, digits, benchmark):
    agent = plain("lwf", model=model, learning_rate=RATE, strength=20, temperature=2)
    peer = peer_of(agent, "LwF", alpha=20, temperature=2)
    train_both(agent, peer, digits, benchmark, 5)
    assert_same_weights(agent, peer)
    assert_not_finetuning(agent, plain, digits, 5)


def test_si(plain, model, digits, benchmark, monkeypatch):
    # On a CPU, Avalanche's snapshots alias the live weights, so its importances stay zero. Make them copies.
    def snapshot(module, target, excluded):
        for name, parameter in module.named_parameters():
            target[name].data = parameter.detach().flatten().clone()

    plugin = training.plugins.SynapticIntelligencePlugin
    monkeypatch.setattr(plugin, "extract_weights", staticmethod(snapshot))
    # The large damping keeps importances under Avalanche's cap. From the third experience it differs from
    # the paper by crediting the penalty's own gradient.
    agent = plain("si", model=model, learning_rate=RATE, strength=5e4, damping=1e3)
    peer = peer_of(agent, "SynapticIntelligence", si_lambda=5e4, eps=1e3)
    train_both(agent, peer, digits, benchmark, 2)
    assert_same_weights(agent, peer)
    assert_not_finetuning(agent, plain, digits, 2)


@pytest.mark.parametrize("name", ["replay", "der", "er-ace", "agem"])
def test_rehearsal_given_the_same_buffer(name, plain, model, digits, benchmark):
    """Both replay their whole buffer at every step of the second experience, so no draw is random."""
    stored = list(digits.experiences(0))[: 2 if name == "er-ace" else 1]
    x, y = map(np.concatenate, zip(*(next(each.batches(len(each))) for each in stored), strict=True))
    settings = {"alpha": 0.03, "beta": 0.7} if name == "der" else {}
    agent = plain(name, model=model, learning_rate=RATE, replay_size=len(y), **settings)
    if name == "der":
        settings["alpha"] *= 10  # Avalanche averages the squared distance over the ten logits
    if name == "replay":
        peer = peer_of(agent, "Naive", plugins=[training.plugins.ReplayPlugin(2000, batch_size_mem=len(y))])
    elif name == "agem":
        peer = peer_of(agent, "AGEM", patterns_per_exp=2000)
        peer.plugins[0].sample_from_memory = lambda: (x, y, None)
    else:
        strategy = {"der": "DER", "er-ace": "ER_ACE"}[name]
        peer = peer_of(agent, strategy, mem_size=2000, batch_size_mem=len(y), **settings)

    peer.train(benchmark.train_stream[0], shuffle=False)
    agent.network.load_state_dict(peer.model.state_dict())
    x, y = torch.tensor(x), torch.tensor(y)
    agent.buffer.add(np.random.default_rng(0), x=x, y=y, logits=agent.network(x))
    agent.buffer.add = lambda rng, **batch: None
    agent.learn(next(digits.experiences(0, start=1)))
    peer.train(benchmark.train_stream[1], shuffle=False)
    assert_same_weights(agent, peer)


@pytest.mark.parametrize(
    ("name", "settings", "strategy", "peer_settings"),
    [
        ("replay", {}, "Replay", {}),
        ("der", {"alpha": 0.003, "beta": 1}, "DER", {"alpha": 0.03, "beta": 1}),
        ("er-ace", {}, "ER_ACE", {"batch_size_mem": 32}),
        ("gdumb", {"epochs": 15}, "GDumb", {}),
    ],
)
def test_buffers_keep_as_much_as_avalanches(
    name, settings, strategy, peer_settings, taught, accuracy, benchmark
):
    agent = taught(name, learning_rate=0.3, buffer_size=200, standardise=False, **{"epochs": 3} | settings)
    torch.manual_seed(0)
    peer = peer_of(agent, strategy, mem_size=200, **peer_settings)
    peer.train(benchmark.train_stream)
    ours = accuracy(agent)
    agent.network.load_state_dict(peer.model.state_dict())
    assert accuracy(agent) > 0.6
    assert ours > accuracy(agent) - 0.06


def test_slda(taught, digits, benchmark):
    # Avalanche's running covariance only approaches the pooled one, so a few close calls may differ.
    agent = taught("slda", features="raw", shrinkage=0.01)
    variance = agent.scatter.diagonal().mean() / agent.counts.sum() / np.median(agent.scaling.gain) ** 2
    peer = training.StreamingLDA(
        slda_model=torch.nn.Identity(),
        criterion=torch.nn.CrossEntropyLoss(),
        input_size=64,
        num_classes=10,
        shrinkage_param=float(0.01 * variance),
        train_mb_size=512,
        evaluator=None,
    )
    peer.train(benchmark.train_stream, shuffle=False)
    x = np.concatenate([digits.test_set(index)[0] for index in range(5)])
    assert np.mean(agent.act(x, None)[0] == peer.predict(torch.tensor(x)).argmax(1).numpy()) > 0.98
