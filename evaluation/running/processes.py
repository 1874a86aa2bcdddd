"""Running jobs in child processes, so that each seed starts afresh and a crash harms no other."""

import atexit
import gc
import importlib
import io
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

import cloudpickle

from kenyon.agents.loading import is_library
from kenyon.evaluation.running.failure import Failure, failure_of
from kenyon.evaluation.running.plan import OpenProtocol
from kenyon.evaluation.running.seed import Job

DIED = "Its process died: it crashed, was killed or ran out of memory."
SECONDS_BETWEEN_REPORTS = 0.25
SECONDS_TO_EXIT = 2
# A fork copies a pool without these threads, and whatever then uses the pool hangs.
_POOL_THREADS = ("ThreadPoolExecutor", "ExecutorManager", "QueueFeeder", "(_handle_tasks)")
_STARTING = threading.Lock()  # Dask starts children from several threads

Finished = Generator[tuple[int, Any]]


def run_in_processes(
    jobs: Sequence[Job], count: int, opened: OpenProtocol, report: Callable[..., None]
) -> Finished:
    """Each job's index and what it returned, or its `Failure`, as they finish. `count` run at once."""
    waiting, retried = deque(range(len(jobs))), set()
    busy: dict[Any, tuple[_Child, int]] = {}
    idle: list[_Child] = []
    try:
        while waiting or busy:
            while waiting and len(busy) < count:
                job = jobs[index := waiting.popleft()]
                # Built-in agents keep nothing between seeds, so they share a process and its kernels.
                if idle and job.plan.is_built_in:
                    (child := idle.pop()).connection.send_bytes(job.pickled())
                else:
                    while idle:
                        idle.pop().stop(SECONDS_TO_EXIT)
                    child = _Child(job, opened)
                busy[child.connection] = child, index
            for connection in wait(list(busy), SECONDS_BETWEEN_REPORTS) or [
                c for c in busy if busy[c][0].is_gone()
            ]:
                child, index = busy[connection]
                kind, content = child.receive()
                if kind == "report":
                    report(jobs[index], *content)
                if kind != "outcome":
                    continue
                del busy[connection]
                if jobs[index].plan.is_built_in and not isinstance(content, Failure):
                    idle.append(child)
                else:
                    child.stop(SECONDS_TO_EXIT)
                if content == Failure(DIED) and count > 1 and index not in retried:
                    retried.add(index)  # it may have run out of memory only because of its neighbours
                    waiting.append(index)
                else:
                    yield index, content
    finally:
        for child in [*idle, *(child for child, _ in busy.values())]:
            child.stop()


