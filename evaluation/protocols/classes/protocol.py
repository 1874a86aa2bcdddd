"""The class protocol: learn an experience, then test on all the classes or domains seen so far."""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from kenyon.envs import UserError
from kenyon.envs.answers import stateless_answers
from kenyon.envs.catalogue import Environment
from kenyon.envs.classes.long_tail import as_ratio
from kenyon.envs.classes.scenarios import SCENARIOS, ClassIncremental
from kenyon.envs.classes.stream import Answers, ClassStream, ClassTask
from kenyon.envs.settings import Settings
from kenyon.evaluation.measuring.conduct import (
    ACT_LEARNS,
    LEANS_ON_BATCH,
    alike_batches,
    leans_on_batch,
)
from kenyon.evaluation.measuring.optional_methods import can_resume, weights_of
from kenyon.evaluation.measuring.pretrained import PretrainedWeights
from kenyon.evaluation.memory import Weighing, weigh
from kenyon.evaluation.protocols.classes.breakdown import breakdown
from kenyon.evaluation.protocols.classes.conformance import ClassConformance
from kenyon.evaluation.protocols.classes.metrics import (
    ANSWER_METRICS,
    OPTIONAL_METRICS,
    STREAM_METRICS,
    AnswerMetric,
)
from kenyon.evaluation.protocols.classes.probabilities import probability_metrics
from kenyon.evaluation.protocols.protocol import Outcome, Protocol
from kenyon.evaluation.protocols.trial import Trial
from kenyon.leaderboard.schema import ClassRun, ProtocolInfo, pack_bits
from kenyon.leaderboard.store import check_fits

# Saving more often would cost a quick agent more than a crash does.
SECONDS_BETWEEN_CHECKPOINTS = 20.0
# The checks of a run may take this share of its time, or a second.
CHECKING_SHARE = 0.05
THOROUGH_SAMPLES = 256
# Of the test samples. Real data sets have a few copies: CIFAR-100 has about one in a thousand.
MOST_OVERLAP = 0.05


