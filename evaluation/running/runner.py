"""From plans to entries: run the seeds that are missing, and save each as it finishes."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kenyon.envs import UserError
from kenyon.evaluation.running.display import Display, title_of
from kenyon.evaluation.running.failure import Failure
from kenyon.evaluation.running.options import Options
from kenyon.evaluation.running.plan import DEFAULT_SEEDS, Plan, Request, make_plan
from kenyon.evaluation.running.provenance import provenance
from kenyon.evaluation.running.saved import FileCheckpoint, SavedRuns, SeedResult
from kenyon.evaluation.running.tasks import LastTask
from kenyon.evaluation.running.workers import Job, run_jobs
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.statistics import summarise
from kenyon.leaderboard.store import entry_name


@dataclass
class Result:
    """What became of a plan: an entry, or the failure of each seed that stood in its way."""

    plan: Plan
    saved: SavedRuns | None
    seeds: dict[int, SeedResult] = field(default_factory=dict)
    failures: dict[int, Failure] = field(default_factory=dict)
    entry: Entry | None = None
    path: Path | None = None

    def problem(self) -> str:
        seed = min(self.failures)
        others = f" and {len(self.failures) - 1} more" if len(self.failures) > 1 else ""
        return f"{title_of(self.plan)} failed on seed {seed}{others}: {self.failures[seed].cause}"

    def entry_or_raise(self) -> Entry:
        if self.entry:
            return self.entry
        failure = self.failures[min(self.failures)]
        error = failure.error or UserError(self.problem())
        if not failure.error:
            error.add_note(failure.trace)
        raise error


def evaluate(
    env: str,
    agent: str | type,
    seeds: int | Iterable[int] = DEFAULT_SEEDS,
    agent_params: Mapping[str, Any] | None = None,
    env_params: Mapping[str, Any] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    device: str = "cpu",
    threads: int = 1,
    fresh: bool = False,
    progress: bool = False,
) -> Entry:
    """Evaluate an agent, given as a class or by name, and return its entry.

    `seeds` is a count or a list. With `out`, the entry and weights are saved in that folder, and seeds
    that are already there are not run again, unless `fresh` is set.
    """
    runner = Runner(
        Options(None if out is None else Path(out), jobs, scheduler, device, threads, fresh), progress
    )
    plan = runner.plan(Request(env, agent, seeds, agent_params or {}, env_params or {}))
    return runner.run([plan])[0].entry_or_raise()


class Runner:
    def __init__(self, options: Options, progress: bool = False) -> None:
        self.options = options
        self.display = Display(quiet=not progress)
        self._tasks = LastTask()

    def plan(self, request: Request) -> Plan:
        """Check a request and embed its data, here and once, before any worker needs it."""
        return make_plan(request, self._tasks, self.options.device)

    def run(self, plans: list[Plan], options: Options | None = None) -> list[Result]:
        """A result for each plan. A plan that is listed twice runs once."""
        options = options or self.options
        keys = [(entry_name(plan.env, plan.agent), plan.agent.code, plan.seeds) for plan in plans]
        results = {key: _resumed(plan, options) for key, plan in dict(zip(keys, plans, strict=True)).items()}
        jobs, owners = [], []
        for result in results.values():
            missing = [seed for seed in result.plan.seeds if seed not in result.seeds]
            if reused := len(result.plan.seeds) - len(missing):
                self.display.note(f"{title_of(result.plan)}: reusing {reused} finished seed(s)")
            for seed in missing:
                checkpoint = result.saved.checkpoint(seed) if result.saved else FileCheckpoint(None)
                jobs.append(Job(result.plan, seed, checkpoint, options.weights and bool(result.saved)))
                owners.append(result)
            self._finish_if_complete(result, options)

        finished = run_jobs(jobs, options, self._tasks, self._report)
        with self.display.counting(len(jobs)), closing(finished):
            for index, outcome in finished:
                job, result = jobs[index], owners[index]
                if isinstance(outcome, Failure):
                    result.failures[job.seed] = outcome
                    self.display.finished(f"{_name(job)}: failed")
                    continue
                saved = result.saved.save_seed(outcome.result, outcome.weights) if result.saved else None
                result.seeds[job.seed] = saved or outcome.result
                self.display.finished(f"{_name(job)}: {_headline(outcome.result.metrics)}")
                self._finish_if_complete(result, options)
        return [results[key] for key in keys]

    def _report(self, job: Job, fraction: float, status: str) -> None:
        self.display.running(f"{job.plan.agent.name}, seed {job.seed}: {status}", fraction)

    def _finish_if_complete(self, result: Result, options: Options) -> None:
        plan, saved = result.plan, result.saved
        if not result.seeds.keys() >= set(plan.seeds):
            return
        result.entry = _entry(plan, result.seeds, options)
        if saved is None:
            return
        stored = saved.current_entry()
        if stored and stored.runs == result.entry.runs and stored.metrics == result.entry.metrics:
            result.entry, result.path = stored, saved.entry_path
        elif saved.save_entry(result.entry):
            result.path = saved.entry_path
        else:
            self.display.note(
                f"Not saved: {saved.entry_path} has more seeds. Use another --out to keep both."
            )


def _resumed(plan: Plan, options: Options) -> Result:
    if options.out is None:
        return Result(plan, None)
    _check_writable(options.out)
    saved = SavedRuns(options.out, plan)
    if options.fresh:
        saved.forget_progress()
        return Result(plan, saved)
    return Result(plan, saved, saved.finished_seeds())


def _check_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}. Choose another --out.") from error


def _entry(plan: Plan, results: dict[int, SeedResult], options: Options) -> Entry:
    seeds = [results[seed] for seed in plan.seeds]
    return Entry(
        env=plan.env,
        agent=plan.agent,
        seeds=list(plan.seeds),
        metrics={name: summarise(seed.metrics[name] for seed in seeds) for name in seeds[0].metrics},
        runs=[seed.run for seed in seeds],  # type: ignore[arg-type]
        provenance=provenance(plan, options.device, options.threads),
        unranked=plan.unranked,
    )


def _name(job: Job) -> str:
    return f"{title_of(job.plan)}, seed {job.seed}"


def _headline(metrics: dict[str, float]) -> str:
    name = "r_max" if "r_max" in metrics else "final_accuracy"
    return f"{name} {metrics[name]:.4g} in {metrics['seconds']:.1f} s"