class _Child:
    def __init__(self, job: Job, opened: OpenProtocol) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        context: Any
        self._forked = _can_fork(job)
        if self._forked:
            with suppress(Exception):  # the child will meet the same error, and report it
                job.open(opened)  # so that it shares this process's copy of the data
            context = multiprocessing.get_context("fork")
            work: tuple[Any, ...] = (job, opened, [] if job.plan.is_built_in else _flush_files())
        else:
            from joblib.externals.loky.backend import get_context  # unlike spawn, it does not rerun a script

            context, work = get_context("loky"), (job.pickled(), OpenProtocol(), [])
        self._process = context.Process(target=_serve, args=(theirs, os.getpid(), *work))
        _start(self._process)
        theirs.close()

    def receive(self) -> tuple[str, Any]:
        try:
            if not self.connection.poll():
                raise EOFError
            kind, content = self.connection.recv()
        except EOFError, OSError:
            return "outcome", Failure(DIED)
        if kind == "interrupt":
            raise KeyboardInterrupt
        if kind in ("stdout", "stderr"):
            print(content, end="", file=getattr(sys, kind), flush=True)
        if kind == "imported" and self._forked:
            _import_for_later_forks(content)
        return kind, content

    def is_gone(self) -> bool:
        """Its pipe stays open for as long as any process that it started lives."""
        return not self._process.is_alive()

    def stop(self, seconds: float = 0) -> None:
        """Kill it, unless it ends within that time, along with any pools that its agent started."""
        with suppress(OSError):
            self.connection.send_bytes(b"")
            self._process.join(seconds)
        with suppress(ProcessLookupError):
            if self._process.is_alive():
                os.kill(self._process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        self._process.join()
        self.connection.close()


def _start(process: Any) -> None:
    current = multiprocessing.current_process()
    with _STARTING, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        was_daemon, current.daemon = current.daemon, False  # a pool's or Dask's worker may have no children
        try:
            with ThreadPoolExecutor(1, "kenyon") as pool:  # OpenMP hangs in the fork of a thread that used it
                pool.submit(process.start).result()
        finally:
            current.daemon = was_daemon


def _can_fork(job: Job) -> bool:
    """A fork takes milliseconds, and a new interpreter seconds. But some runtimes do not survive one."""
    torch = sys.modules.get("torch")
    uses_gpu = job.device != "cpu" or (torch is not None and torch.cuda.is_initialized())
    pools = [thread for thread in threading.enumerate() if any(mark in thread.name for mark in _POOL_THREADS)]
    jax = sys.modules.get("jax._src.xla_bridge")  # Avalanche imports JAX, which is harmless until it computes
    runtimes = "tensorflow" in sys.modules or (jax is not None and jax.backends_are_initialized())
    unsafe = not job.plan.is_built_in and (pools or runtimes)
    return sys.platform == "linux" and not uses_gpu and not unsafe


def _flush_files(inherited: Sequence[Any] = ()) -> list[Any]:
    """Flush and return the open files, whose buffers a fork would write twice and its exit not at all."""
    kinds = {io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom}
    files = [*inherited, *(item for item in gc.get_objects() if type(item) in kinds)]
    for file in files:
        with suppress(OSError, ValueError):
            file.flush()
    return files


def _import_for_later_forks(names: list[str]) -> None:
    """Libraries load parts of themselves on first use, which would cost each seed a second."""
    for name in names:
        if (package := name.partition(".")[0]) in sys.modules and is_library(package):
            with suppress(Exception), warnings.catch_warnings(action="ignore"):
                importlib.import_module(name)


class _Forwarded(io.TextIOBase):
    """Stands for a stream that exists only in the parent, such as a notebook's."""

    def __init__(self, name: str, send: Callable[[str, Any], None]) -> None:
        self._name, self._send = name, send

    def write(self, text: str) -> int:
        self._send(self._name, text)
        return len(text)


def _serve(connection: Connection, parent: int, job: Any, opened: OpenProtocol, files: list[Any]) -> None:
    gc.freeze()  # the parent's objects stay in shared memory as long as nothing looks at them
    atexit._clear()  # those are the parent's to run
    if _STARTING.locked():  # by the parent, as it forked; an agent may evaluate in its turn
        _STARTING.release()
    lock, own_pid = threading.Lock(), os.getpid()

    def send(kind: str, content: Any) -> None:
        if os.getpid() == own_pid:  # and not a data loader that the agent forked
            with lock:
                connection.send((kind, content))

    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
    with suppress(OSError):
        sys.stdin = open(0, closefd=False)  # noqa: SIM115  # multiprocessing closed it; breakpoint() needs it
    for name in ("stdout", "stderr"):
        if isinstance(job, bytes) or getattr(sys, name) not in (sys.__stdout__, sys.__stderr__):
            setattr(sys, name, _Forwarded(name, send))
    try:
        while job:
            known = set(sys.modules)
            try:
                job = cloudpickle.loads(job) if isinstance(job, bytes) else job
                outcome = job(opened, lambda *status: send("report", status))
            except (Exception, SystemExit) as error:
                outcome = failure_of(error)
            sys.stdout.flush()
            if not getattr(getattr(job, "plan", None), "is_built_in", False):
                atexit._run_exitfuncs()
                _flush_files(files)
                send("imported", [name for name in list(sys.modules) if name not in known])
            send("outcome", outcome)
            job, outcome = connection.recv_bytes(), None
    except KeyboardInterrupt:
        send("interrupt", None)
    except EOFError, OSError:  # the parent is gone
        pass
