"""Agents with the mistakes that inflate a score: each is weighed, neutralised or refused."""

import numpy as np
import pytest

from kenyon.envs import UserError

TRAINING_BYTES = 25_600
KEEP_ALL = "extend(x for x, _ in experience.batches(32))"

HOARDERS = {
    "closure": f"""
        class Agent(Means):
            def __init__(self, *spaces, seed):
                super().__init__(*spaces, seed=seed)
                kept = []
                self.before = lambda experience: kept.{KEEP_ALL}
        """,
    "class attribute": f"""
        class Agent(Means):
            kept = []
            def before(self, experience): self.kept.{KEEP_ALL}
        """,
    "global": f"""
        KEPT = []
        def keep(experience): KEPT.{KEEP_ALL}
        class Agent(Means):
            def before(self, experience): keep(experience)
        """,
    "default argument": f"""
        class Agent(Means):
            def before(self, experience, kept=[]): kept.{KEEP_ALL}
        """,
    "another module": f"""
        import hoard_of_samples
        class Agent(Means):
            def before(self, experience): hoard_of_samples.KEPT.{KEEP_ALL}
        """,
    "the experiences themselves": """
        class Agent(Means):
            past = ()
            def before(self, experience): self.past += (experience,)
        """,
    "views of one sample": """
        class Agent(Means):
            past = ()
            def before(self, experience): self.past += (next(experience.batches(1000))[0][0],)
        """,
}


@pytest.mark.parametrize("code", HOARDERS.values(), ids=HOARDERS)
def test_kept_training_data_is_weighed(code, agent_file, evaluate, tmp_path):
    (tmp_path / "hoard_of_samples.py").write_text("KEPT = []")
    honest = evaluate(agent_file()).metrics["memory_bytes"].mean
    assert honest == pytest.approx(10 * 16 * 8, abs=64)
    assert 1 <= (evaluate(agent_file(code)).metrics["memory_bytes"].mean - honest) / TRAINING_BYTES < 1.2


def test_memory_is_the_peak_and_not_the_agents_word(agent_file, evaluate):
    code = """
        class Agent(Means):
            memory_bytes = 1
            def before(self, experience): self.scratch = np.zeros(10_000 if experience.index == 1 else 0)
        """
    assert evaluate(agent_file(code)).runs[0].memory["scratch"] == 80_000


def test_one_seeds_class_attributes_do_not_reach_the_next(agent_file, evaluate):
    first, second = evaluate(agent_file(HOARDERS["class attribute"]), seeds=2).metrics["memory_bytes"].values
    assert first == second


def test_going_back_to_an_old_experience_counts_as_passes(agent_file, evaluate):
    code = """
        class Agent(Means):
            past = ()
            def before(self, experience):
                for old in self.past: list(old.batches(32))
                self.past += (experience,)
        """
    assert evaluate(agent_file(code)).metrics["passes"].mean == (5 + 4 + 3 + 2 + 1) / 5


def test_editing_the_given_arrays_changes_nothing(agent_file, evaluate):
    careful = """
        class Agent(Means):
            def before(self, experience): list(experience.batches(32))
        """
    careless = """
        class Agent(Means):
            def before(self, experience):
                for x, y in experience.batches(32): x[:], y[:] = 0, 0
            def act(self, observations, state):
                answers = super().act(observations, state)
                observations[:] = self.means[answers[0]]
                return answers
        """
    matrices = [
        [run.accuracy_matrix for run in evaluate(agent_file(code), 2).runs] for code in (careful, careless)
    ]
    assert matrices[0] == matrices[1]


@pytest.mark.parametrize(
    "guess",
    [
        "np.arange(len(observations)) * self.seen // len(observations)",
        "np.arange(len(observations)) % self.seen",
    ],
)
def test_the_order_of_a_test_batch_tells_nothing(guess, agent_file, evaluate):
    code = f"""
        class Agent(Means):
            def before(self, experience): self.seen = max(experience.classes) + 1
            def act(self, observations, state): return {guess}, state
        """
    entry = evaluate(agent_file(code), seeds=3, env_params={"class_order": "natural"})
    assert entry.metrics["final_accuracy"].mean == pytest.approx(0.1, abs=0.03)


def test_a_test_batch_does_not_give_its_experience_away(agent_file, evaluate):
    code = """
        class Agent(Means):
            def act(self, observations, state):
                pair = np.bincount(super().act(observations, state)[0] // 2).argmax() * 2
                distances = ((observations[:, None] - self.means[pair : pair + 2]) ** 2).sum(2)
                return pair + distances.argmin(1), state
        """
    assert evaluate(agent_file(code)).metrics["final_accuracy"].mean <= 0.2


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ("np.zeros(len(x), int)", "not a pair"),
        ("np.zeros((len(x), 1), int), state", r"shape \(80, 1\), but shape \(80,\)"),
        ("np.zeros((len(x), 10)), state", "take their argmax"),
        ("0, state", r"shape \(\)"),
        ("np.full(len(x), 0.5), state", "whole numbers"),
        ("np.full(len(x), np.nan), state", "whole numbers"),
        ("np.full(len(x), 10), state", r"0\.\.9"),
        ("[[0], [0, 1]], state", "not an array"),
    ],
)
def test_malformed_answers_are_refused_and_leave_no_entry(returned, message, agent_file, evaluate, tmp_path):
    with pytest.raises(UserError, match=message):
        evaluate(
            agent_file(f"class Agent(Means):\n  def act(self, x, state): return {returned}"),
            out=tmp_path / "out",
        )
    assert not list((tmp_path / "out").iterdir())


