"""Networks on pixels: the named models, augmentation and buffers of bytes."""

import copy

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

import kenyon
from kenyon.baselines.augmentation import Augmentation
from kenyon.baselines.networks import slim_resnet18
from kenyon.envs import UserError
from kenyon.evaluation.memory import weigh

pytest.importorskip("timm")


def test_the_slim_resnet_is_avalanches():
    theirs = pytest.importorskip("avalanche.models").SlimResNet18(100)
    ours, x = slim_resnet18((3, 32, 32), 100), torch.rand(4, 3, 32, 32)
    ours.load_state_dict(dict(zip(ours.state_dict(), theirs.state_dict().values(), strict=True)))
    torch.testing.assert_close(ours(x), theirs((x - 0.5) / 0.25), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("model", ["slim-resnet18", "test_resnet"])
def test_a_network_learns_images_and_resumes(model, pictures, taught, build, accuracy):
    settings = {"model": model, "epochs": 4, "batch_size": 8, "replay_size": 8, "learning_rate": 0.02}
    agent, resumed = taught("replay", pictures, **settings), build("replay", pictures, **settings)
    assert accuracy(agent, pictures) > 0.7
    resumed.load_state_dict(agent.state_dict())
    x = pictures.test_set(0)[0]
    np.testing.assert_array_equal(resumed.class_scores(x), agent.class_scores(x))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "resnet_18"}, "Did you mean 'resnet18'"),
        ({"model": "vit_tiny_patch16_224"}, r"does not fit images of shape \(3, 16, 16\).*image_size"),
        ({"model": "mlp", "pretrained": True}, "no pretrained weights"),
        ({"augment": "RandomFlip"}, "Unknown transform 'RandomFlip'"),
        ({"augment": {"RandomCrop": {"size": 8}}}, r"keep the images' shape"),
        ({"augment": {"RandomCrop": {"pad": 2}}}, "pad"),
        ({"augment": "CutMix"}, "fails on an image"),
        ({"augment": {"Normalize": {"mean": [0.5], "std": [0.5]}}}, "Test images would not"),
    ],
)
def test_a_mistake_stops_before_training(settings, message, pictures, build):
    with pytest.raises(UserError, match=message):
        build("finetune", pictures, **settings)


@pytest.mark.parametrize("settings", [{"model": "slim-resnet18"}, {"model": "resnet18"}, {"augment": "Pad"}])
def test_features_are_no_images(settings, build):
    with pytest.raises(UserError, match="backbone=pixels"):
        build("finetune", **settings)


def test_divergence_stops_a_long_experience_early(pictures, build):
    agent = build("finetune", pictures, model="mlp", learning_rate=1e12, epochs=10**9)
    with pytest.raises(UserError, match="diverged"):
        agent.learn(next(pictures.experiences(0)))


def test_each_image_gets_its_own_draw_and_only_in_training():
    x, network = torch.rand(40, 3, 4, 4), torch.nn.Identity()
    with Augmentation("randomhorizontalflip", (3, 4, 4)).before(network):
        shown, tested = network.train()(x), network.eval()(x)
    flipped = (shown == x.flip(3)).flatten(1).all(1)
    assert 5 < flipped.sum() < 35 and torch.equal(shown[~flipped], x[~flipped])
    assert torch.equal(tested, x) and torch.equal(network.train()(x), x)


@pytest.mark.parametrize("name", ["replay", "der", "er-ace", "agem", "gdumb", "icarl"])
def test_a_buffer_keeps_the_original_images_as_bytes(name, pictures, taught):
    agent = taught(name, pictures, epochs=1, augment={"RandomInvert": {"p": 1}})
    kept, offered = agent.buffer.columns["x"], pictures.observations(np.arange(sum(pictures.train_sizes)))
    assert {x.tobytes() for x in kept / np.float32(255)} == {x.tobytes() for x in offered}
    assert weigh(agent)["buffer"] < 1.1 * offered.size