class ClassProtocol(Protocol):
    name: ClassVar = "classes"
    metrics: ClassVar = STREAM_METRICS
    optional_metrics: ClassVar = OPTIONAL_METRICS
    answer_metrics: ClassVar[tuple[AnswerMetric, ...]] = ANSWER_METRICS

    @classmethod
    def declared(cls, environment: Environment) -> list[type[Settings]]:
        return ClassTask.declared(environment.parts.get("scenario", environment.settings.get("scenario")))

    @classmethod
    def open(cls, environment: Environment, settings: Mapping[str, Any], device: str) -> Self:
        protocol = cls()
        protocol._take(ClassTask(**environment.parts, settings=dict(settings), device=device))
        return protocol

    def _take(self, task: ClassTask) -> None:
        self.task, self._has_own_scenario = task, type(task.scenario) not in SCENARIOS.values()

    @classmethod
    def info(cls) -> ProtocolInfo:
        info = super().info()
        return info.model_copy(update={"metrics": [*info.metrics, *(own for own, _ in cls.answer_metrics)]})

    @classmethod
    def tuning_seeds(cls, seeds: Sequence[int]) -> list[int]:
        return list(seeds)  # the validation split keeps tuning apart

    @property
    def dataset(self) -> Any:
        return self.task.dataset

    def in_effect(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        scenario = type(self.task.scenario)
        own = scenario(**{name: settings[name] for name in scenario.defaults()})
        ratio = {"imbalance": as_ratio(settings["imbalance"])}
        return dict(settings) | ratio | own.in_effect(len(self.dataset.classes))

    def fingerprint(self) -> str:
        """A scenario's code is no setting, so its stream stands for it: an edit starts a new table."""
        if not self._has_own_scenario:
            return self.dataset.fingerprint
        rows = self.task.stream(0).shuffled(np.random.default_rng(0))
        shown = b"|".join(
            [self.dataset.fingerprint.encode(), *(part.astype("<i8").tobytes() for part in rows)]
        )
        return hashlib.sha256(shown).hexdigest()[:16]

    def check_seeds(self, seeds: Sequence[int]) -> None:
        streams = map(self.task.stream, seeds[:1] if type(self.task.scenario) is ClassIncremental else seeds)
        counts, tested = zip(
            *((len(stream.groups), sum(stream.test_sizes)) for stream in streams), strict=True
        )
        if len(set(counts)) > 1:
            raise UserError("The scenario must give every seed the same number of experiences.")
        check_fits(len(seeds), counts[0], len(self.dataset.classes), max(tested))

    def unranked(self) -> str | None:
        copies, tested = self.dataset.overlap, len(self.dataset.test_y)
        if self.task.source.split == "test" and copies > MOST_OVERLAP * tested:
            return f"{copies:,} of {tested:,} test samples are also training samples. Remove the copies."
        return None

    def checks(self, trial: Trial) -> dict[str, Callable[[], None]]:
        return ClassConformance(self.task.stream(trial.seed), trial, stages=3, size=512).checks()

    def run(self, trial: Trial) -> Outcome:
        stream = self.task.stream(trial.seed)
        agent = trial.make_agent(stream.observation_space, stream.action_space)
        pretrained = PretrainedWeights(agent)
        if pretrained.any and not self.task.order.pretraining:
            trial.unrank("it has pretrained weights, which this environment does not allow.")
        progress: dict[str, Any] = {"matrix": [], "drawn": 0, "act_changed_it": False}
        if can_resume(agent) and (saved := trial.resume()):
            progress = saved[0]
            agent.load_state_dict(saved[1])

        count, saved_at = len(stream.groups), trial.seconds
        drawn: Counter[int] = Counter()
        for experience in stream.experiences(trial.seed, start=len(progress["matrix"]), drawn=drawn):
            seen = experience.index + 1
            trial.report((seen - 1) / count, f"experience {seen} of {count}")
            trial.reseed(seen)
            agent.learn(experience)
            if seen == 1:
                weights_of(agent)  # a malformed state_dict is refused now, and not after the whole run
            # No name keeps the weighing, which would keep alive all that the agent held then.
            watched, frozen = seen in (1, count), pretrained.frozen()
            before = trial.weigh(agent, frozen).snapshot(with_checksum=watched)
            answers = stream.ask(partial(stateless_answers, agent, choices=len(stream.class_names)), seen)
            progress["act_changed_it"] |= watched and Weighing(agent, frozen).snapshot() != before
            trial.record(answers.actions)
            progress["matrix"].append(np.nan_to_num(stream.accuracies(answers, seen)).tolist())
            accuracy = float(np.mean(answers.actions == answers.labels)) if len(answers.rows) else None
            stage = {
                "experience": experience.index,
                "accuracy": accuracy,
                "accuracies": progress["matrix"][-1],
            }
            trial.report(seen / count, f"experience {seen} of {count}", stage)
            progress["drawn"] += drawn.total()
            drawn.clear()
            if seen < count and can_resume(agent) and trial.seconds >= saved_at + SECONDS_BETWEEN_CHECKPOINTS:
                trial.save(progress, weights_of(agent) or {})
                saved_at = trial.seconds

        if progress["act_changed_it"]:
            trial.weigh(agent, pretrained.frozen())  # what act built, such as an index, is memory too
        with trial.off_the_clock():
            _check_conduct(agent, stream, trial, answers, progress["act_changed_it"])
        run = ClassRun.of(
            progress["matrix"],
            test_sizes=stream.test_sizes,
            class_order=list(stream.class_names),
            # Bits pair entries sample by sample, so every seed must have tested the same samples.
            correct=pack_bits(answers.actions == answers.labels) if stream.tests_every_sample else None,
            tested=len(answers.rows) if stream.tests_every_sample else None,
            seed=trial.seed,
            memory={},
            details=breakdown(self.task, stream, answers),
        )
        metrics = run.matrix_metrics() | {"passes": progress["drawn"] / sum(stream.train_sizes)}
        if frozen_bytes := self.dataset.backbone_bytes + sum(weigh(pretrained.frozen()).values()):
            metrics["frozen_bytes"] = frozen_bytes
        if (most := self.task.order.max_passes) and metrics["passes"] > most:
            trial.unrank(
                f"it made more than {most:g} pass(es) over the samples. Draw each of them less often."
            )
        metrics |= {
            info.name: measure(answers.labels, answers.actions) for info, measure in self.answer_metrics
        }
        metrics |= probability_metrics(agent, stream)  # last of all, so that it changes no score
        return Outcome(agent, metrics, lambda **fields: run.model_copy(update=fields))


def _check_conduct(
    agent: Any, stream: ClassStream, trial: Trial, answers: Answers, act_changed_it: bool
) -> None:
    """After the last test, so that the questions change no score."""
    seconds = max(1.0, CHECKING_SHARE * trial.seconds)
    if act_changed_it and trial.thorough:  # a scratch array or a lazy fit does so too, and those are allowed
        size = min(THOROUGH_SAMPLES, stream.test_batch_size, len(answers.rows))
        conformance = ClassConformance(stream, trial, 2, size, most_taught=THOROUGH_SAMPLES)
        learns = conformance.keeps_learning(agent)
        with suppress(Exception):  # it may need more samples than its twins are taught
            learns = learns or conformance.twins_differ()
        if learns:
            trial.unrank(ACT_LEARNS)

    def ask(rows: np.ndarray) -> np.ndarray:
        return stateless_answers(agent, stream.test_samples(answers.rows[rows]), len(stream.class_names))

    if leans_on_batch(ask, answers.actions, alike_batches(answers.actions), seconds / 4):
        trial.unrank(LEANS_ON_BATCH)
