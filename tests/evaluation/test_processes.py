"""Results are the same however they are run."""

import os
import socket
import subprocess
import sys
import time

import psutil
import pytest

import kenyon
from kenyon.agents.registry import load_agent
from kenyon.envs import UserError
from kenyon.evaluation.running import cluster as on_cluster
from kenyon.evaluation.running import processes as in_processes
from kenyon.evaluation.running.options import Options
from kenyon.evaluation.running.plan import Request
from kenyon.evaluation.running.runner import Runner
from kenyon.leaderboard.store import read_entries

FAULTY = """
class Agent(Means):
    def __init__(self, *spaces, fault="", **rest):
        super().__init__(*spaces, **rest)
        self.fault = fault

    def before(self, experience):
        Path(__file__).with_name(f"pid {os.getpid()} {os.getppid()}").touch()
        if (self.seed, experience.index) == (1, 2):
            once = Path(__file__).with_name("die once")
            if once.exists():
                once.unlink()
                os.kill(os.getppid(), 9)
                time.sleep(60)
            exec(self.fault)
"""


def pids(folder, of_parents=False):
    return {int(path.name.split()[1 + of_parents]) for path in folder.glob("pid *")}


def test_a_failing_run_and_a_dying_one_spoil_no_other(agent_file, evaluate, figures, blobs, tmp_path):
    agent, runner = agent_file(FAULTY), Runner(Options(tmp_path / "out", jobs=2))
    faults = ("os._exit(1)", "[][0]", "")
    plans = [
        runner.plan(Request("ClassIncremental-v0", agent, 2, {"fault": f}, {"data": blobs})) for f in faults
    ]
    died, raised, finished = runner.run(plans)
    assert "seed 1: Its process died" in died.problem() and "seed 1: IndexError" in raised.problem()
    assert list(died.seeds) == list(raised.seeds) == [0] and os.getpid() not in pids(tmp_path)
    assert read_entries(tmp_path / "out")[0] == [finished.entry]
    assert figures(finished.entry) == figures(evaluate(agent, 2))


@pytest.mark.parametrize("fault", ["import ctypes; ctypes.string_at(0)", "os.abort()"])
def test_a_crash_is_reported_with_one_job_too(fault, agent_file, evaluate):
    with pytest.raises(UserError, match="seed 1: Its process died"):
        evaluate(agent_file(FAULTY), 2, {"fault": f"import faulthandler; faulthandler.disable(); {fault}"})


def test_failed_seeds_leave_nothing_in_memory(agent_file, blobs):
    agent = agent_file(
        "class Agent(Means):\n  def before(self, e): self.held = np.ones(10**7); raise KeyError"
    )
    runner, before = Runner(Options()), psutil.Process().memory_info().rss
    [result] = runner.run([runner.plan(Request("ClassIncremental-v0", agent, 5, {}, {"data": blobs}))])
    assert len(result.failures) == 5 and psutil.Process().memory_info().rss - before < 8 * 10**7


@pytest.mark.parametrize("forks", [True, False])
@pytest.mark.parametrize("place", ["neighbour_with_state", "json"])
def test_every_seed_starts_afresh(forks, place, agent_file, evaluate, tmp_path, monkeypatch):
    monkeypatch.setattr(in_processes, "_can_fork", lambda job: forks)
    (tmp_path / "neighbour_with_state.py").write_text("")
    agent = agent_file(f"""
        import {place} as place
        class Agent(Means):
            def before(self, experience): place.learned = getattr(place, "learned", 0) + 1
            def summary(self): return {{"learned": place.learned}}
        """)
    assert [run.summary["learned"] for run in evaluate(agent, 2).runs] == [5, 5]


def test_a_notebooks_class_starts_afresh_too(evaluate):
    learned = []

    class Counting:
        def __init__(self, observation_space, action_space, *, seed): ...

        def learn(self, experience):
            learned.append(1)

        def act(self, observations, state):
            return [len(learned)] * len(observations), state

    first, second = evaluate(Counting, 2, env_params={"class_order": "natural"}).runs
    assert first.accuracy_matrix == second.accuracy_matrix


