import hashlib
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest

from kenyon.envs import UserError
from kenyon.envs.scenes.settings import SceneTask
from kenyon.envs.scenes.stream import SceneExperience

ENVS = {
    "standard": "SceneDetection",
    "paper": "SceneDetectionPaper",
    "noisy": "SceneDetectionNoisy",
    "single": "Familiarity",
}


def scenes_of(variant, episodes=40, seed=0, **settings):
    """Frames as (episodes, scenes, frames, size), and each scene's label."""
    stream = gym.make(f"kenyon:kenyon/{ENVS[variant]}-v0", **settings).unwrapped.stream
    x, y = stream.episodes(np.random.default_rng(seed), episodes)
    y = y.reshape(episodes, -1, stream.frames)
    assert (y[:, :, :-1] == -1).all()
    return x.reshape(episodes, -1, stream.frames, stream.frame_size), y[:, :, -1]


def distances(scenes):
    return (scenes[..., :, None, :] != scenes[..., None, :, :]).sum(-1)


@pytest.mark.parametrize("seed", range(12))
def test_labels_are_what_a_lookup_of_the_frames_gives(seed):
    rng = np.random.default_rng(seed)
    interval, frames, size = int(rng.integers(1, 9)), int(rng.integers(1, 7)), int(rng.integers(40, 100))
    x, y = scenes_of(
        ["standard", "paper"][seed % 2], 3, seed, interval=interval, frames=frames, frame_size=size
    )
    assert y.shape[1] == max(100, 20 * interval)
    assert set(np.unique(x)) == {-1, 1}
    for scenes, labels in zip(x, y, strict=True):
        shown = {}
        for number, scene in enumerate(scenes):
            earlier = shown.setdefault(tuple(sorted(frame.tobytes() for frame in scene)), [])
            assert earlier == ([number - interval] if labels[number] else [])
            earlier.append(number)


def test_a_scene_that_may_repeat_does_so_half_the_time():
    _, y = scenes_of("standard", 400, interval=3)
    assert y[:, 3:][y[:, :-3] == 0].mean() == pytest.approx(0.5, abs=0.01)
    assert y.mean() == pytest.approx(1 / 3, abs=0.01)


def test_variants_flip_two_positions_of_the_base_chosen_evenly():
    x, y = scenes_of("paper", 200)
    novel = x[y == 0]
    flipped = novel[:, 1:] != novel[:, :1]
    assert (flipped.sum(-1) == 2).all()
    np.testing.assert_allclose(flipped.mean((0, 1)), 2 / 25, atol=0.006)
    np.testing.assert_allclose(novel[:, 0].mean(0), 0, atol=0.04)


@pytest.mark.parametrize(("variant", "base_first_when_novel"), [("paper", 1), ("standard", 0.25)])
def test_only_the_papers_stream_tells_the_label_by_where_the_base_is(variant, base_first_when_novel):
    x, y = scenes_of(variant, 200)
    is_base = (distances(x) == 2).sum(-1) == 3
    clear = is_base.sum(-1) == 1
    assert is_base[clear & (y == 0)][:, 0].mean() == pytest.approx(base_first_when_novel, abs=0.02)
    np.testing.assert_allclose(is_base[clear & (y == 1)].mean(0), 0.25, atol=0.02)


def test_noisy_repeats_are_fresh_variants_at_any_lag_and_never_of_a_repeat():
    x, y = scenes_of("noisy", interval=6, frame_size=200, frames=5, variation=0.02)
    bases, lags = np.sign(x.sum(2)), Counter()
    assert ((x != bases[:, :, None]).sum(-1) == 4).mean() > 0.98  # the base itself is never shown
    for frames, base, labels in zip(x, bases, y, strict=True):
        first = (base @ base.T > 150).argmax(1)
        own = np.arange(len(base))
        assert ((first < own) == labels).all()
        assert not (frames[labels == 1] == frames[first[labels == 1]]).all(-1).any()
        lags.update((own - first)[labels == 1])
    assert sorted(lags) == [1, 2, 3, 4, 5, 6]
    assert max(lags.values()) < 1.4 * min(lags.values())


@pytest.mark.parametrize("size", [1, 7, 64])
def test_the_experience_and_both_environments_show_the_same_episodes(size):
    env = gym.make("kenyon:kenyon/SceneDetection-v0", interval=2, scenes=6)
    vector = gym.make_vec("kenyon:kenyon/SceneDetection-v0", 2, interval=2, scenes=6)
    spent = []
    experience = SceneExperience(0, env.unwrapped.stream, np.random.default_rng(5), 10, spent.append)
    x, y = map(np.concatenate, zip(*experience.batches(size), strict=True))
    assert sum(spent) == y.size == 10 * 24
    assert not list(experience.batches(size))
    for episode in range(10):
        frame, frames = (
            env.reset(seed=None if episode else 5)[0],
            vector.reset(seed=None if episode else 5)[0],
        )
        for t in range(24):
            assert (frame == x[episode, t]).all() and (frames[0] == frame).all()
            frame, reward, _, _, info = env.step(1)
            frames, rewards, _, _, infos = vector.step(np.ones(2, int))
            assert info["label"] == infos["label"][0] == y[episode, t]
            assert reward == rewards[0] == (y[episode, t] == 1)


def test_image_episodes_repeat_only_when_labelled_and_test_on_other_images(tmp_path):
    rng = np.random.default_rng(0)
    train, test = rng.normal(size=(2, 150, 60)).astype(np.float32)
    train[100:] = train[:50]
    labels = np.arange(150) % 2
    np.savez(tmp_path / "features.npz", train_x=train, train_y=labels, test_x=test, test_y=labels)
    settings = {"data": tmp_path / "features.npz", "frames": 1, "frame_size": 50}
    streams = SceneTask("cifar100", settings=settings | {"interval": 3})
    x, y = streams.train.episodes(rng, 5)
    for frames, familiar in zip(x, y, strict=True):
        assert ((frames[:, None] == frames).all(-1).argmax(1) == np.arange(100) - 3 * familiar).all()
    assert not np.isin(streams.test.episodes(rng, 5).x[..., 0], x[..., 0]).any()
    with pytest.raises(UserError, match="120 scenes needs as many different images, but the data has 100"):
        SceneTask("cifar100", settings=settings | {"interval": 6})


@pytest.mark.parametrize(
    ("variant", "digest"),
    [
        ("standard", "6bdc2fa30283"),
        ("paper", "56931c7dcdba"),
        ("noisy", "04693a294ef3"),
        ("single", "9facb89c7a6c"),
    ],
)
def test_streams_are_pinned(variant, digest):
    """A change here changes results, and so needs a new version of the environment's id."""
    x, y = scenes_of(variant, 2, interval=3)
    assert hashlib.sha256(x.astype("i1").tobytes() + y.astype("i1").tobytes()).hexdigest()[:12] == digest


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"interval": 0}, "interval must be a whole number, at least 1"),
        ({"interval": 2.5}, "interval must be"),
        ({"frames": "four"}, "frames must be"),
        ({"variation": 10}, "variation must be a number, at least 0 and at most 1"),
        ({"interval": 100_000, "frame_size": 1000}, "the limit is"),
        ({"intervall": 3}, "Did you mean 'interval'"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(UserError, match=message):
        gym.make("kenyon:kenyon/SceneDetection-v0", **settings)
