import numpy as np
import pytest

from kenyon.analysis.suites import named_suites, report_of
from kenyon.envs import UserError
from kenyon.envs.scenes.settings import SceneTask
from kenyon.evaluation.running.options import Options
from kenyon.evaluation.running.runner import Runner
from kenyon.evaluation.suite import Overrides, read_suite, suite_items
from kenyon.evaluation.sweep import run_suite
from kenyon.leaderboard.store import read_entries

RUN = '[[run]]\nenv = "kenyon/ClassIncremental-v0"\nagent = "my agent.py:Agent"\n'
CONSTANT_ON_SCENES = """
class Agent:
    def __init__(self, *spaces, seed, answer=1): self.answer = answer
    def learn(self, experience): pass
    def act(self, x, state): return [self.answer] * len(x), state
"""


@pytest.fixture
def suite(tmp_path, blobs, agent_file):
    agent_file()

    def run(text, **overrides):
        (tmp_path / "suite.toml").write_text(text)
        options = Options(tmp_path / "out", reuse=overrides.pop("reuse", False))
        overrides = Overrides(**{"env_params": {"data": blobs}} | overrides)
        items = suite_items(tmp_path / "suite.toml", overrides)
        return run_suite(items, Runner(options))

    return run


def test_a_grid_gives_the_entries_of_single_runs(suite, evaluate, agent_file, figures):
    grids = "grid.jitter = [0, 1]\nenv_grid.experiences = [1, 5]\n"
    entries = suite(f"seeds = 2\n{RUN}{grids}{RUN}set.jitter = 1.0\nenv_set.experiences = 5").entries
    single = [evaluate(agent_file(), 2, {"jitter": j}, {"experiences": e}) for e in (1, 5) for j in (0, 1)]
    assert list(map(figures, entries)) == list(map(figures, single))


def test_a_sweep_chooses_on_validation_and_tests_only_the_winner(suite, agent_file, blobs, tmp_path):
    # The test labels are swapped in pairs, so the candidate that swaps them would win on test.
    data = dict(np.load(blobs))
    np.savez(tmp_path / "swapped.npz", **data | {"test_y": data["test_y"] ^ 1})
    agent_file("""
        class Agent(Means):
            def __init__(self, *spaces, swap=0, **rest): super().__init__(*spaces, **rest); self.swap = swap
            def act(self, x, state): return super().act(x, state)[0] ^ self.swap, state
        """)
    settings = (
        'env_set = {data = "swapped.npz", class_order = "natural"}\ntune.swap = [1, 0, 64]\ntune_seeds = 2'
    )
    outcome = suite(RUN + settings, env_params={})
    [entry] = outcome.entries
    assert entry.agent.params["swap"] == 0 and entry.score.mean < 0.1 and entry.env.params["split"] == "test"
    assert [(row["settings"], row["chosen"]) for row in outcome.tuning] == [
        ("swap=1", ""),
        ("swap=0", "yes"),
    ]
    assert "swap=64" in outcome.failed[0].problem()
    assert read_entries(tmp_path / "out")[0] == [entry]
    tried = read_entries(tmp_path / "out" / ".validation")[0]
    assert [(each.env.params["split"], each.seeds) for each in tried] == [("validation", [0, 1])] * 2


def test_scenes_are_tuned_on_seeds_of_their_own(suite, tmp_path):
    run = '[[run]]\nenv = "Familiarity-v0"\nagent = "scene.py:Agent"\nseeds = 1\ntune.answer = [1, 0]'
    (tmp_path / "scene.py").write_text(CONSTANT_ON_SCENES)
    [entry] = suite(run, env_params={}).entries
    assert (entry.agent.params, entry.seeds) == ({"answer": 0}, [0])
    assert [tried.seeds for tried in read_entries(tmp_path / "out" / ".validation")[0]] == [[10**6]] * 2


@pytest.mark.parametrize("key", ["grid", "tune"])
def test_files_of_one_name_are_two_candidates(key, suite, agent_file, tmp_path):
    agent_file("""
        class Agent(Means):
            def __init__(self, *spaces, ckpt, seed):
                super().__init__(*spaces, seed=seed, jitter=float(open(ckpt).read()))
            def summary(self): return {"jitter": self.jitter}
        """)
    for folder, jitter in {"a": 9, "b": 0, "c": 5}.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "best.pt").write_text(str(jitter))
    entries = suite(f"seeds = 1\n{RUN}{key}.ckpt = {[str(tmp_path / f / 'best.pt') for f in 'abc']}").entries
    assert [entry.runs[0].summary["jitter"] for entry in entries] == ([9, 0, 5] if key == "grid" else [0])
    assert len({entry.agent.params["ckpt"] for entry in entries}) == len(entries)
    assert tmp_path.name not in entries[0].model_dump_json()


