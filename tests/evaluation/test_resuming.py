"""Nothing is lost, and nothing stale is reused."""

import errno
import importlib
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file

import kenyon
from kenyon.evaluation.protocols.classes import protocol as classes
from kenyon.evaluation.running import identity
from kenyon.evaluation.running.options import Options
from kenyon.evaluation.running.plan import Request
from kenyon.evaluation.running.runner import Runner
from kenyon.leaderboard.store import read_entries

# Logs each experience, and runs the file `fault`, once, at experience 3 of seed 1.
LOGGING = """
class Agent(Means):
    def before(self, experience):
        folder = Path(__file__).parent
        if (self.seed, experience.index) == (1, 3) and (folder / "fault").exists():
            fault = (folder / "fault").read_text()
            (folder / "fault").unlink()
            exec(fault)
        with (folder / "log").open("a") as log:
            print(self.seed, experience.index, file=log)
"""


@pytest.fixture
def learned(tmp_path):
    """The (seed, experience) pairs learned since the last call."""

    def take():
        log = tmp_path / "log"
        lines = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return [tuple(map(int, line.split())) for line in lines]

    return take


def whole(*seeds):
    return [(seed, index) for seed in seeds for index in range(5)]


OPENING = whole(0)[:2]  # what is replayed before saved work is trusted

READS_A_FILE = """
class Agent(Means):
    def act(self, x, state):
        return np.minimum(super().act(x, state)[0], int(self.highest())), state
"""
WAYS_TO_READ = {
    "open": "def highest(self): return Path(__file__).with_name('highest.py').read_text()[2:]",
    "import": "def highest(self): import highest; return highest.N",
    "importlib": "def highest(self): import importlib; return importlib.import_module('high' + 'est').N",
    "runpy": "def highest(self): "
    "import runpy; return runpy.run_path(Path(__file__).parent / 'highest.py')['N']",
}


@pytest.fixture(params=WAYS_TO_READ)
def reader(request, agent_file, tmp_path):
    (tmp_path / "highest.py").write_text("N=0")
    return agent_file(f"{LOGGING}\nMeans = Agent{READS_A_FILE}    {WAYS_TO_READ[request.param]}")


def test_outside_code_runs_again_and_both_results_are_kept(reader, evaluate, tmp_path):
    old = evaluate(reader, 2, out=tmp_path / "out")
    (tmp_path / "highest.py").write_text("N=9")
    new = evaluate(reader, 1, out=tmp_path / "out")
    assert old.score.mean == 0.1 and new.score.mean > 0.5
    stored = read_entries(tmp_path / "out")[0]
    assert old in stored and new in stored
    assert all((tmp_path / "out" / run.weights).exists() for run in (*old.runs, *new.runs))


@pytest.mark.parametrize("reuse", [False, True])
def test_more_seeds_never_join_those_of_another_program(reuse, reader, evaluate, tmp_path):
    evaluate(reader, 2, out=tmp_path / "out")
    (tmp_path / "highest.py").write_text("N=9")
    assert min(evaluate(reader, 4, out=tmp_path / "out", reuse=reuse).score.values) > 0.5


def test_an_interrupted_run_starts_again_if_its_answers_have_changed(reader, evaluate, tmp_path):
    (tmp_path / "fault").write_text("raise KeyboardInterrupt")
    with pytest.raises(KeyboardInterrupt):
        evaluate(reader, 2, out=tmp_path / "out")
    (tmp_path / "highest.py").write_text("N=9")
    assert min(evaluate(reader, 2, out=tmp_path / "out").score.values) > 0.5


@pytest.mark.parametrize(
    ("use", "file", "text"),
    [
        ("import late_rule", "late_rule.py", "RATE = {}"),
        ("np.loadtxt(folder / 'late.txt')", "late.txt", "{}"),
    ],
)
def test_an_edit_that_shows_only_late_in_a_seed_is_noticed_too(
    use, file, text, agent_file, evaluate, learned, tmp_path
):
    agent = agent_file(LOGGING + f"        if experience.index == 4: {use}")
    (tmp_path / file).write_text(text.format(1))
    (tmp_path / "fault").write_text("raise KeyboardInterrupt")
    with pytest.raises(KeyboardInterrupt):
        evaluate(agent, 2, out=tmp_path / "out")
    (tmp_path / file).write_text(text.format(2))
    assert learned() and evaluate(agent, 2, out=tmp_path / "out") and learned() == whole(0, 1)


