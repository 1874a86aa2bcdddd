from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kenyon.data.datasets import Dataset
from kenyon.envs import UserError
from kenyon.envs.classes.scenarios import ClassIncremental
from kenyon.envs.classes.stream import ClassStream

DIGITS = "kenyon/SplitDigits-v0"


def telling(train_counts, test_counts=None):
    """Each sample is (its true class, its number, whether it is a test sample)."""
    parts = []
    for is_test, counts in enumerate((train_counts, test_counts or train_counts)):
        y = np.repeat(np.arange(len(counts)), counts)
        parts += [np.stack([y, np.arange(len(y)), np.full(len(y), is_test)], 1).astype(np.float32), y]
    return Dataset(*parts, tuple(f"class {index}" for index in range(len(train_counts))), "fingerprint")


def one_pass(experience, size=7):
    return map(np.concatenate, zip(*experience.batches(size), strict=True))


def oracle(stream):
    return lambda x: [stream.class_names.index(f"class {int(row[0])}") for row in x]


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(1, 9), min_size=2, max_size=12), st.integers(0, 2**32 - 1), st.data())
def test_each_sample_comes_once_under_its_own_class(counts, seed, data):
    count = data.draw(st.integers(1, len(counts)))
    stream = ClassStream(telling(counts), ClassIncremental(experiences=count), order_seed=seed)
    experiences = list(stream.experiences(seed))
    assert [label for experience in experiences for label in experience.classes] == list(range(len(counts)))
    assert np.ptp([len(experience.classes) for experience in experiences]) <= 1
    numbers = []
    for index, experience in enumerate(experiences):
        x, y = one_pass(experience)
        assert (experience.index, len(experience), set(y)) == (index, len(y), set(experience.classes))
        assert oracle(stream)(x) == y.tolist() and not x[:, 2].any()
        numbers += x[:, 1].tolist()
    assert sorted(numbers) == list(range(sum(counts)))
    assert stream.test(oracle(stream), count) == [1.0] * count


def test_the_environment_and_the_experiences_agree_sample_for_sample():
    env = gym.make(DIGITS, order_seed=3)
    observation, _ = env.reset(seed=8)
    for experience in env.unwrapped.stream.experiences(8):
        for position, (x, y) in enumerate(zip(*one_pass(experience), strict=True), 1):
            assert np.array_equal(observation, x)
            observation, reward, terminated, _, info = env.step(y)
            assert (reward, info["experience"]) == (1, experience.index)
            assert info["experience_done"] == (position == len(experience))
    assert terminated and info["accuracy"] == 1


def test_a_reset_renames_no_class():
    envs, labels = gym.make_vec(DIGITS, 2), {}
    for seed in (0, 5):
        observations, _ = envs.reset(seed=seed)
        for _ in range(300):
            shown, (observations, *_, info) = observations, envs.step(np.zeros(2, int))
            for sample, label in zip(shown, info["label"], strict=True):
                assert labels.setdefault(sample.tobytes(), label) == label
    assert len(labels) < 2 * 2 * 300 / 2


def test_test_covers_the_experiences_seen_so_far():
    env = gym.make(DIGITS)
    env.reset(seed=0)
    stream = env.unwrapped.stream

    def always_zero(x):
        return np.zeros(len(x), int)

    assert env.unwrapped.test(always_zero) == []
    for _ in range(stream.train_sizes[0]):
        env.step(0)
    share = np.mean(stream.test_set(0)[1] == 0)
    assert env.unwrapped.test(always_zero) == [share]
    env.step(0)
    assert env.unwrapped.test(always_zero) == [share, 0.0]


def test_each_pass_is_shuffled_anew_counted_and_the_agents_to_edit():
    drawn = Counter()
    experience = next(
        ClassStream(telling([30, 30]), ClassIncremental(experiences=1)).experiences(0, drawn=drawn)
    )
    first = [x.copy() for x, _ in experience.batches(16)]
    assert [len(x) for x in first] == [16, 16, 16, 12]
    for x, y in experience.batches(16):
        assert x.base is None and (x.dtype, y.dtype) == (np.float32, np.int64)
        x[:], y[:] = -1, -1
    third, labels = one_pass(experience)
    assert sorted(third[:, 1]) == list(range(60)) and labels.min() == 0
    assert not np.array_equal(third, np.concatenate(first))
    next(experience.batches(5))
    assert drawn.total() == 185


def test_starting_late_gives_the_same_later_experiences():
    stream = ClassStream(telling([9] * 6), ClassIncremental(experiences=3))
    unbroken, late = list(stream.experiences(1))[2], next(stream.experiences(1, start=2))
    for _ in range(2):
        assert np.array_equal(next(one_pass(unbroken)), next(one_pass(late)))


@pytest.mark.parametrize("order", [[2, 0, 3, 1], ["class 2", "class 0", "class 3", "class 1"]])
def test_a_listed_order_is_followed(order):
    stream = ClassStream(telling([3] * 4), ClassIncremental(experiences=2), class_order=order, order_seed=9)
    assert stream.class_names == ("class 2", "class 0", "class 3", "class 1")
    assert set(next(one_pass(next(stream.experiences(0))))[:, 0]) == {2, 0}


def test_the_order_follows_its_seed_unless_it_is_natural():
    dataset = telling([1] * 12)
    assert len({ClassStream(dataset, order_seed=seed).class_names for seed in (0, 0, 1, 2)}) == 3
    assert ClassStream(dataset, class_order="natural", order_seed=4).class_names == dataset.classes


