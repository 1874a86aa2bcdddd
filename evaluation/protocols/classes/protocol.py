"""The class-incremental protocol: learn an experience, then test on every class seen so far."""

import copy
from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from kenyon.envs.answers import actions_and_state
from kenyon.envs.classes.stream import DEFAULT_BACKBONE, ClassStream, open_dataset
from kenyon.evaluation.measuring.clock import Clock
from kenyon.evaluation.measuring.optional_methods import can_resume, summary_of, weights_of
from kenyon.evaluation.memory import weigh
from kenyon.evaluation.protocols.classes.metrics import matrix_metrics
from kenyon.evaluation.protocols.trial import Outcome, Trial
from kenyon.leaderboard.schema import ClassRun

# Saving more often would cost a quick agent more than a crash does.
SECONDS_BETWEEN_CHECKPOINTS = 20.0


@dataclass
class _Progress:
    matrix: list[list[float]] = field(default_factory=list)
    memory: dict[str, int] = field(default_factory=dict)
    drawn: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0


class ClassTask:
    unranked = None

    @staticmethod
    def defaults(builtin: str | None, experiences: int | None) -> dict[str, Any]:
        """An `order_seed` of None stands for the run's seed."""
        return {
            "data": None,
            "experiences": experiences,
            "class_order": "shuffled",
            "order_seed": None,
            "backbone": DEFAULT_BACKBONE,
            "split": "test",
        }

    def __init__(self, builtin: str | None, settings: dict[str, Any], device: str) -> None:
        self.params = dict(settings)
        backbone = str(self.params["backbone"] or DEFAULT_BACKBONE)
        self._dataset = open_dataset(builtin, self.params.pop("data"), backbone, device)
        self.params["backbone"] = self._dataset.backbone
        self.fingerprint = self._dataset.fingerprint
        self.params["experiences"] = len(self.stream(0).groups)

    def stream(self, seed: int) -> ClassStream:
        order_seed = self.params["order_seed"]
        return ClassStream(
            self._dataset,
            experiences=self.params["experiences"],
            class_order=self.params["class_order"],
            order_seed=seed if order_seed is None else order_seed,
            split=self.params["split"],
        )

    def run(self, trial: Trial) -> Outcome:
        stream = self.stream(trial.seed)
        clock = Clock()
        agent = trial.make_agent(*copy.deepcopy((stream.observation_space, stream.action_space)))
        progress = _Progress()
        if can_resume(agent) and (saved := trial.checkpoint.load()):
            progress = _Progress(**saved[0])
            agent.load_state_dict(saved[1])

        def predict(observations: np.ndarray) -> Any:
            return actions_and_state(agent.act(observations, None))[0]

        count, saved_at = len(stream.groups), progress.seconds
        drawn: Counter[int] = Counter()
        for experience in stream.experiences(trial.seed, start=len(progress.matrix), drawn=drawn):
            seen = experience.index + 1
            trial.report((seen - 1) / count, f"experience {seen} of {count}")
            trial.reseed(seen)
            agent.learn(experience)
            if seen == 1:
                weights_of(agent)  # a malformed state_dict is refused now, and not after the whole run
            progress.memory = max(progress.memory, weigh(agent), key=lambda parts: sum(parts.values()))
            progress.matrix.append(np.nan_to_num(stream.test(predict, seen)).tolist())
            progress.drawn += drawn.total()
            drawn.clear()
            clock.add_to(progress)
            if (
                seen < count
                and can_resume(agent)
                and progress.seconds >= saved_at + SECONDS_BETWEEN_CHECKPOINTS
            ):
                trial.checkpoint.save(asdict(progress), weights_of(agent) or {})
                saved_at = progress.seconds

        metrics = matrix_metrics(progress.matrix, stream.test_sizes) | {
            "passes": progress.drawn / sum(stream.train_sizes),
            "memory_bytes": sum(progress.memory.values()),
            "seconds": progress.seconds,
        }
        run = ClassRun(
            seed=trial.seed,
            memory=progress.memory,
            summary=summary_of(agent),
            cpu_seconds=progress.cpu_seconds,
            accuracy_matrix=progress.matrix,
            class_order=list(stream.class_names),
            test_sizes=stream.test_sizes,
        )
        return Outcome(metrics, run, weights_of(agent))