def test_threads_work_after_the_caller_has_used_them(agent_file, blobs):
    agent = agent_file(
        "import torch\nclass Agent(Means):\n  def before(self, e): torch.ones(10**6).exp().sum()"
    )
    script = f"""
import torch, kenyon
torch.set_num_threads(2), torch.ones(10**6).exp().sum()
kenyon.evaluate("ClassIncremental-v0", {agent!r}, 1, env_params={{"data": {str(blobs)!r}}}, threads=2)
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


def test_a_script_that_has_used_a_pool_can_evaluate_an_agent_that_does(agent_file, blobs, tmp_path):
    agent_file(
        """
        import joblib
        SCALE = 1
        def double(x): return 2 * x
        class Agent(Means):
            def summary(self):
                return {"sum": SCALE * sum(joblib.Parallel(2)([joblib.delayed(double)(1)] * 2))}
        """,
        "pooled.py",
    )
    script = f"""
import joblib, kenyon
run = lambda agent: kenyon.evaluate("ClassIncremental-v0", agent, 1, env_params={{"data": {str(blobs)!r}}})
assert run("pooled.py:Agent").runs[0].summary == {{"sum": 4}}
import pooled
joblib.Parallel(2)([joblib.delayed(abs)(1)] * 2)
pooled.SCALE = 10
assert run(pooled.Agent).runs[0].summary == {{"sum": 40}}
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120, cwd=tmp_path)