def test_validation_holds_out_the_same_training_samples_for_every_seed():
    held_out = []
    for seed in (0, 1):
        stream = ClassStream(
            telling([50, 20, 2, 1]), ClassIncremental(experiences=1), order_seed=seed, split="validation"
        )
        x, trained_on = stream.test_set(0)[0], next(one_pass(next(stream.experiences(seed))))
        assert not x[:, 2].any() and np.bincount(x[:, 0].astype(int)).tolist() == [5, 2, 1]
        assert sorted([*x[:, 1], *trained_on[:, 1]]) == list(range(73))
        held_out.append(set(x[:, 1]))
    assert held_out[0] == held_out[1]


def test_an_experience_with_no_test_sample_has_no_accuracy():
    stream = ClassStream(telling([1, 4], [0, 2]), class_order="natural")
    np.testing.assert_equal(stream.test(oracle(stream), 1), [np.nan])
    np.testing.assert_equal(stream.test(oracle(stream), 2), [np.nan, 1.0])


def test_pixels_are_shown_as_floats(tmp_path):
    images = np.random.default_rng(0).integers(256, size=(20, 8, 8, 3), dtype=np.uint8)
    np.savez(tmp_path / "images.npz", train_x=images, train_y=np.arange(20) % 2)
    env = gym.make(
        "kenyon/ClassIncremental-v0", data=tmp_path / "images.npz", backbone="pixels", render_mode="rgb_array"
    )
    observation, _ = env.reset(seed=0)
    assert observation.shape == (3, 8, 8) and observation in env.observation_space
    assert any(np.array_equal(env.render()[::16, ::16], image) for image in images)
    assert np.array_equal(next(next(env.unwrapped.stream.experiences(0)).batches(1))[0][0], observation)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"experiences": 0}, "from 1 to the 4 classes"),
        ({"experiences": 10**12}, "from 1 to the 4 classes"),
        ({"experiences": 2.5}, "whole number"),
        ({"order_seed": -1}, "at least 0"),
        ({"split": "valid"}, "Did you mean 'validation'"),
        ({"class_order": "random"}, "'shuffled', 'natural', 'pycil' or a list"),
        ({"class_order": [0, 1, 2, 2]}, "each of the 4 classes once"),
        ({"class_order": 3}, "each of the 4 classes once"),
        ({"class_order": ["class 0", "clas 1"]}, "Did you mean 'class 1'"),
    ],
)
def test_bad_settings_are_named(wrong, message):
    arrays = {"train_x": np.eye(12), "train_y": [f"class {index % 4}" for index in range(12)]}
    with pytest.raises(UserError, match=message):
        gym.make("kenyon/ClassIncremental-v0", data=arrays, **wrong)


@pytest.mark.parametrize("size", [0, -1, 2.5])
def test_a_bad_batch_size_is_named(size):
    with pytest.raises(UserError, match="batch size"):
        next(next(ClassStream(telling([3, 3])).experiences(0)).batches(size))


def test_the_users_own_environment_asks_for_data():
    with pytest.raises(UserError, match="--data"):
        gym.make("kenyon/ClassIncremental-v0")


@pytest.mark.parametrize("split", ["test", "validation"])
def test_the_observation_space_tells_nothing_of_what_is_held_out(split):
    dataset = telling([20, 20])
    held_out = ClassStream(dataset, split=split).ask(lambda x: np.zeros(len(x), int), 2).rows
    (dataset.test_x if split == "test" else dataset.train_x)[held_out, 2] = 1e6
    assert ClassStream(dataset, split=split).observation_space.high.max() < 100


def test_test_samples_pass_through_the_wrappers_and_teach_them_nothing():
    env = gym.wrappers.NormalizeObservation(gym.wrappers.ReshapeObservation(gym.make(DIGITS), (8, 8)))
    env.reset(seed=0)
    for _ in range(50):
        env.step(0)
    mean, deviation, shown = env.obs_rms.mean.copy(), np.sqrt(env.obs_rms.var + env.epsilon), []
    env.unwrapped.test(lambda x: shown.append(x) or np.zeros(len(x), int))
    expected = (env.unwrapped.stream.test_set(0)[0].reshape(-1, 8, 8) - mean) / deviation
    np.testing.assert_allclose(np.sort(shown[0], 0), np.sort(expected, 0), rtol=1e-5)
    assert np.array_equal(env.obs_rms.mean, mean) and env.update_running_mean


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync"])
def test_vector_wrappers_are_followed_too(mode):
    envs = gym.wrappers.vector.TransformObservation(gym.make_vec(DIGITS, 7, mode), lambda x: x + 100)
    envs.reset(seed=0)
    envs.step(np.zeros(7, int))
    inner, shown = getattr(envs.unwrapped, "envs", [envs])[0].unwrapped, []
    inner.test(lambda x: shown.append(x) or np.zeros(len(x), int))
    assert shown[0].min() == 100 and len(shown[0]) == inner.stream.test_sizes[0]


def test_a_wrapper_that_joins_samples_is_named():
    env = gym.wrappers.FrameStackObservation(gym.make(DIGITS), 2)
    env.reset(seed=0)
    with pytest.raises(UserError, match="FrameStackObservation"):
        env.unwrapped.test(lambda x: x)
