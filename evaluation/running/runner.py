"""From plans to entries: run the seeds that are missing, and save each as it finishes."""

import os
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kenyon.envs import UserError
from kenyon.evaluation.running.cluster import run_on_cluster
from kenyon.evaluation.running.command import command_of
from kenyon.evaluation.running.display import Display
from kenyon.evaluation.running.failure import Failure
from kenyon.evaluation.running.identity import digest_of, hardware, installation
from kenyon.evaluation.running.options import Options
from kenyon.evaluation.running.plan import DEFAULT_SEEDS, OpenProtocol, Plan, Request, make_plan
from kenyon.evaluation.running.processes import Finished, run_in_processes
from kenyon.evaluation.running.saved import (
    FINISHED,
    UNFINISHED,
    Evidence,
    FileCheckpoint,
    SavedSeeds,
    SeedResult,
)
from kenyon.evaluation.running.seed import Job
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.store import save_entry

OnExperience = Callable[[dict[str, Any]], object]


@dataclass
class Result:
    """What became of a plan: an entry, or the failure of each seed that stood in its way."""

    plan: Plan
    saved: SavedSeeds | None
    suite_runs: list[str] = field(default_factory=list)
    seeds: dict[int, SeedResult] = field(default_factory=dict)
    failures: dict[int, Failure] = field(default_factory=dict)
    entry: Entry | None = None
    path: Path | None = None

    def problem(self) -> str:
        seed = min(self.failures)
        others = f" and {len(self.failures) - 1} more" if len(self.failures) > 1 else ""
        return f"{self.plan.title} failed on seed {seed}{others}: {self.failures[seed].cause}"

    def entry_or_raise(self) -> Entry:
        if self.entry:
            return self.entry
        failure = self.failures[min(self.failures)]
        error = failure.error() or UserError(self.problem())
        if failure.trace:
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
    reuse: bool = False,
    progress: bool = False,
    on_experience: OnExperience | None = None,
) -> Entry:
    """Evaluate an agent, given as a class or by name, on the environment with this id, and return its entry.

    `seeds` is a count or a list. With `out`, the entry and weights are saved in that folder, and an
    interrupted run resumes. Finished runs there are reused for built-in agents, and with `reuse` for your
    own. `fresh` runs everything again. `jobs` seeds run at once, each with `threads` threads.
    `on_experience` is called here after each test of a class environment, with a dict of the `run`, the
    `seed`, the `experience`, the `accuracy` on all that was seen, and the `accuracies` on each experience.
    """
    folder = None if out is None else Path(out).expanduser()
    runner = Runner(Options(folder, jobs, scheduler, device, threads, fresh, reuse), progress, on_experience)
    plan = runner.plan(Request(env, agent, seeds, agent_params or {}, env_params or {}))
    return runner.run([plan])[0].entry_or_raise()


class Runner:
    def __init__(
        self, options: Options, progress: bool = False, on_experience: OnExperience | None = None
    ) -> None:
        if on_experience and options.scheduler:
            raise UserError(
                "on_experience and --tensorboard cannot follow seeds on a Dask cluster. Use jobs."
            )
        self.options, self._on_experience = options, on_experience
        self.display = Display(quiet=not progress)
        self._opened = OpenProtocol()
        self._told: set[str] = set()
        installation()  # taken now, while the files are those that were imported

    def plan(self, request: Request) -> Plan:
        """Check a request and embed its data, here and once, before any worker needs it."""
        plan = make_plan(request, self._opened, self.options.device)
        if (line := plan.env.data_read) and line not in self._told:
            self._told.add(line)
            self.display.note(line)
        return plan

    def run(self, plans: list[Plan], options: Options | None = None) -> list[Result]:
        """A result for each plan. A plan that is listed twice runs once."""
        options = options or self.options
        keys = [(run_key(plan, options), plan.seeds) for plan in plans]
        results: dict[object, Result] = {}
        for key, plan in zip(keys, plans, strict=True):
            result = results.setdefault(key, Result(plan, _saved_seeds(plan, key[0], options)))
            result.suite_runs += [plan.suite_run] if plan.suite_run else []
        self._resume([result for result in results.values() if result.saved], options)

        jobs, owners = [], []
        for result in results.values():
            plan, saved = result.plan, result.saved
            if result.seeds:
                self.display.note(f"{plan.title}: reusing {len(result.seeds)} finished seed(s)")
            for seed in (seed for seed in plan.seeds if seed not in result.seeds):
                checkpoint = saved.checkpoint(seed) if saved else FileCheckpoint(None)
                jobs.append(
                    Job(
                        plan,
                        seed,
                        options.device,
                        options.threads,
                        checkpoint,
                        options.weights and bool(saved),
                    )
                )
                owners.append(result)
            self._finish_if_complete(result, options)

        with self.display.counting(len(jobs)), closing(self._start(jobs, options)) as finished:
            for index, outcome in finished:
                seed, result = jobs[index].seed, owners[index]
                title = f"{result.plan.title}, seed {seed}"
                if isinstance(outcome, Failure):
                    result.failures[seed] = outcome
                    self.display.finished(f"{title}: failed")
                    continue
                if result.saved:
                    result.saved.save(*outcome)
                result.seeds[seed] = outcome[0]
                metrics, name = outcome[0].metrics, result.plan.env.protocol.ranked_by
                self.display.finished(f"{title}: {name} {metrics[name]:.4g} in {metrics['seconds']:.1f} s")
                self._finish_if_complete(result, options)
        return [results[key] for key in keys]

    def _start(self, jobs: list[Job], options: Options) -> Finished:
        if jobs and options.scheduler:
            return run_on_cluster(jobs, options.scheduler)
        return run_in_processes(jobs, options.jobs, self._opened, self._report)

    def _report(self, job: Job, fraction: float, status: str, stage: dict[str, Any] | None = None) -> None:
        if stage and self._on_experience and not job.replayed_stages:
            self._on_experience({"run": job.plan.title, "seed": job.seed} | stage)
        self.display.running(f"{job.plan.agent.label.name}, seed {job.seed}: {status}", fraction)

    def _resume(self, results: list[Result], options: Options) -> None:
        """Take up saved work. Outside code can depend on anything, so it must first repeat its opening."""
        replays: list[tuple[Result, Job, list[str]]] = []
        for result in results:
            plan, evidence = result.plan, _take_saved(result, options)
            # A class in memory may not be what its file now says.
            vouched = options.reuse and isinstance(plan.agent.target, str)
            on_trust = plan.is_built_in or (vouched and len(result.seeds) == len(plan.seeds))
            if evidence and not on_trust:
                seed, saved = max(evidence.items(), key=lambda item: len(item[1].opening))
                job = Job(plan, seed, options.device, options.threads, replayed_stages=len(saved.opening))
                replays.append((result, job, saved.opening))
        jobs = [job for _, job, _ in replays]
        with self.display.counting(len(jobs)), closing(self._start(jobs, options)) as finished:
            for index, opening in finished:
                result, _, expected = replays[index]
                if opening != expected and result.saved:
                    self.display.note(
                        f"{result.plan.title} no longer gives its saved answers, so it starts again"
                    )
                    result.seeds.clear()
                    result.saved.forget(UNFINISHED, FINISHED)

    def _finish_if_complete(self, result: Result, options: Options) -> None:
        plan = result.plan
        if len(result.seeds) < len(plan.seeds):
            return
        if cause := _why_mixed(result):
            result.failures[plan.seeds[0]] = Failure(cause)
            return
        result.entry = _entry(result, options)
        if result.entry.unranked:
            self.display.note(f"{plan.title} is unranked: {result.entry.unranked}")
        if result.saved and options.out:
            result.path = save_entry(result.entry, options.out)
            result.saved.finish(plan.seeds)


