"""Agents with the mistakes that inflate a score: each is weighed, neutralised or refused."""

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
