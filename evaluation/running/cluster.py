"""Spreading jobs over a Dask cluster."""

import uuid
from collections.abc import Sequence
from contextlib import closing
from functools import lru_cache
from typing import Any

import cloudpickle

from kenyon.envs import UserError, import_extra
from kenyon.evaluation.running.failure import Failure, cause_of
from kenyon.evaluation.running.plan import OpenProtocol
from kenyon.evaluation.running.processes import DIED, Finished, run_in_processes
from kenyon.evaluation.running.seed import Job

CONNECT_SECONDS = 10


def run_on_cluster(jobs: Sequence[Job], scheduler: str) -> Finished:
    """Not through joblib's backend, which ignores a lone worker and hangs on a job that kills its workers."""
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"No Dask scheduler answered at {scheduler}. Start one with `dask scheduler`."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError:
            raise UserError(f"The scheduler has no worker. Start some: dask worker {scheduler}") from None
        command = uuid.uuid4().hex
        futures = {
            client.submit(_on_worker, job.pickled(), command, key=f"kenyon-{command}-{index}"): index
            for index, job in enumerate(jobs)
        }
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                outcome = future.result()
            except distributed.KilledWorker:
                outcome = Failure(DIED)
            except Exception as error:  # the scheduler is gone, or a worker lacks kenyon
                outcome = Failure(f"Dask could not run it: {cause_of(error)}")
            yield futures.pop(future), outcome


@lru_cache(maxsize=1)
def _opened(command: str) -> OpenProtocol:
    """A worker outlives a command, and the data may change between commands."""
    return OpenProtocol()


def _on_worker(job: bytes, command: str) -> Any:
    with closing(
        run_in_processes([cloudpickle.loads(job)], 2, _opened(command), lambda *_: None)
    ) as finished:
        return next(finished)[1]
