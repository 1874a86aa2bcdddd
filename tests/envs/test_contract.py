"""What every registered environment promises. Registering an id puts it under these tests."""

import copy
import hashlib
import subprocess
import sys
import warnings
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

from kenyon.envs import UserError
from kenyon.envs.catalogue import BUILT_IN, find_env

ENVIRONMENTS = {name: find_env(name) for name in sorted(BUILT_IN)}


@pytest.fixture(scope="module")
def features(tmp_path_factory):
    rng = np.random.default_rng(0)
    path = tmp_path_factory.mktemp("data") / "features.npz"
    train_x, test_x = rng.integers(-64, 64, (2, 150, 64)) / 16
    np.savez(path, train_x=train_x, train_y=np.arange(150) % 25, test_x=test_x, test_y=np.arange(150) % 25)
    y, domain = np.arange(150) % 100, np.arange(150) % 4
    arrays = {"train_x": train_x, "train_y": y, "test_x": test_x, "test_y": y}
    np.savez(path.with_name("benchmark.npz"), train_domain=domain, test_domain=domain, **arrays)
    images = rng.integers(256, size=(2, 40, 4, 4, 3), dtype=np.uint8)
    y = np.arange(40) % 20
    np.savez(path.with_name("pixels.npz"), train_x=images[0], train_y=y, test_x=images[1], test_y=y)
    np.savez(path.with_name("shots.npz"), x=rng.normal(size=(80, 8, 30)))
    return path


def small_settings(env_id, features):
    env = ENVIRONMENTS[env_id]
    if env.default_backbone == "pixels":
        return {"data": features.with_name("pixels.npz")}
    if env.parts.get("scenario") == "video":
        return {"data": features.with_name("shots.npz"), "interval": 2, "scenes": 12}
    if "default_backbone" in env.parts:  # the field's benchmarks need 100 classes, or domains
        return {"data": features.with_name("benchmark.npz")}
    settings = {} if env.has_classes else {"interval": 2, "scenes": 12}
    return settings | ({"data": features} if env.has_classes or "data_set" in env.parts else {})


@pytest.fixture(params=ENVIRONMENTS)
def env_id(request):
    return request.param


@pytest.fixture
def make(env_id, features):
    return partial(gym.make, env_id, **small_settings(env_id, features))


@pytest.fixture
def make_vec(env_id, features):
    return partial(gym.make_vec, env_id, **small_settings(env_id, features))


def episode(env, seed):
    steps = [env.reset(seed=seed)]
    while len(steps) == 1 or not steps[-1][2]:
        steps.append(env.step(len(steps) % 2))
    return steps


def digest(steps):
    shown = np.array([step[0] for step in steps]), np.array([step[-1]["label"] for step in steps], "<i8")
    return hashlib.sha256(b"".join(part.tobytes() for part in shown)).hexdigest()[:16]


def test_gymnasiums_checker_has_nothing_to_say(make):
    with warnings.catch_warnings(action="error"):
        check_env(make(render_mode="rgb_array").unwrapped)


def test_rewards_and_accuracy_follow_from_the_labels(make):
    env = make()
    steps = episode(env, 0)[1:]
    labels = np.array([info["label"] for *_, info in steps])
    right = labels == np.arange(1, len(steps) + 1) % 2
    assert [step[1] for step in steps] == right.tolist()
    assert steps[-1][-1]["accuracy"] == right[labels >= 0].mean()
    assert all(step[0] in env.observation_space and not step[3] for step in steps)
    assert not any("accuracy" in info for *_, info in steps[:-1])


def test_one_seed_repeats_and_another_differs(make):
    env = make()
    assert digest(episode(env, 1)) == digest(episode(make(), 1)) != digest(episode(env, 2))


def test_what_is_returned_is_never_reused_and_editing_it_harms_nothing(make):
    env = make()
    steps = episode(env, 0)
    kept = copy.deepcopy(steps)
    episode(env, 1)
    assert data_equivalence(steps, kept, exact=True)
    for step in steps:
        step[0][:] = 0
        step[-1].clear()
    assert data_equivalence(episode(env, 0), kept, exact=True)


def test_the_native_vector_environment_is_sync_vector_env_across_resets(make, make_vec):
    native, sync = make_vec(3), make_vec(3, "sync")
    assert not isinstance(native.unwrapped, gym.vector.SyncVectorEnv)
    assert (native.observation_space, native.action_space) == (sync.observation_space, sync.action_space)
    assert data_equivalence(native.reset(seed=5), sync.reset(seed=5), exact=True)
    native.action_space.seed(0)
    ends = 0
    for _ in range(2 * len(episode(make(), 0))):
        actions = native.action_space.sample()
        ours, theirs = native.step(actions), sync.step(actions)
        assert data_equivalence(ours, theirs, exact=True)
        ends += ours[2].all()
        for array in (*ours[:4], *ours[4].values()):
            array[:] = 0
    assert ends == 2
    assert data_equivalence(native.reset(seed=[7, None, 9]), sync.reset(seed=[7, None, 9]), exact=True)


