"""Nothing is lost, and nothing stale is reused."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from kenyon.evaluation.protocols.classes import protocol as classes
from kenyon.evaluation.running.saved import FileCheckpoint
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


def test_finished_seeds_are_reused(agent_file, evaluate, learned, figures, tmp_path):
    agent, out = agent_file(LOGGING), tmp_path / "out"
    two = evaluate(agent, 2, out=out)
    assert learned() == whole(0, 1)
    assert evaluate(agent, 2, out=out) == two and learned() == []
    four = evaluate(agent, 4, out=out)
    assert learned() == whole(2, 3)
    assert evaluate(agent, [3], out=out).runs == four.runs[3:] and learned() == []
    assert read_entries(out)[0] == [four] and len(list(out.glob("*.safetensors"))) == 4
    assert figures(four) == figures(evaluate(agent, 4))


def test_seeds_run_one_at_a_time_add_up(agent_file, evaluate, learned, tmp_path):
    agent, out = agent_file(LOGGING), tmp_path / "out"
    for seeds in ([2], [0], [1], 3):
        entry = evaluate(agent, seeds, out=out)
    assert learned() == whole(2, 0, 1) and all((out / run.weights).exists() for run in entry.runs)


@pytest.mark.parametrize("change", ["agent setting", "env setting", "data", "code"])
def test_a_change_never_reuses_a_result(change, agent_file, evaluate, learned, blobs, tmp_path):
    data = dict(np.load(blobs))
    np.savez(tmp_path / "data.npz", **data)
    agent, agent_params, env_params = agent_file(LOGGING), {}, {"data": tmp_path / "data.npz"}
    evaluate(agent, 1, agent_params, env_params, out=tmp_path / "out")
    if change == "agent setting":
        agent_params["jitter"] = 0.6
    elif change == "env setting":
        env_params["class_order"] = "natural"
    elif change == "data":
        data["train_x"][0, 0] += 1
        np.savez(tmp_path / "data.npz", **data)
    else:
        agent_file(LOGGING + "Agent.tasks = ['classes']")
    evaluate(agent, 1, agent_params, env_params, out=tmp_path / "out")
    assert learned() == whole(0, 0)
    entries = read_entries(tmp_path / "out")[0]
    assert {path.name for path in tmp_path.glob("out/*.safetensors")} == {e.runs[0].weights for e in entries}


def test_an_entry_with_more_seeds_stays_and_the_new_seeds_are_kept(agent_file, evaluate, learned, tmp_path):
    old = evaluate(agent_file(LOGGING), 2, out=tmp_path / "out")
    edited = agent_file(LOGGING + "X = 1")
    evaluate(edited, 1, out=tmp_path / "out")
    assert read_entries(tmp_path / "out")[0] == [old]
    new = evaluate(edited, 2, out=tmp_path / "out")
    assert read_entries(tmp_path / "out")[0] == [new] != [old] and learned() == whole(0, 1, 0, 1)


def test_a_class_that_files_do_not_describe_is_never_reused(evaluate, tmp_path):
    def answering(label):
        class Constant:
            def __init__(self, observation_space, action_space, *, seed): ...

            def learn(self, experience): ...

            def act(self, observations, state):
                return np.full(len(observations), label), state

        return Constant

    first, second = (evaluate(answering(label), out=tmp_path).runs[0] for label in (0, 9))
    assert first.accuracy_matrix != second.accuracy_matrix


def test_editing_the_file_during_a_run_changes_no_seed(agent_file, evaluate, figures, tmp_path):
    expected = evaluate(agent := agent_file(LOGGING), 3)
    (tmp_path / "fault").write_text("Path(__file__).write_text('half an edit')")
    assert figures(evaluate(agent, 3)) == figures(expected)


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_command_goes_on_within_its_seed(
    stop, status, agent_file, evaluate, learned, figures, blobs, tmp_path
):
    agent, out = agent_file(LOGGING), tmp_path / "out"
    (tmp_path / "fault").write_text(f"os.kill(os.getpid(), {int(stop)}); time.sleep(60)")
    script = (
        "import signal, kenyon.cli, kenyon.evaluation.protocols.classes.protocol as classes; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); "
        "classes.SECONDS_BETWEEN_CHECKPOINTS = 0; kenyon.cli.main()"
    )
    command = [sys.executable, "-c", script, "run", "ClassIncremental-v0", agent, "--seeds", "3"]
    stopped = subprocess.run([*command, "--data", blobs, "--out", out], capture_output=True, text=True)
    assert stopped.returncode == status and "Traceback" not in stopped.stderr
    assert not list(out.rglob("*.json")) and learned() == whole(0, 1)[:8]
    resumed = evaluate(agent, 3, out=out)
    assert learned() == whole(0, 1, 2)[8:] and not list((out / ".progress").iterdir())
    assert figures(resumed) == figures(evaluate(agent, 3))


@pytest.mark.parametrize("writes_that_fit", [0, 3, 5, 6, 12])
def test_a_full_disk_loses_nothing(writes_that_fit, agent_file, evaluate, figures, tmp_path, monkeypatch):
    agent, room = agent_file(), iter(range(writes_that_fit))

    def sync(descriptor):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(classes, "SECONDS_BETWEEN_CHECKPOINTS", 0)
        patch.setattr(os, "fsync", sync)
        evaluate(agent, 2, out=tmp_path / "out")
    assert not [path for path in tmp_path.glob("out/**/*") if path.suffix in (".json", ".partial")]
    assert figures(evaluate(agent, 2, out=tmp_path / "out")) == figures(evaluate(agent, 2))


def test_damaged_progress_is_run_again(agent_file, evaluate, learned, figures, tmp_path, monkeypatch):
    monkeypatch.setattr(classes, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    agent = agent_file(LOGGING)
    (tmp_path / "fault").write_text("raise KeyboardInterrupt")
    with pytest.raises(KeyboardInterrupt):
        evaluate(agent, 2, out=tmp_path / "out")
    files = list(tmp_path.glob("out/.progress/*"))
    assert len(files) == 2 and learned()
    for path in files:
        path.write_bytes(path.read_bytes()[:50])
    resumed = evaluate(agent, 2, out=tmp_path / "out")
    assert learned() == whole(0, 1) and figures(resumed) == figures(evaluate(agent, 2))


def test_rescued_weights_land_in_the_output_folder(tmp_path):
    path = FileCheckpoint(tmp_path / ".progress" / "a.checkpoint").rescue({"w": np.ones(2)})
    assert path == Path(tmp_path, "a_rescued.safetensors") and path.is_file()
