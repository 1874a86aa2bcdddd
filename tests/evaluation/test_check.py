import pytest

from kenyon.evaluation.check import check_agent

SCENES = """
class Previous:
    tasks = {"scenes"}
    def __init__(self, observation_space, action_space, *, seed): self.rng = np.random.default_rng(seed)
    def learn(self, experience): pass
    def act(self, x, state): return np.zeros(len(x), int) if state is None else (state == x).all(1), x
"""

BROKEN = {
    "float answers": ("dtypes", "def act(self, x, state): return super().act(x, state)[0] * 1.0, state"),
    "squeezed answers": (
        "dtypes",
        "def act(self, x, state): return super().act(x, state)[0].squeeze(), state",
    ),
    "a nested state_dict": ("dtypes", "def state_dict(self): return {'model': {'means': self.means}}"),
    "a crash": ("dtypes", "def learn(self, experience): experience.x"),
    "an unseeded generator": (
        "repeats",
        "def before(self, e): self.jitter = np.random.default_rng().random()",
    ),
    "a count in the class": ("repeats", "n = 0\n  def before(self, e): Agent.n += 1; self.jitter = Agent.n"),
    "faint learning in act": (
        "act does not learn",
        "def act(self, x, state): self.means += 1e-9 * x.mean(0); return super().act(x, state)",
    ),
    "keeping test samples": (
        "act does not learn",
        "seen = ()\n  def act(self, x, state): self.seen += (x.tolist(),); return super().act(x, state)",
    ),
    "batch statistics": ("its batch", "def act(self, x, state): return super().act(x - x.mean(0), state)"),
    "sorted answers": (
        "its batch",
        "def act(self, x, state): return np.roll(super().act(x, state)[0], 1), state",
    ),
    "a count that is not saved": ("resume", "def before(self, experience): self.jitter *= 2"),
}

BROKEN_ON_SCENES = {
    "a state of numbers": ("dtypes", "def act(self, x, state): return np.zeros(len(x), int), 0"),
    "the last frame on the agent": (
        "outside state",
        "def act(self, x, state):\n"
        "    answers, self.last = super().act(x, None if state is None else self.last)\n"
        "    return answers, x[:, :1]",
    ),
    "a memory that is not used yet": (
        "outside state",
        "def act(self, x, state):\n"
        "    self.trace = x + (0 if state is None else self.trace)\n"
        "    return np.zeros(len(x), int), x[:, :1]",
    ),
    "learning across episodes": (
        "act does not learn",
        "total = np.zeros(1)\n"
        "  def act(self, x, state): self.total = self.total + x.sum(); return super().act(x, state)",
    ),
}


def failures(findings):
    return [finding for found in findings.values() for finding in found if finding.verdict == "failed"]


@pytest.fixture
def on_blobs(agent_file, blobs):
    return lambda body: check_agent(
        agent_file(f"class Agent(Means):\n  {body}"), "ClassIncremental-v0", env_params={"data": blobs}
    )


def test_a_sound_agent_passes_every_check(on_blobs):
    assert [finding.verdict for finding in on_blobs("pass")["ClassIncremental-v0"]] == ["ok"] * 6


@pytest.mark.parametrize(
    "body",
    [
        "def act(self, x, state): return np.random.randint(10, size=len(x)), state",
        "def act(self, x, state): self.scratch = x * 1; return super().act(self.scratch, state)",
        "def act(self, x, state): self.at = time.time(); return super().act(x, state)",
    ],
)
def test_guessing_scratch_arrays_and_timers_are_allowed(body, on_blobs):
    assert not failures(on_blobs(body))


@pytest.mark.parametrize(("title", "body"), BROKEN.values(), ids=BROKEN)
def test_each_mistake_on_classes_fails_its_own_check(title, body, on_blobs):
    [failure] = failures(on_blobs(body))
    assert title in failure.title and failure.detail


@pytest.mark.parametrize(
    "body", ["pass", "def act(self, x, state): return self.rng.integers(2, size=len(x)), state"]
)
def test_sound_scene_agents_pass(body, agent_file):
    assert not failures(check_agent(agent_file(f"{SCENES}\nclass Agent(Previous):\n  {body}")))


@pytest.mark.parametrize(("title", "body"), BROKEN_ON_SCENES.values(), ids=BROKEN_ON_SCENES)
def test_each_mistake_on_scenes_fails_its_own_check(title, body, agent_file):
    assert title in failures(check_agent(agent_file(f"{SCENES}\nclass Agent(Previous):\n  {body}")))[0].title


def test_an_agent_that_declares_no_task_is_held_to_those_it_runs_on(agent_file):
    findings = check_agent(agent_file("del Means.tasks\nclass Agent(Means): pass"))
    assert [found[0].verdict for found in findings.values()] == ["ok", "skipped"]
    assert len(failures(check_agent(agent_file("del Means.tasks\nclass Agent(Means): learn = abs")))) == 2