def test_a_named_file_that_changes_between_seeds_makes_no_entry(agent_file, evaluate, tmp_path):
    code = LOGGING + "    def __init__(self, *s, ckpt, **k): super().__init__(*s, **k); open(ckpt).read()"
    (tmp_path / "best.pt").write_text("1")
    (tmp_path / "fault").write_text("(folder / 'best.pt').write_text('2')")
    with pytest.raises(kenyon.UserError, match=r"best\.pt changed while the seeds ran"):
        evaluate(agent_file(code), 3, {"ckpt": tmp_path / "best.pt"})


def test_a_file_that_the_seeds_themselves_keep_is_no_input(agent_file, evaluate, tmp_path):
    (tmp_path / "count").write_text("0")
    code = LOGGING + "        (folder / 'count').write_text(str(int((folder / 'count').read_text()) + 1))"
    assert evaluate(agent_file(code), 2).unranked is None


def test_a_late_module_that_is_edited_between_seeds_makes_no_entry(agent_file, evaluate, tmp_path):
    (tmp_path / "late_rule.py").write_text("RATE = 1")
    (tmp_path / "fault").write_text("(folder / 'late_rule.py').write_text('RATE = 2')")
    with pytest.raises(kenyon.UserError, match=r"late_rule\.py changed while the seeds ran"):
        evaluate(agent_file(LOGGING + "        if experience.index == 4: import late_rule"), 2)


@pytest.mark.parametrize("built_in", [True, False])
def test_editing_a_module_that_the_caller_has_loaded_spoils_no_run(
    built_in, agent_file, evaluate, tmp_path, monkeypatch
):
    (tmp_path / "callers_own.py").write_text("N = 1")
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("callers_own")
    (tmp_path / "fault").write_text("(folder / 'callers_own.py').write_text('N = 2')")
    agent = "ncm" if built_in else agent_file(LOGGING)
    first = evaluate(agent, 2, out=tmp_path / "out")
    (tmp_path / "callers_own.py").write_text("N = 3")
    assert (evaluate(agent, 3, out=tmp_path / "out", reuse=True).runs[:2] == first.runs) == built_in
    del sys.modules["callers_own"]


def test_finished_seeds_are_reused_on_request(agent_file, evaluate, learned, figures, tmp_path):
    agent, out = agent_file(LOGGING), tmp_path / "out"
    two = evaluate(agent, 2, out=out)
    assert learned() == whole(0, 1)
    assert evaluate(agent, 2, out=out, reuse=True) == two and learned() == []
    four = evaluate(agent, 4, out=out, reuse=True)
    assert learned() == OPENING + whole(2, 3)
    assert evaluate(agent, [3], out=out, reuse=True).runs == four.runs[3:] and learned() == []
    assert read_entries(out)[0] == [four] and len(list(out.glob("*.safetensors"))) == 4
    assert figures(four) == figures(evaluate(agent, 4, out=out)) and learned() == whole(0, 1, 2, 3)
    assert len(read_entries(out)[0]) == 1


def test_a_built_in_agents_seeds_are_reused_and_add_up(evaluate, tmp_path):
    alone = [evaluate("ncm", [seed], out=tmp_path).runs[0] for seed in (2, 0, 1)]
    entry = evaluate("ncm", 3, out=tmp_path)
    assert entry.runs == [*alone[1:], alone[0]] and read_entries(tmp_path)[0] == [entry]
    assert evaluate("ncm", 3, out=tmp_path, fresh=True).runs != entry.runs


