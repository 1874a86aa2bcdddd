from collections import Counter

import numpy as np
import pytest
import torch
from gymnasium import spaces
from sklearn.datasets import load_digits, load_sample_images

from kenyon.agents.mushroom.pixel_code import PATCH, Scale, resized
from kenyon.agents.mushroom.pixels import MushroomBodyPixels
from kenyon.envs import UserError
from kenyon.envs.classes.stream import ClassExperience
from kenyon.evaluation.memory import weigh

SMALL = {"filters": 16, "rank": 4}


def built(x, classes, seed=0, **settings):
    return MushroomBodyPixels(spaces.Box(0, 1, x.shape[1:]), spaces.Discrete(classes), seed=seed, **settings)


def taught(agent, x, y, *groups):
    for index, classes in enumerate(groups):
        rows = np.isin(y, classes)
        agent.learn(ClassExperience(index, classes, x[rows], y[rows], np.random.default_rng(0), Counter()))
    return agent


@pytest.fixture(scope="module")
def crops():
    """Of two photographs, each its own class, mirrored at random."""
    photos, rng = (
        np.float32(load_sample_images().images).transpose(0, 3, 1, 2) / 255,
        np.random.default_rng(0),
    )
    y, corners = np.arange(400) % 2, rng.integers(380, size=(400, 2))
    x = [
        photos[c, :, i : i + 40, j : j + 48][..., :: rng.choice([-1, 1])]
        for c, (i, j) in zip(y, corners, strict=True)
    ]
    return np.stack(x), y


def test_responses_are_those_of_a_convolution(crops):
    images, scale = crops[0][:6, :, :32, :32], Scale((32, 32, 3), 8, threshold=1, kept={1: 4})
    scale.fit_filters(images, np.random.default_rng(0), learned=True)
    kernels = torch.from_numpy(scale.whitening.T.reshape(-1, PATCH, PATCH, 3)).permute(0, 3, 1, 2)
    whitened = torch.conv2d(torch.from_numpy(images), kernels).permute(0, 2, 3, 1)
    excess = (
        whitened / (whitened.square().mean(3, keepdim=True) + 0.3).sqrt() @ torch.from_numpy(scale.filters)
        - 1
    ).relu()
    window = np.exp(-(((np.arange(7) + 0.5) / 7 - 0.5) ** 2) / 0.4**2 / 2).repeat(4)
    expected = np.einsum("nrcf,r,c->nf", excess, window, window) / window.sum() ** 2
    np.testing.assert_allclose(scale.responses(images)[:, 0, 0], expected, atol=1e-4)


def test_shrinking_averages_over_areas(crops):
    expected = torch.nn.functional.avg_pool2d(torch.from_numpy(crops[0][:3]), 4).permute(0, 2, 3, 1)
    np.testing.assert_allclose(resized(crops[0][:3], (10, 12, 3)), expected, atol=1e-6)


def test_photographs_and_their_mirror_images_get_one_code(crops):
    x, y = crops
    agent = taught(built(x, 2, **SMALL), x[:300], y[:300], (0, 1))
    assert agent.summary()["is_symmetric"]
    np.testing.assert_allclose(agent.code(x[:5]), agent.code(x[:5, ..., ::-1]), atol=1e-3)
    assert (agent.act(x[300:], None)[0] == y[300:]).mean() > 0.9


def test_it_tells_a_digit_from_its_mirror_image_and_learns_small_grey_images():
    digits = load_digits()
    x, y = np.float32(digits.images[:, None] / 16), digits.target
    x, y = np.concatenate([x, x[y == 3][..., ::-1]]), np.concatenate([y, [10] * sum(y == 3)])
    test = np.arange(len(y)) % 4 == 0
    agent = taught(built(x, 11, **SMALL), x[~test], y[~test], (0, 1), (2, 3, 4, 5), (6, 7, 8, 9, 10))
    assert not agent.summary()["is_symmetric"]
    assert (agent.act(x[test], None)[0] == y[test]).mean() > 0.97


def test_saved_weights_resume_exactly(crops):
    x, y = crops[0][:80], crops[1][:80]
    unbroken, resumed = taught(built(x, 2, **SMALL), x, y, (0,)), built(x, 2, seed=1, **SMALL)
    resumed.load_state_dict(unbroken.state_dict())
    np.testing.assert_equal(*(taught(agent, x, y, (1,)).state_dict() for agent in (unbroken, resumed)))


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 5, 90)])
@pytest.mark.filterwarnings("error")
def test_one_blank_image_of_any_shape_is_enough(shape):
    x = np.float32([np.zeros(shape), np.ones(shape)])
    agent = taught(built(x, 2, **SMALL), x, np.arange(2), (0,), (1,))
    assert agent.act(x, None)[0].tolist() == [0, 1] and agent.act(x[:0], None)[0].shape == (0,)


def test_it_holds_under_16_mb_on_cifar_100_and_refuses_features():
    assert sum(weigh(built(np.zeros((1, 3, 32, 32)), 100)).values()) < 16e6
    with pytest.raises(UserError, match="backbone=pixels"):
        built(np.zeros((1, 512)), 10)
