import numpy as np
import pytest

from kenyon.evaluation.protocols.scenes.curriculum import Curriculum, confirmed, has_streak, passes_screening


def coin_flips(accuracy, scene_count, seed=0, log=None):
    rng = np.random.default_rng(seed)

    def play(count):
        if log is not None:
            log.append(count * scene_count)
        return rng.binomial(scene_count, accuracy, count)

    return play


@pytest.mark.parametrize("capacity", [0, 1, 2, 3, 7, 64, 65, 300, 511, 512, 900])
def test_the_curriculum_finds_a_fixed_capacity_in_few_rounds(capacity):
    curriculum, rounds = Curriculum(passed=0, level=1, top=512), 0
    while curriculum.passed < 512 and not curriculum.failures:
        curriculum.record_pass() if curriculum.level <= capacity else curriculum.record_failure()
        rounds += 1
    assert curriculum.passed == min(capacity, 512)
    assert rounds <= 20


def test_levels_that_take_training_are_climbed_one_by_one():
    curriculum, levels = Curriculum(passed=0, level=1, top=512), []
    for _ in range(6):
        levels.append(curriculum.level)
        curriculum.record_failure()
        curriculum.record_pass()
    assert levels == [1, 2, 3, 4, 5, 6]


def test_confirmations_double_from_twenty_thousand_scenes():
    scenes = []
    for used in range(4):
        assert confirmed(coin_flips(1, 100, log=scenes), 100, used)
    assert scenes == [20_000, 40_000, 80_000, 160_000]


@pytest.mark.parametrize(("accuracy", "passes"), [(0.98, 0), (0.9875, 0), (0.996, 200)])
def test_the_strict_rule_tells_near_misses_from_passes(accuracy, passes):
    plays = [coin_flips(accuracy, 100, seed) for seed in range(200)]
    assert sum(passes_screening(play, 100, 0) and confirmed(play, 100, 0) for play in plays) == passes


def test_exactly_99_percent_passes():
    assert confirmed(lambda count: np.full(count, 99), 100, 0)
    assert has_streak(lambda count: np.full(count, 99), 100)
    assert not has_streak(lambda count: np.full(count, 138), 140)


@pytest.mark.parametrize(("accuracy", "scene_count"), [(0.972, 100), (0.985, 280)])
def test_skipping_episodes_leaves_the_chance_of_a_streak_as_it_is(accuracy, scene_count):
    passed = np.random.default_rng(1).binomial(scene_count, accuracy, (4000, 1000)) * 100 >= 99 * scene_count
    plainly = np.lib.stride_tricks.sliding_window_view(passed, 5, axis=1).all(2).any(1).mean()
    ours = []
    for seed in range(400):
        scenes = []
        ours.append(has_streak(coin_flips(accuracy, scene_count, seed, scenes), scene_count))
        assert sum(scenes) <= 1000 * scene_count
    assert 0.2 < plainly < 0.8
    assert np.mean(ours) == pytest.approx(plainly, abs=0.08)
