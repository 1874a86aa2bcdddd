"""Running one seed of one plan, the same way in whichever process it lands."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

import numpy as np
import safetensors.numpy
from threadpoolctl import threadpool_limits

from kenyon.agents.interface import build_agent, checked_settings
from kenyon.agents.loading import user_modules
from kenyon.agents.registry import load_agent
from kenyon.envs import UserError
from kenyon.evaluation.measuring.optional_methods import summary_of, weights_of
from kenyon.evaluation.protocols.protocol import Outcome, Protocol
from kenyon.evaluation.protocols.trial import ReplayOver, Trial, seed_globals
from kenyon.evaluation.running.command import command_of
from kenyon.evaluation.running.identity import digest_of, file_digest, hardware, installation, versions
from kenyon.evaluation.running.plan import OpenProtocol, Plan
from kenyon.evaluation.running.saved import FileCheckpoint, SeedResult
from kenyon.leaderboard.schema import Provenance

Report = Callable[[float, str], None]


@dataclass(frozen=True)
class Job:
    plan: Plan
    seed: int
    device: str = "cpu"
    threads: int = 1
    checkpoint: FileCheckpoint = FileCheckpoint(None)  # noqa: RUF009
    keeps_weights: bool = False
    replayed_stages: int | None = None  # where given, the job only gives the digests of that many stages

    def open(self, opened: OpenProtocol) -> Protocol:
        env = self.plan.env
        protocol = opened.of(env.environment, env.settings, self.device)
        if protocol.fingerprint() != env.label.data:
            raise UserError("The data changed while the runs went on. Run the command again.")
        return protocol

    def __call__(self, opened: OpenProtocol, report: Report) -> Any:
        """The seed's result and its weights, or the replayed digests."""
        protocol = self.open(opened)
        with self.trial(report) as trial:
            with suppress(ReplayOver):
                outcome = protocol.run(trial)
                trial.record(np.frombuffer(json.dumps(outcome.metrics, default=float).encode(), np.uint8))
            if self.replayed_stages:
                return trial.opening
            result, weights = self._result(protocol, trial, outcome), weights_of(outcome.agent)
        result.has_weights = bool(weights)
        return result, safetensors.numpy.save(weights) if weights and self.keeps_weights else None

    @contextmanager
    def trial(self, report: Report) -> Iterator[Trial]:
        """Only for a process of the job's own: it seeds the global generators and limits the threads."""
        agent, planned = self.plan.agent, set(self.plan.agent.sources.texts)

        def build(observation_space: Any, action_space: Any) -> Any:
            spaces = observation_space, action_space
            return build_agent(cls, *spaces, seed=self.seed, device=self.device, settings=settings)

        def prepare_torch(torch: Any) -> None:
            torch.set_num_threads(self.threads)
            torch.manual_seed(trial.global_seed if trial else self.seed)

        def files_in_use() -> dict[str, str | None]:
            """The user's modules that the run key does not hold, each as it was when it was loaded."""
            loaded = {path for name, path in user_modules().items() if name != "__main__"} - planned
            texts = agent.sources.texts
            late = {
                str(path): digest_of(texts[path]) if path in texts else file_digest(path) for path in loaded
            }
            return {} if self.plan.is_built_in else late | agent.inherited

        # Sums depend on how threads share them, so the count is fixed, for libraries that load later too.
        os.environ |= {f"{name}_NUM_THREADS": str(self.threads) for name in ("OMP", "OPENBLAS", "MKL")}
        trial: Trial | None = None
        with agent.sources.importing(), _once_torch_is_there(prepare_torch):
            seed_globals(self.seed)  # for whatever the agent's files draw as they load
            cls = load_agent(agent.target)
            settings = checked_settings(cls, agent.settings)
            threadpool_limits(self.threads)
            checkpoint = replace(self.checkpoint, files_in_use=files_in_use)
            yield (trial := Trial(self.seed, build, checkpoint, report, self.replayed_stages))

    def _result(self, protocol: Protocol, trial: Trial, outcome: Outcome) -> SeedResult:
        if not trial.memory and "memory_bytes" not in (metric.name for metric in protocol.metrics):
            trial.weigh(outcome.agent)
        metrics = outcome.metrics | {"memory_bytes": sum(trial.memory.values()), "seconds": trial.seconds}
        unlike = metrics.keys() ^ {metric.name for metric in protocol.info().metrics}
        if unlike := unlike - {metric.name for metric in protocol.optional_metrics}:
            raise UserError(
                f"The protocol's run and its declared metrics differ in {', '.join(sorted(unlike))}."
            )
        now = datetime.now(UTC)
        provenance = Provenance(
            versions=versions(),
            hardware=hardware(self.device),
            date=now.date().isoformat(),
            finished=now.isoformat(timespec="microseconds"),
            device=self.device,
            threads=self.threads,
            command=command_of(self.plan, (self.seed,), self.device, self.threads),
        )
        run = outcome.run(
            seed=self.seed,
            memory=trial.memory,
            summary=summary_of(outcome.agent),
            cpu_seconds=trial.cpu_seconds,
            provenance=provenance,
        )
        return SeedResult(
            metrics=metrics,
            run=run,
            unranked=trial.unranked,
            opening=trial.opening,
            files=trial.checkpoint.files_in_use(),
            installation=installation(),
        )


@contextmanager
def _once_torch_is_there(prepare: Callable[[Any], None]) -> Iterator[None]:
    """Importing torch takes seconds, so it is left to the agents that use it, however late they do."""

    def run_and_prepare(run: Callable[[Any], None], torch: Any) -> None:
        run(torch)
        prepare(torch)

    class Finder:
        def find_spec(
            self, name: str, path: Sequence[str] | None, target: object = None
        ) -> ModuleSpec | None:
            spec: Any = PathFinder.find_spec(name, path) if name == "torch" else None
            if spec:
                spec.loader.exec_module = partial(run_and_prepare, spec.loader.exec_module)
            return spec

    if torch := sys.modules.get("torch"):
        prepare(torch)
    sys.meta_path.insert(0, finder := Finder())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