@pytest.mark.parametrize("change", ["threads", "library", "kenyon's code"])
def test_seeds_of_another_installation_are_not_merged(change, evaluate, tmp_path, monkeypatch):
    first = evaluate("ncm", 1, out=tmp_path / "out")
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path / "site-packages")])
    if change == "library":
        (tmp_path / "site-packages" / "other-2.0.dist-info").mkdir(parents=True)
    elif change == "kenyon's code":
        digest = identity.file_digest
        monkeypatch.setattr(
            identity, "file_digest", lambda p: "edited" if p.name == "stream.py" else digest(p)
        )
    identity.installation.cache_clear()
    try:
        second = evaluate("ncm", 2, out=tmp_path / "out", threads=1 + (change == "threads"))
    finally:
        identity.installation.cache_clear()
    assert second.runs[0].provenance.finished > first.runs[0].provenance.finished
    assert {run.provenance.threads for run in second.runs} == {1 + (change == "threads")}


@pytest.mark.parametrize(
    "change", ["agent setting", "env setting", "data", "code", "neighbour", "named file"]
)
def test_a_change_never_reuses_a_result(change, agent_file, evaluate, learned, blobs, tmp_path):
    data, table = dict(np.load(blobs)), tmp_path / "table.txt"
    np.savez(tmp_path / "data.npz", **data)
    for path in table, tmp_path / "neighbour.py":
        path.write_text("N = 1")
    code = f"{LOGGING}    def __init__(self, *spaces, table={str(table)!r}, **rest):"
    code += " super().__init__(*spaces, **rest)"
    agent = agent_file(code + "\nimport neighbour")
    agent_params, env_params = {}, {"data": tmp_path / "data.npz"}
    evaluate(agent, 1, agent_params, env_params, out=tmp_path / "out")
    if change == "agent setting":
        agent_params["jitter"] = 0.6
    elif change == "env setting":
        env_params["class_order"] = "natural"
    elif change == "data":
        data["train_x"][0, 0] += 1
        np.savez(tmp_path / "data.npz", **data)
    elif change == "code":
        agent_file(code + "\nimport neighbour; X = 1")
    else:
        (table if change == "named file" else tmp_path / "neighbour.py").write_text("N = 2")
    evaluate(agent, 1, agent_params, env_params, out=tmp_path / "out", reuse=True)
    assert learned() == whole(0, 0) and len(read_entries(tmp_path / "out")[0]) == 2


def test_two_versions_of_an_agent_keep_their_own_neighbours_entries_and_weights(
    agent_file, evaluate, tmp_path
):
    entries = []
    for version, seeds in (1, 3), (2, 1):
        (tmp_path / f"v{version}").mkdir()
        (tmp_path / f"v{version}" / "rule.py").write_text(f"VERSION = {version}")
        code = "import rule\nclass Agent(Means):\n  def summary(self): return {'version': rule.VERSION}"
        entries.append(evaluate(agent_file(code, f"v{version}/agent.py"), seeds, out=tmp_path / "out"))
    assert [entry.runs[0].summary["version"] for entry in entries] == [1, 2]
    assert sorted(read_entries(tmp_path / "out")[0], key=lambda entry: -len(entry.seeds)) == entries
    assert all((tmp_path / "out" / run.weights).exists() for entry in entries for run in entry.runs)


@pytest.mark.parametrize("loss", ["never saved", "deleted", "damaged"])
def test_missing_weights_are_made(loss, evaluate, blobs, tmp_path):
    runner = Runner(Options(tmp_path, weights=loss != "never saved"))
    runner.run([runner.plan(Request("ClassIncremental-v0", "ncm", 1, {}, {"data": blobs}))])
    for path in tmp_path.glob("*.safetensors"):
        path.unlink() if loss == "deleted" else path.write_bytes(path.read_bytes()[:-200] + bytes(200))
    evaluate("ncm", 1, out=tmp_path)
    [stored] = read_entries(tmp_path)[0]
    assert all(
        array.any() for array in load_file(tmp_path / stored.runs[0].weights).values() if array.ndim == 2
    )