def run_key(plan: Plan, options: Options) -> str:
    """Equal only for two runs of the same thing in the same way."""
    place = options.scheduler, hardware(options.device), options.threads
    return digest_of(repr((plan.env.key, plan.agent.key, installation(), place)))


def _saved_seeds(plan: Plan, key: str, options: Options) -> SavedSeeds | None:
    if (folder := options.out) is None:
        return None
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}. Choose another --out.") from error
    return SavedSeeds(folder.absolute(), key, [plan.env.label.id.rpartition("/")[2], plan.agent.label.name])


def _take_saved(result: Result, options: Options) -> dict[int, Evidence]:
    """Fill in the seeds that are done, and give the evidence of those and of the interrupted ones."""
    plan, saved = result.plan, result.saved
    assert saved
    if options.fresh:
        saved.forget(UNFINISHED, FINISHED)
    elif not (plan.is_built_in or options.reuse):
        saved.forget(FINISHED)  # or a later --reuse could join them to the seeds of this run
    evidence: dict[int, Evidence] = {}
    for seed in plan.seeds:
        done = saved.result(seed, UNFINISHED, options.weights) or saved.result(
            seed, FINISHED, options.weights
        )
        found = done or saved.interrupted(seed)
        if found and found.opening and found.files_are_unchanged():
            evidence[seed] = found
            result.seeds |= {seed: done} if done else {}
        else:
            saved.forget(UNFINISHED, FINISHED, seed=seed)
    return evidence


def _why_mixed(result: Result) -> str | None:
    """What sets the seeds apart, if they are not all of one program."""
    seeds = result.seeds.values()
    if len({seed.installation for seed in seeds}) > 1:
        if result.saved:
            result.saved.forget(UNFINISHED, FINISHED)
        return "Its seeds ran on different code or libraries. Give every worker the same, and run it again."
    digests, outputs = dict(result.plan.agent.named_files), {path for seed in seeds for path in seed.written}
    for path, digest in (item for seed in seeds for item in seed.files.items()):
        named = path in result.plan.agent.named_files
        if digests.setdefault(path, digest) != digest and (
            named or path.endswith(".py") or path not in outputs
        ):
            return f"{path} changed while the seeds ran, so they are of different programs. Run it again."
    return None


def _entry(result: Result, options: Options) -> Entry:
    plan = result.plan
    seeds = [result.seeds[seed] for seed in plan.seeds]
    reasons = [
        plan.agent.unranked,
        plan.env.unranked,
        *(reason for seed in seeds for reason in seed.unranked),
    ]
    shared = [name for name in seeds[0].metrics if all(name in seed.metrics for seed in seeds)]
    latest = max(
        (seed.run.provenance for seed in seeds if seed.run.provenance), key=lambda made: made.finished or ""
    )
    return Entry.of(
        env=plan.env.label,
        agent=plan.agent.label,
        protocol=plan.env.protocol,
        runs=[seed.run for seed in seeds],
        values={name: [seed.metrics[name] for seed in seeds] for name in shared},
        provenance=latest.model_copy(
            update={"command": command_of(plan, plan.seeds, options.device, options.threads)}
        ),
        unranked="; ".join(dict.fromkeys(str(reason) for reason in reasons if reason)) or None,
        suite_runs=sorted(set(result.suite_runs)),
    )
