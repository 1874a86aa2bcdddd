"""Spreading seeds over this process, local processes or a Dask cluster."""

import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import safetensors.numpy

from kenyon.envs import UserError, import_extra
from kenyon.evaluation.failure import Failure, failure_of
from kenyon.evaluation.options import Options
from kenyon.evaluation.plan import Plan
from kenyon.evaluation.saved import SeedResult
from kenyon.evaluation.seed import run_seed, trial_of
from kenyon.evaluation.tasks import LastTask
from kenyon.evaluation.trial import Checkpoint

CONNECT_SECONDS = 10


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
Finished = Iterator[tuple[int, Done | Failure]]


def run_jobs(jobs: list[Job], options: Options, tasks: LastTask, report: Report) -> Finished:
    """Each job's index and outcome, as they finish."""
    if not jobs:
        return
    if options.scheduler:
        with _cluster(options.scheduler):
            yield from _through_joblib(dict(enumerate(jobs)), options, processes=-1)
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
    """A worker outlives a call, and the data may change between calls."""
    return LastTask()


def _in_worker(index: int, job: Job, options: Options, session: str) -> tuple[int, Done | Failure]:
    with redirect_stdout(sys.stderr):
        outcome = _attempt(job, options, _worker_tasks(session), lambda fraction, status: None)
    return index, replace(outcome, error=None) if isinstance(outcome, Failure) else outcome


def _through_joblib(jobs: dict[int, Job], options: Options, processes: int) -> Finished:
    from joblib import Parallel, delayed

    session = uuid.uuid4().hex
    parallel = Parallel(processes, return_as="generator_unordered", batch_size=1, pre_dispatch="all")
    yield from parallel(delayed(_in_worker)(index, job, options, session) for index, job in jobs.items())


def _in_processes(waiting: dict[int, Job], options: Options) -> Finished:
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    processes = min(options.jobs, len(waiting))
    batch = dict(waiting)
    suspects: list[int] = []
    while batch:
        try:
            for index, outcome in _through_joblib(batch, options, processes):
                del waiting[index]
                yield index, outcome
        except TerminatedWorkerError:
            # A dying process takes the pool with it. Each job that may have been running is tried alone.
            if len(batch) > 1:
                suspects = list(waiting)[:processes]
            elif waiting.pop(index := next(iter(batch)), None):
                yield index, Failure("Its process died: it crashed, was killed or ran out of memory.")
        batch = {(suspect := suspects.pop(0)): waiting[suspect]} if suspects else dict(waiting)


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    from joblib import parallel_config

    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"No Dask scheduler answered at {address}. Start one with `dask scheduler`, and give its address."
        ) from error
    with client, parallel_config("dask", client=client):
        yield
