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
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import safetensors.numpy
from threadpoolctl import threadpool_limits

from kenyon.agents.interface import build_agent, checked_settings
from kenyon.agents.loading import user_modules
from kenyon.agents.registry import load_agent
from kenyon.envs import UserError
from kenyon.evaluation.measuring.optional_methods import summary_of, weights_of
from kenyon.evaluation.protocols.protocol import Outcome, Protocol
from kenyon.evaluation.protocols.trial import ReplayOver, Report, Trial, seed_globals
from kenyon.evaluation.running.command import command_of
from kenyon.evaluation.running.identity import hardware, installation, versions
from kenyon.evaluation.running.inputs import Inputs
from kenyon.evaluation.running.plan import OpenProtocol, Plan
from kenyon.evaluation.running.saved import FileCheckpoint, SeedResult
from kenyon.leaderboard.schema import Provenance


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

    def pickled(self) -> bytes:
        """For another interpreter. A class of the user's goes as it is in memory, not as its file has it."""
        name: Any = getattr(self.plan.agent.target, "__module__", None)
        own = [sys.modules[name]] if name in user_modules().keys() - {"__main__"} else []
        try:
            for module in own:
                cloudpickle.register_pickle_by_value(module)
            return cloudpickle.dumps(self)
        except Exception as error:  # whatever the class refers to can refuse in its own way
            raise UserError(
                f"The agent cannot be sent to a process of its own ({error}). Make pools, open files and the "
                "like inside the agent, or name it as file.py:Class. If it is your data that holds them, "
                "give the result of load_dataset in its place."
            ) from error
        finally:
            for module in own:
                cloudpickle.unregister_pickle_by_value(module)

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
        agent = self.plan.agent
        known = {*agent.sources.texts, *map(Path, agent.inherited)}
        inputs = None if self.plan.is_built_in else Inputs(known)

        def build(observation_space: Any, action_space: Any) -> Any:
            spaces = observation_space, action_space
            return build_agent(cls, *spaces, seed=self.seed, device=self.device, settings=settings)

        def prepare_torch(torch: Any) -> None:
            torch.set_num_threads(self.threads)
            torch.manual_seed(trial.global_seed if trial else self.seed)

        def files_in_use() -> dict[str, Any]:
            read = agent.inherited | inputs.read() if inputs else {}
            return {"files": read, "written": sorted(inputs.written) if inputs else []}

        # Sums depend on how threads share them, so the count is fixed, for libraries that load later too.
        os.environ |= {f"{name}_NUM_THREADS": str(self.threads) for name in ("OMP", "OPENBLAS", "MKL")}
        trial: Trial | None = None
        with agent.sources.importing(), _once_torch_is_there(prepare_torch):
            seed_globals(self.seed)  # for whatever the agent's files draw as they load
            cls = load_agent(agent.target)
            settings = checked_settings(cls, agent.settings)
            threadpool_limits(self.threads)
            checkpoint = replace(self.checkpoint, files_in_use=files_in_use)
            yield (
                trial := Trial(
                    self.seed,
                    build,
                    checkpoint,
                    report,
                    self.replayed_stages,
                    thorough=self.seed == self.plan.seeds[0],
                )
            )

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
            installation=installation(),
            **trial.checkpoint.files_in_use(),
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