def test_images_for_familiarity_are_tuned_on_without_a_test_image(suite, tmp_path):
    x, y = np.random.default_rng(0).normal(size=(1300, 8)), np.arange(1300) % 2
    np.savez(tmp_path / "images.npz", train_x=x[100:], train_y=y[100:], test_x=x[:100], test_y=y[:100])
    settings = {"data": tmp_path / "images.npz", "frame_size": 8, "max_interval": 1}
    (tmp_path / "scene.py").write_text(CONSTANT_ON_SCENES)
    run = '[[run]]\nenv = "ImageFamiliarity-v0"\nagent = "scene.py:Agent"\nseeds = 1\ntune.answer = [0]'
    suite(run, env_params=settings)
    [tried] = read_entries(tmp_path / "out" / ".validation")[0]
    task = SceneTask("cifar100", settings={"data": settings["data"], "frame_size": 8, "split": "validation"})
    assert tried.is_validation and (len(task.train.pictures), len(task.test.pictures)) == (1080, 120)


def test_an_entry_bears_the_names_of_the_runs_that_asked_for_it(suite):
    [entry] = suite(f"{RUN}{RUN}set.jitter = 0.5", seeds=1, agent_params={"jitter": 2}).entries
    name = "suite: ClassIncremental-v0 my agent.py:Agent"
    assert entry.suite_runs == [name, f"{name} jitter=0.5"]


def test_a_second_run_trains_nothing(suite, monkeypatch):
    text = f"{RUN}tune.jitter = [0, 3]\n{RUN}"
    first = suite(text)
    monkeypatch.setattr("kenyon.evaluation.protocols.classes.protocol.ClassProtocol.run", None)
    assert suite(text, reuse=True) == first and len(first.entries) == 2


def test_overrides_apply_where_they_can(suite):
    other = '[[run]]\nenv = "SplitDigits-v0"\nagent = ["my agent.py:Agent", "ncm"]'
    own, digits = suite(
        RUN + other, seeds=1, agent_params={"jitter": 2}, only_agents=["my agent.py:Agent"]
    ).entries
    assert own.agent.params == {"jitter": 2} and own.seeds == [0] and own.env.data != digits.env.data
    with pytest.raises(UserError, match="No run of this suite takes jiter"):
        suite(RUN, agent_params={"jiter": 2})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"at least one \[\[run\]\]"),
        (RUN.replace("[[run]]", "[run]"), "double brackets"),
        (RUN[:20], "not valid TOML"),
        ("a = " + "[" * 5000, "not valid TOML"),
        (RUN.replace("agent =", "agents ="), "run 1: Unknown key 'agents'. Did you mean 'agent'"),
        ("seed = 3\n" + RUN, "Did you mean 'seeds'"),
        (RUN + "seeds = 'five'", "run 1: seeds: .* integer"),
        (RUN + "seeds = 0", "1 to 1000 seeds"),
        (RUN + "grid.jitter = 1", "run 1: grid.jitter: .* list"),
        (RUN + "tune.jitter = []", "at least 1 item"),
        (RUN + "set.jitter = 1\ngrid.jitter = [2]", "jitter in more than one"),
        (RUN + RUN + "set.jiter = 1", "Did you mean 'jitter'"),
        (RUN + "".join(f"grid.s{n} = [1, 2]\n" for n in range(60)), "the limit is 10,000"),
        ("#" * 1_000_001, "too large"),
    ],
    ids=range(14),
)
def test_a_bad_suite_is_refused_before_anything_runs(text, message, suite, tmp_path):
    with pytest.raises(UserError, match=message):
        suite(text)
    assert not (tmp_path / "out").exists()


def test_a_suite_saved_on_windows(tmp_path):
    (tmp_path / "plain.toml").write_text(RUN)
    (tmp_path / "windows.toml").write_text(RUN, "utf-8-sig", newline="\r\n")
    (tmp_path / "wide.toml").write_text(RUN, "utf-16")
    assert read_suite(tmp_path / "windows.toml") == read_suite(tmp_path / "plain.toml")
    with pytest.raises(UserError, match="Save it as UTF-8"):
        read_suite(tmp_path / "wide.toml")


@pytest.mark.parametrize("name", named_suites())
def test_each_named_suite_reads_and_has_a_report(name):
    suite = read_suite(named_suites()[name])
    assert suite.description and suite_items(named_suites()[name], Overrides()) and callable(report_of(name))