def test_the_reset_step_is_not_scored(make, make_vec):
    single, envs = episode(make(), 4), make_vec(2)
    envs.reset(seed=4)
    for step in range(1, len(single)):
        info = envs.step(np.full(2, step % 2))[4]
    assert info["accuracy"][0] == single[-1][-1]["accuracy"]
    _, rewards, terminated, _, info = envs.step(np.zeros(2, int))
    assert not rewards.any() and not terminated.any() and (info["label"] == -1).all()


def test_spawned_async_workers_give_what_this_process_does(env_id, features):
    settings = small_settings(env_id, features)
    makers = [partial(gym.make, f"kenyon:{env_id}", **settings)]
    spawned, sync = gym.vector.AsyncVectorEnv(makers, context="spawn"), gym.vector.SyncVectorEnv(makers)
    assert data_equivalence(spawned.reset(seed=3), sync.reset(seed=3), exact=True)
    for _ in range(160):
        assert data_equivalence(spawned.step(np.ones(1, int)), sync.step(np.ones(1, int)), exact=True)
    spawned.close()


def test_pictures(make, make_vec):
    env, envs = make(render_mode="rgb_array"), make_vec(2, render_mode="rgb_array")
    env.reset(seed=0)
    envs.reset(seed=0)
    picture = env.render()
    assert picture.dtype == np.uint8 and picture.shape[2] == 3 and picture.std() > 0
    assert np.array_equal(envs.render()[0], picture)


def test_misuse_is_refused(make, make_vec):
    env, envs = make(), make_vec(2)
    with pytest.raises(gym.error.ResetNeeded):
        envs.step(np.zeros(2, int))
    episode(env, 0)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)
    env.reset()
    envs.reset()
    for wrong in (lambda: env.step(-1), lambda: envs.step(np.zeros(3, int)), lambda: make_vec(10**9)):
        with pytest.raises(UserError):
            wrong()
    with pytest.raises(UserError, match="Unknown environment setting 'nonsense'"):
        make(nonsense=1)


@pytest.mark.parametrize("action", [0.9, -0.5, "1", None, [0, 1], np.nan])
def test_an_action_that_is_no_whole_number_is_refused(action, make):
    env = make()
    env.reset(seed=0)
    with pytest.raises(UserError):
        env.step(action)


def test_a_step_limit_truncates_as_in_sync_vector_env(make_vec):
    native, sync = make_vec(2, max_episode_steps=7), make_vec(2, "sync", max_episode_steps=7)
    native.reset(seed=0), sync.reset(seed=0)
    steps = [(native.step(np.zeros(2, int)), sync.step(np.zeros(2, int))) for _ in range(16)]
    assert all(data_equivalence(ours, theirs, exact=True) for ours, theirs in steps)
    assert [index for index, (ours, _) in enumerate(steps) if ours[3].all()] == [6, 14]


def test_rendering_before_a_reset_asks_for_one(make_vec):
    with pytest.raises(gym.error.ResetNeeded):
        make_vec(2, render_mode="rgb_array").render()


def test_wrappers_can_read_the_length_of_an_episode(make):
    steps = episode(gym.wrappers.TimeAwareObservation(make(), normalize_time=True), 0)
    assert (steps[0][0][-1], steps[-1][0][-1]) == (0, 1)


def test_what_gymnasium_writes_into_the_metadata_stays_with_one_environment(make, make_vec):
    make().unwrapped.metadata["autoreset_mode"] = make_vec(2).metadata["mark"] = "mine"
    assert "mine" not in [*make().metadata.values(), *make_vec(2).metadata.values()]


# A change in one of these changes results, and so needs a new version of the environment's id.
PINNED = {
    "kenyon/SplitCIFAR100-v0": "0d380cf23d3b7bb0",
    "kenyon/SplitCIFAR10-v0": "22f66bac061ff564",
    "kenyon/ClassIncremental-v0": "22f66bac061ff564",
    "kenyon/SplitDigits-v0": "fe303368ebad8865",
    "kenyon/CIFAR100Base50-v0": "c5fbe2fe0538e2bd",
    "kenyon/CIFAR100Blurry-v0": "1c43cca22e74e29d",
    "kenyon/CIFAR100FewShot-v0": "930ce61250830257",
    "kenyon/CIFAR100Inc10-v0": "08cd74a35bde6f26",
    "kenyon/CIFAR100LongTail-v0": "e50950950f43cf8d",
    "kenyon/CIFAR100Online-v0": "af976771b08cbde5",
    "kenyon/PermutedMNIST-v0": "2970a30c8cd47ff8",
    "kenyon/CUB200-v0": "08cd74a35bde6f26",
    "kenyon/ImageNetR-v0": "08cd74a35bde6f26",
    "kenyon/PACSDomains-v0": "e0e13ff080a83f84",
}


@pytest.mark.parametrize("name", [name for name, env in ENVIRONMENTS.items() if env.has_classes])
def test_class_streams_are_pinned(name, features):
    env = gym.make(name, **{} if "Digits" in name else small_settings(name, features))
    assert digest(episode(env, 0)) == PINNED[name]


def test_gym_make_needs_no_import_and_loads_nothing_heavy():
    script = """
import sys, gymnasium as gym
gym.make("kenyon:kenyon/SceneDetection-v0", interval=5).reset(seed=0)
print(sorted({"torch", "numba", "pandas", "pydantic", "scipy", "sklearn", "rich"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
