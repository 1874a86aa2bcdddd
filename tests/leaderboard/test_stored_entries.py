"""Entries that the evaluator wrote earlier. The files in format-1/ must never be written again."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from safetensors.numpy import load_file

from kenyon.agents.registry import load_agent
from kenyon.leaderboard.ranking import rank
from kenyon.leaderboard.site.builder import build_site
from kenyon.leaderboard.store import PUBLISHED, read_entries

FORMAT_1 = Path(__file__).parent / "format-1"


@pytest.fixture(scope="module")
def stored():
    entries, problems = read_entries(FORMAT_1)
    assert not problems
    return {entry.task: entry for entry in entries}


def restored(entry, env):
    agent = load_agent(entry.agent.name)(
        env.observation_space, env.action_space, seed=0, **entry.agent.params
    )
    agent.load_state_dict(load_file(FORMAT_1 / entry.runs[0].weights))
    return agent


def test_format_1_is_still_ranked_and_shown(stored, tmp_path):
    build_site(rank(stored.values()), tmp_path)
    assert len(list(tmp_path.glob("entries/*.html"))) == 2
    assert "<b>0.896</b>" in next(tmp_path.glob("tables/SplitDigits*")).read_text(encoding="utf-8")


def test_stored_class_weights_still_give_their_entrys_accuracies(stored):
    entry = stored["classes"]
    env = gym.make(entry.env.id, order_seed=entry.seeds[0])
    agent = restored(entry, env)
    env.reset(seed=0)
    while not any(env.step(0)[2:4]):
        pass
    accuracies = env.unwrapped.test(lambda x: agent.act(x, None)[0])
    assert list(accuracies) == pytest.approx(entry.runs[0].accuracy_matrix[-1])


def test_stored_scene_weights_still_give_their_entrys_accuracy(stored):
    entry = stored["scenes"]
    env = gym.make(entry.env.id, interval=int(entry.score.values[0])).unwrapped
    agent, state, answers = restored(entry, env), None, []
    frames, labels = env.stream.episodes(np.random.default_rng(0), 50)
    for frame in frames.swapaxes(0, 1):
        actions, state = agent.act(np.ascontiguousarray(frame), state)
        answers.append(actions)
    right = (np.transpose(answers) == labels)[labels >= 0]
    assert right.mean() == pytest.approx(entry.metrics["accuracy_at_r_max"].values[0], abs=0.01)


def test_stored_scene_weights_open_whole_with_their_optimiser(stored):
    entry = stored["scenes"]
    agent = restored(entry, gym.make(entry.env.id))
    np.testing.assert_equal(agent.state_dict(), load_file(FORMAT_1 / entry.runs[0].weights))


def test_every_published_entry_opens():
    entries, problems = read_entries(PUBLISHED)
    assert not problems
    assert entries