def test_a_buffer_of_float_images_from_format_1_opens(pictures, taught, build):
    saved, agent = taught("replay", pictures, epochs=1).state_dict(), build("replay", pictures)
    agent.load_state_dict(saved | {"buffer.x": saved["buffer.x"] / np.float32(255)})
    np.testing.assert_array_equal(agent.buffer.columns["x"], saved["buffer.x"])


@pytest.mark.parametrize("name", ["replay", "lwf", "icarl"])
def test_augmenting_is_training_on_the_changed_images(name, picture_arrays, picture_stream, taught):
    """So replayed samples are changed once, and a teacher sees what its pupil sees."""
    inverted = picture_stream(picture_arrays | {"train_x": 255 - picture_arrays["train_x"]})
    whole = {"model": "linear", "epochs": 1, "batch_size": 1000, "learning_rate": 0.01}
    whole |= {"replay_size": 1000} if name == "replay" else {}
    augmented = taught(name, picture_stream(picture_arrays), augment={"RandomInvert": {"p": 1}}, **whole)
    for ours, expected in zip(
        augmented.parameters(), taught(name, inverted, **whole).parameters(), strict=True
    ):
        torch.testing.assert_close(ours, expected, atol=1e-6, rtol=1e-3)


@pytest.mark.parametrize("layers", [1, 3])
def test_the_fisher_of_an_mlp_is_that_of_single_samples(layers, digits, build):
    agent = build("ewc", model="mlp", hidden_units=8, hidden_layers=layers)
    assert [len(weights) for weights in agent.parameters()[::2]] == [8] * layers + [10]
    x, y = map(torch.tensor, digits.test_set(0))
    singly = [
        torch.autograd.grad(cross_entropy(agent.network(a[None]), b[None]), agent.parameters())
        for a, b in zip(x, y, strict=True)
    ]
    expected = sum(torch.cat([part.flatten() for part in parts]) ** 2 for parts in singly)
    torch.testing.assert_close(agent.squared_gradients(x, y), expected)


@pytest.mark.parametrize("name", ["der", "icarl", "lwf", "si"])
def test_bfloat16_rounds_the_sums_and_learns_the_same(name, pictures, taught):
    settings = {"model": "mlp", "hidden_units": 16, "learning_rate": 0.003}  # large steps amplify rounding
    exact, rounded = (taught(name, pictures, precision=p, **settings) for p in ("float32", "bfloat16"))
    x = np.resize(pictures.test_set(0)[0], (200, *pictures.observation_space.shape))
    error = np.linalg.norm(rounded.class_scores(x) - exact.class_scores(x))
    assert 0 < error < 0.1 * np.linalg.norm(exact.class_scores(x))
    assert {weights.dtype for weights in rounded.parameters()} == {torch.float32}


def test_a_teacher_in_bfloat16_has_weights_of_its_own(digits, build):
    network, x = build("lwf", model="mlp", precision="bfloat16").network, torch.rand(2, 64)
    teacher, before = copy.deepcopy(network), network(x)
    torch.nn.init.zeros_(network[1].weight)
    assert teacher(x).equal(before) and not network(x).equal(before)


@pytest.mark.parametrize("name", ["agem", "der", "er-ace", "ewc", "gdumb", "icarl", "lwf", "replay", "si"])
def test_a_run_is_alike_on_a_gpu(name, cuda, picture_arrays):
    settings = {"model": "mlp", "hidden_units": 16, "epochs": 3, "augment": "RandomHorizontalFlip"}
    stream = {"data": picture_arrays, "backbone": "pixels", "experiences": 2}
    here, there = (
        kenyon.evaluate("ClassIncremental-v0", name, 1, settings, stream, device=d) for d in ("cpu", cuda)
    )
    assert there.metrics["memory_bytes"].mean == pytest.approx(here.metrics["memory_bytes"].mean, rel=0.01)
    assert there.score.mean == pytest.approx(here.score.mean, abs=0.15)
    assert there.unranked is None and there.provenance.device == cuda