def test_jax_rules_out_a_fork_only_once_it_has_computed(tmp_path):
    pytest.importorskip("jax")
    script = """
import jax, kenyon, sys
from kenyon.baselines.analytic.ncm import NCM
class Agent(NCM):
    def summary(self): return {"forked": "jax" in sys.modules}
forked = lambda: kenyon.evaluate("SplitDigits-v0", Agent, 1).runs[0].summary["forked"]
assert forked()
jax.numpy.ones(2).sum()
assert not forked()
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120, cwd=tmp_path)


def test_what_an_agent_writes_is_written_once(agent_file, evaluate, tmp_path):
    code = "LOG = open(Path(__file__).with_name('a.log'), 'a')\n"
    evaluate(agent_file(code + "class Agent(Means):\n  def before(self, e): LOG.write('x')"), 2)
    with (tmp_path / "b.log").open("w") as log:

        class Logging(load_agent(agent_file())):
            def before(self, experience):
                log.write("x")

        log.write("start ")
        evaluate(Logging, 2)
    assert [(tmp_path / name).read_text() for name in ("a.log", "b.log")] == ["x" * 10, "start " + "x" * 10]


def test_on_experience_follows_each_stage_from_other_processes(agent_file, evaluate):
    stages = []
    entry = evaluate(agent_file(), 2, jobs=2, on_experience=stages.append)
    for run in entry.runs:
        assert [stage["accuracies"] for stage in stages if stage["seed"] == run.seed] == run.accuracy_matrix


def test_a_class_registered_in_a_script_runs_in_workers(agent_file, evaluate, figures, monkeypatch):
    class Local:
        def __init__(self, observation_space, action_space, *, seed):
            self.seed = seed

        def learn(self, experience): ...

        def act(self, observations, state):
            return [self.seed] * len(observations), state

    monkeypatch.setattr("kenyon.agents.registry._registered", {})
    kenyon.register_agent("local", Local)
    assert load_agent("local") is Local
    assert figures(evaluate("local", 2, jobs=2)) == figures(evaluate(Local, 2))


def test_workers_stop_when_their_parent_is_killed(agent_file, blobs, tmp_path):
    agent = agent_file(FAULTY.replace("(self.seed, experience.index) == (1, 2)", "True"))
    command = [
        sys.executable,
        "-m",
        "kenyon",
        "run",
        "ClassIncremental-v0",
        agent,
        "--jobs",
        "2",
        "--data",
        blobs,
    ]
    with subprocess.Popen(
        [*command, "--set", "fault=time.sleep(100)"], cwd=tmp_path, stderr=subprocess.DEVNULL
    ) as run:
        while len(pids(tmp_path)) < 2 and run.poll() is None:
            time.sleep(0.05)
        children = [psutil.Process(pid) for pid in pids(tmp_path)]
        run.kill()
    _, alive = psutil.wait_procs(children, timeout=3)
    assert len(children) == 2 and all(child.status() == psutil.STATUS_ZOMBIE for child in alive)


@pytest.fixture
def cluster():
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=0, **settings) as scheduler:
        yield scheduler.scheduler_address


@pytest.fixture
def start_workers(cluster):
    command = [sys.executable, "-m", "dask", "worker", cluster, "--host", "127.0.0.1", "--nthreads", "2"]
    processes = []

    def start(count):
        for _ in range(count):
            processes.append(
                subprocess.Popen([*command, "--no-nanny", "--no-dashboard"], stderr=subprocess.DEVNULL)
            )
        with pytest.importorskip("distributed").Client(cluster) as client:
            client.wait_for_workers(count, timeout=120)
        return processes

    yield start
    for process in processes:
        process.kill()
        process.wait()


def test_dask_survives_a_killed_worker(cluster, start_workers, agent_file, evaluate, figures, tmp_path):
    processes = start_workers(2)
    (tmp_path / "die once").touch()
    entry = evaluate(agent := agent_file(FAULTY), 6, scheduler=cluster, out=tmp_path / "out")
    assert {process.poll() for process in processes} == {None, -9}
    # The killed worker's other seed may outlive it for a moment, under another parent.
    assert pids(tmp_path, of_parents=True) >= {process.pid for process in processes}
    assert figures(entry) == figures(evaluate(agent, 6))


def test_a_lone_dask_worker_is_used_and_a_seed_that_kills_it_is_reported(
    cluster, start_workers, agent_file, evaluate, tmp_path
):
    [worker], agent = start_workers(1), agent_file(FAULTY)
    evaluate(agent, 2, scheduler=cluster)
    assert pids(tmp_path, of_parents=True) == {worker.pid}

    def allow_no_second_try(dask_scheduler):
        dask_scheduler.allowed_failures = 0

    with pytest.importorskip("distributed").Client(cluster) as client:
        client.run_on_scheduler(allow_no_second_try)
    (tmp_path / "die once").touch()
    with pytest.raises(UserError, match="seed 1: Its process died"):
        evaluate(agent, [1], scheduler=cluster)


def test_dask_runs_the_code_as_it_is_now(cluster, start_workers, agent_file, evaluate, tmp_path, monkeypatch):
    start_workers(1)
    monkeypatch.chdir(tmp_path)  # the worker is elsewhere, and cannot find the model by this name
    agent = agent_file("""
        import rule
        from kenyon.agents.loading import load_object
        class Agent(Means):
            def __init__(self, *spaces, model, **rest):
                super().__init__(*spaces, **rest)
                self.made = load_object(model)()
            def summary(self): return {"rule": rule.N, "model": self.made}
        """)
    for number in 1, 2:
        (tmp_path / "rule.py").write_text(f"N = {number}")
        (tmp_path / "model.py").write_text(f"def make(): return {number}")
        entry = evaluate(agent, 1, {"model": "model.py:make"}, scheduler=cluster)
        assert entry.runs[0].summary == {"rule": number, "model": number}


def test_a_missing_scheduler_or_worker_is_named(cluster, agent_file, evaluate, monkeypatch):
    monkeypatch.setattr(on_cluster, "CONNECT_SECONDS", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(UserError, match="No Dask scheduler answered"):
            evaluate(agent_file(), scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")
    monkeypatch.setattr(on_cluster, "CONNECT_SECONDS", 2)
    with pytest.raises(UserError, match="has no worker"):
        evaluate(agent_file(), scheduler=cluster)


def test_a_missing_extra_is_named(agent_file, evaluate, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(UserError, match="'dask' extra"):
        evaluate(agent_file(), scheduler="unused")


def test_two_commands_share_a_folder(agent_file, evaluate, figures, blobs, tmp_path):
    command = [sys.executable, "-m", "kenyon", "run", "ClassIncremental-v0", agent_file(), "--data", blobs]
    runs = [subprocess.Popen([*command, "--seeds", seeds], cwd=tmp_path) for seeds in ("8", "6")]
    assert [run.wait() for run in runs] == [0, 0]
    [entry], problems = read_entries(tmp_path / "results")
    assert figures(entry) == figures(evaluate(agent_file(), 8)) and not problems
    assert all((tmp_path / "results" / run.weights).exists() for run in entry.runs)