def test_a_class_that_files_do_not_describe_is_told_from_its_namesake(evaluate, tmp_path):
    def answering(label):
        class Constant:
            def __init__(self, observation_space, action_space, *, seed): ...

            def learn(self, experience): ...

            def act(self, observations, state):
                return np.full(len(observations), label), state

        return Constant

    first, second = (evaluate(answering(label), out=tmp_path, reuse=True).runs[0] for label in (0, 9))
    assert first.accuracy_matrix != second.accuracy_matrix


@pytest.mark.parametrize("edited", ["__file__", "folder / 'neighbour.py'"])
def test_editing_a_file_during_a_run_changes_no_seed(edited, agent_file, evaluate, figures, tmp_path):
    (tmp_path / "neighbour.py").write_text("")
    expected = evaluate(agent := agent_file(LOGGING + "import neighbour"), 3)
    (tmp_path / "fault").write_text(f"Path({edited}).write_text('half an edit')")
    assert figures(evaluate(agent, 3)) == figures(expected)


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_command_goes_on_within_its_seed(
    stop, status, agent_file, evaluate, learned, figures, blobs, tmp_path
):
    agent, out = agent_file(LOGGING), tmp_path / "out"
    (tmp_path / "fault").write_text(f"os.kill(os.getppid(), {int(stop)}); time.sleep(60)")
    script = (
        f"import signal, kenyon.cli, {classes.__name__} as classes; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); "
        "classes.SECONDS_BETWEEN_CHECKPOINTS = 0; kenyon.cli.main()"
    )
    command = [sys.executable, "-c", script, "run", "ClassIncremental-v0", agent, "--seeds", "3"]
    stopped = subprocess.run([*command, "--data", blobs, "--out", out], capture_output=True, text=True)
    assert stopped.returncode == status and "Traceback" not in stopped.stderr
    assert not list(out.rglob("*.json")) and learned() == whole(0, 1)[:8]
    resumed = evaluate(agent, 3, out=out)
    assert learned() == OPENING + whole(0, 1, 2)[8:] and not list((out / ".progress").iterdir())
    assert figures(resumed) == figures(evaluate(agent, 3))


@pytest.mark.parametrize("writes_that_fit", [0, 1, 2, 4])
def test_a_full_disk_loses_nothing(writes_that_fit, agent_file, evaluate, figures, tmp_path, monkeypatch):
    agent, room = agent_file(), iter(range(writes_that_fit))

    def sync(descriptor):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(classes, "SECONDS_BETWEEN_CHECKPOINTS", 0 if writes_that_fit == 2 else 60)
        patch.setattr(os, "fsync", sync)
        evaluate(agent, 2, out=tmp_path / "out")
    assert not [path for path in tmp_path.glob("out/**/*") if path.suffix in (".json", ".partial")]
    assert figures(evaluate(agent, 2, out=tmp_path / "out")) == figures(evaluate(agent, 2))


@pytest.mark.parametrize("damage", [lambda old: old[:50], lambda old: old[:-900] + bytes(400) + old[-500:]])
def test_damaged_progress_is_run_again(damage, agent_file, evaluate, learned, figures, tmp_path, monkeypatch):
    monkeypatch.setattr(classes, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    agent = agent_file(LOGGING)
    (tmp_path / "fault").write_text("raise KeyboardInterrupt")
    with pytest.raises(KeyboardInterrupt):
        evaluate(agent, 2, out=tmp_path / "out")
    files = list(tmp_path.glob("out/.progress/*"))
    assert len(files) == 2 and learned()
    for path in files:
        path.write_bytes(damage(path.read_bytes()))
    resumed = evaluate(agent, 2, out=tmp_path / "out")
    assert learned() == whole(0, 1) and figures(resumed) == figures(evaluate(agent, 2))


def test_the_run_key_follows_installed_libraries_and_not_what_they_carry_inside(tmp_path, monkeypatch):
    def with_a_library_in(folder):
        (folder / "library-1.0.dist-info").mkdir(parents=True)
        monkeypatch.syspath_prepend(folder)
        return identity.installation.__wrapped__()

    before = identity.installation.__wrapped__()
    assert with_a_library_in(tmp_path / "site-packages" / "setuptools" / "_vendor") == before
    assert with_a_library_in(tmp_path / "site-packages") != before
