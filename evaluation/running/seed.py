"""Running one seed of one plan, the same way in whichever process it lands."""

import importlib
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from kenyon.agents.interface import build_agent
from kenyon.agents.registry import load_agent
from kenyon.envs import UserError
from kenyon.evaluation.protocols.trial import Checkpoint, Outcome, Trial
from kenyon.evaluation.running.plan import Plan
from kenyon.evaluation.running.tasks import Task


def seed_globals(seed: int, stage: int | None = None) -> None:
    """Seed Python's, NumPy's and, if it is in use, torch's global generator."""
    if stage is not None:
        seed = int(np.random.SeedSequence([seed, stage, 1]).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


@contextmanager
def trial_of(
    plan: Plan,
    seed: int,
    checkpoint: Checkpoint,
    report: Callable[[float, str], None],
    device: str,
    threads: int,
) -> Iterator[Trial]:
    # Importing torch takes seconds, so it is seeded only for agents that use it.
    if plan.imports_torch:
        importlib.import_module("torch")
    cls = load_agent(plan.loadable)

    def make_agent(observation_space: Any, action_space: Any) -> Any:
        had_torch = "torch" in sys.modules
        seed_globals(seed)
        agent = build_agent(
            cls, observation_space, action_space, seed=seed, device=device, settings=plan.agent_settings
        )
        if had_torch or "torch" not in sys.modules:
            return agent
        limits.enter_context(_thread_limit(threads))
        return make_agent(observation_space, action_space)  # torch was not there to be seeded

    with ExitStack() as limits:
        limits.enter_context(_thread_limit(threads))
        yield Trial(seed, make_agent, lambda stage: seed_globals(seed, stage), checkpoint, report)


def run_seed(task: Task, plan: Plan, trial: Trial) -> Outcome:
    if task.fingerprint != plan.env.data:
        raise UserError("The data changed while the runs went on. Run the command again.")
    return task.run(trial)


@contextmanager
def _thread_limit(threads: int) -> Iterator[None]:
    """Sums depend on how threads share them, so the count is fixed whatever else runs."""
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        stack.enter_context(threadpool_limits(threads))
        yield