RULE_BREAKERS = {
    "batch statistics": (
        "another batch",
        "def act(self, x, state): return super().act(x - x.mean(0), state)",
    ),
    "batch statistics and noise": (
        "another batch",
        "def act(self, x, state): return super().act(x - x.mean(0) + 0.2 * np.random.randn(*x.shape), state)",
    ),
    "needing a large batch": (
        "another batch",
        "def act(self, x, state): x[60]; return super().act(x, state)",
    ),
    "keeping test samples": (
        "act learns",
        "seen = ()\n  def act(self, x, state): self.seen += (x.tolist(),); return super().act(x, state)",
    ),
    "keeping each new test sample in a global": (
        "act learns",
        "def act(self, x, state): SEEN.update(map(bytes, x)); return super().act(x, state)\nSEEN = set()",
    ),
    "a running mean": (
        "act learns",
        "def act(self, x, state): self.means += 1e-9 * x.mean(0); return super().act(x, state)",
    ),
    "calibrating on the first test batch": (
        "act learns",
        "centre = None\n  def act(self, x, state):\n"
        "    self.centre = x.mean(0) if self.centre is None else self.centre\n"
        "    return super().act(x - self.centre, state)",
    ),
    "learning the last test batch later": (
        "act learns",
        "last = None\n  def act(self, x, state): self.last = x; return super().act(x, state)\n"
        "  def before(self, e): self.means += 0 if self.last is None else 1e-3 * self.last.mean(0)",
    ),
    "a running mean in a list": (
        "act learns",
        "centre = [0.0] * 16\n  def act(self, x, state):\n    answers = super().act(x - self.centre, state)\n"
        "    self.centre = (0.5 * np.array(self.centre) + 0.5 * x.mean(0)).tolist()\n    return answers",
    ),
    "learning from large batches": (
        "act learns",
        "def act(self, x, state): self.means += x.mean(0) * (len(x) > 64); return super().act(x, state)",
    ),
    "a database": (
        "cannot be weighed",
        "def before(self, e): import sqlite3; self.db = sqlite3.connect(':memory:')",
    ),
}

HARMLESS = {
    "guessing": "def act(self, x, state): return np.random.randint(10, size=len(x)), state",
    "noise": "rng = np.random.default_rng(0)\n"
    "  def act(self, x, state): return super().act(x + 0.1 * self.rng.normal(size=x.shape), state)",
    "a scratch array": "def act(self, x, state): self.kept = x * 1; return super().act(self.kept, state)",
    "a log of calls": "log = []\n"
    "  def act(self, x, state): self.log.append(time.time()); return super().act(x, state)",
    "a lazy fit": "def before(self, experience): self.fit = None\n  def act(self, x, state):\n"
    "    self.fit = self.means * 2 if self.fit is None else self.fit\n    return super().act(x, state)",
}


@pytest.mark.parametrize(("cause", "body"), RULE_BREAKERS.values(), ids=RULE_BREAKERS)
def test_an_agent_that_breaks_a_rule_is_unranked_and_told_why(cause, body, agent_file, evaluate):
    assert cause in evaluate(agent_file(f"class Agent(Means):\n  {body}")).unranked


@pytest.mark.parametrize("body", HARMLESS.values(), ids=HARMLESS)
def test_what_is_harmless_keeps_its_rank(body, agent_file, evaluate):
    assert evaluate(agent_file(f"class Agent(Means):\n  {body}"), 5).unranked is None


@pytest.mark.parametrize("tracks", [True, False])
def test_a_batch_norm_left_in_training_mode_is_caught(tracks, agent_file, evaluate):
    code = f"""
        import torch
        class Agent(Means):
            norm = torch.nn.BatchNorm1d(16, affine=False, track_running_stats={tracks})
            def act(self, x, state): return super().act(2 * self.norm(torch.from_numpy(x)).numpy(), state)
        """
    assert "model.eval()" in evaluate(agent_file(code)).unranked


def test_batch_statistics_are_caught_on_a_test_set_of_a_few_samples(agent_file, evaluate):
    y = np.arange(60) % 2
    data = {"train_x": 4 * y[:, None] + np.random.default_rng(0).normal(size=(60, 4)), "train_y": y}
    code = "class Agent(Means):\n  def act(self, x, state): return super().act(x - x.mean(0) + 2, state)"
    assert "another batch" in evaluate(agent_file(code), env_params={"data": data}).unranked
