"""Spreading seeds over this process, local processes or a Dask cluster."""

import os
import signal
import sys
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Generator
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial

import safetensors.numpy

from kenyon.envs import UserError, import_extra
from kenyon.evaluation.protocols.trial import Checkpoint
from kenyon.evaluation.running.failure import Failure, cause_of, failure_of
from kenyon.evaluation.running.options import Options
from kenyon.evaluation.running.plan import Plan
from kenyon.evaluation.running.saved import SeedResult
from kenyon.evaluation.running.seed import run_seed, trial_of
from kenyon.evaluation.running.tasks import LastTask

CONNECT_SECONDS = 10

_DIED = "Its process died: it crashed, was killed or ran out of memory."

# The global generators are shared by all the threads of a Dask worker.
_ONE_SEED_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Job:
    plan: Plan
    seed: int
    checkpoint: Checkpoint
    keeps_weights: bool


@dataclass(frozen=True)
class Done:
    result: SeedResult
    weights: bytes | None


Report = Callable[[Job, float, str], None]
Finished = Generator[tuple[int, Done | Failure], None, None]


def run_jobs(jobs: list[Job], options: Options, tasks: LastTask, report: Report) -> Finished:
    """Each job's index and outcome, as they finish."""
    if not jobs:
        return
    if options.scheduler:
        yield from _on_cluster(jobs, options)
    elif options.jobs > 1 and len(jobs) > 1:
        yield from _in_processes(dict(enumerate(jobs)), options)
    else:
        for index, job in enumerate(jobs):
            yield index, _attempt(job, options, tasks, partial(report, job))


def _attempt(
    job: Job, options: Options, tasks: LastTask, report: Callable[[float, str], None]
) -> Done | Failure:
    plan = job.plan
    try:
        task = tasks.open(plan.env.id, plan.env_settings, options.device)
        with trial_of(plan, job.seed, job.checkpoint, report, options.device, options.threads) as trial:
            outcome = run_seed(task, plan, trial)
        weights = safetensors.numpy.save(outcome.weights) if job.keeps_weights and outcome.weights else None
        return Done(SeedResult(metrics=outcome.metrics, run=outcome.run), weights)
    except SystemExit as stop:
        return Failure(f"The agent called exit({stop.code!r}).")
    except Exception as error:
        return failure_of(error)


@lru_cache(maxsize=1)
def _worker_tasks(session: str) -> LastTask:
    """A Dask worker outlives a command, and the data may change between commands."""
    return LastTask()


@cache
def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not train on after it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    if os.getppid() == parent:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        threading.Thread(target=watch, daemon=True).start()


def _in_worker(
    index: int, job: Job, options: Options, session: str, parent: int | None = None
) -> tuple[int, Done | Failure]:
    if parent is not None:
        _follow_parent(parent)
    with _ONE_SEED_AT_A_TIME, redirect_stdout(sys.stderr):
        outcome = _attempt(job, options, _worker_tasks(session), lambda fraction, status: None)
    return index, replace(outcome, error=None) if isinstance(outcome, Failure) else outcome


def _through_joblib(waiting: dict[int, Job], chosen: list[int], options: Options, processes: int) -> Finished:
    """Run the chosen jobs, and take each off `waiting` as it finishes."""
    from joblib import Parallel, delayed

    session, parent = uuid.uuid4().hex, os.getpid()
    calls = [delayed(_in_worker)(index, waiting[index], options, session, parent) for index in chosen]
    finished = Parallel(processes, return_as="generator_unordered", batch_size=1, pre_dispatch="all")(calls)
    try:
        for index, outcome in finished:
            del waiting[index]
            yield index, outcome
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib warns when it is stopped early
            finished.close()


def _in_processes(waiting: dict[int, Job], options: Options) -> Finished:
    from joblib.externals.loky import get_reusable_executor
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    processes = min(options.jobs, len(waiting))
    suspects: list[int] = []
    while waiting:
        chosen = [suspects.pop(0)] if suspects else list(waiting)
        try:
            yield from _through_joblib(waiting, chosen, options, processes)
        except TerminatedWorkerError:
            # A dying process takes the pool with it. Each job that may have been running is tried alone.
            if len(chosen) > 1:
                suspects = list(waiting)[:processes]
            elif waiting.pop(chosen[0], None):
                yield chosen[0], Failure(_DIED)
    # A worker that stayed would run the next call with the modules that it has already imported.
    get_reusable_executor(reuse=True).shutdown()


def _on_cluster(jobs: list[Job], options: Options) -> Finished:
    """Not through joblib's backend, which ignores a lone worker and hangs on a job that kills its workers."""
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(options.scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"No Dask scheduler answered at {options.scheduler}. Start one with `dask scheduler`, and give "
            "its address."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError:
            raise UserError(
                f"The scheduler has no worker. Start some: dask worker {options.scheduler}"
            ) from None
        session = uuid.uuid4().hex
        futures = {
            client.submit(
                partial(_in_worker, index, job, options, session), key=f"kenyon-{session}-{index}"
            ): index
            for index, job in enumerate(jobs)
        }
        for future in distributed.as_completed(futures, loop=client.loop):
            index = futures.pop(future)
            try:
                outcome = future.result()[1]
            except distributed.KilledWorker:
                outcome = Failure(_DIED)
            except Exception as error:  # the scheduler is gone, or a worker lacks kenyon
                outcome = Failure(f"Dask could not run it: {cause_of(error)}")
            yield index, outcome
