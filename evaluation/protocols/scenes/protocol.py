"""The scene protocol: train and test at rising intervals until the budget or the patience is spent."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

import numpy as np

from kenyon.envs import UserError
from kenyon.envs.scenes.stream import LONGEST_INTERVAL, SceneExperience, SceneStream, whole_number
from kenyon.envs.scenes.variants import open_streams, stream_defaults
from kenyon.evaluation.measuring.clock import Clock
from kenyon.evaluation.measuring.optional_methods import can_resume, summary_of, weights_of
from kenyon.evaluation.protocols.scenes.curriculum import (
    MOST_CONFIRMATIONS,
    Ladder,
    confirmed,
    first_look,
    has_streak,
)
from kenyon.evaluation.protocols.scenes.episodes import (
    check_memory_is_in_state,
    copy_of,
    peak_state,
    right_answers,
)
from kenyon.evaluation.protocols.trial import Outcome, Trial
from kenyon.leaderboard.schema import Level, SceneRun

DEFAULT_BUDGET = 400_000_000
DEFAULT_PATIENCE = 100
ROUND_EPISODES = 1000
ROUNDS_BETWEEN_CHECKPOINTS = 20
SCENES_AT_R_MAX = 20_000
SCENES_AT_OTHER_INTERVALS = 4000
CURVE_MULTIPLES = (0.25, 0.5, 0.75, 1.25, 1.5, 2)

_TRAINING, _JUDGING, _CHECKING, _REPORTING = range(4)

Ending = Literal["budget", "patience", "confirmations", "max_interval"]


class SceneTask:
    @staticmethod
    def defaults(variant: str) -> dict[str, Any]:
        """`interval` is where the curriculum starts."""
        limits = {"budget": DEFAULT_BUDGET, "patience": DEFAULT_PATIENCE, "max_interval": 512}
        return stream_defaults(variant) | limits

    def __init__(self, variant: str, *, device: str = "cpu", **given: Any) -> None:
        settings = self.defaults(variant) | given
        self.budget = whole_number("budget", settings.pop("budget"), 0, 10**15)
        self.patience = whole_number("patience", settings.pop("patience"), 1, 10**9)
        max_interval = whole_number("max_interval", settings.pop("max_interval"), 1, LONGEST_INTERVAL)
        self.stream, self.test_stream, self.fingerprint = open_streams(variant, settings, device)

        self.longest = min(map(_longest_interval, (self.stream, self.test_stream)))
        self.top = min(max_interval, self.longest)
        if self.stream.interval > self.top:
            raise UserError(
                f"The curriculum starts at interval={self.stream.interval} but can rise only to {self.top}. "
                "Raise max_interval, or scenes: an episode needs twice as many scenes as the interval."
            )
        replace(self.stream, interval=self.top)  # refuses now what would be too large at the top

        settings.pop("data", None)
        self.params = {name: getattr(self.stream, name, value) for name, value in settings.items()}
        self.params |= {"budget": self.budget, "patience": self.patience, "max_interval": max_interval}
        self.unranked = "trained beyond the default budget" if self.budget > DEFAULT_BUDGET else None

    def run(self, trial: Trial) -> Outcome:
        return _Run(self, trial).finish()


def _longest_interval(stream: SceneStream) -> int:
    """Beyond this an episode would have too few repeats, or need more images than there are."""
    if stream.scenes is not None:
        return stream.scenes // 2
    return LONGEST_INTERVAL if stream.pictures is None else len(stream.pictures) // 20


@dataclass
class _Progress:
    rounds: int = 0
    frames: int = 0
    levels: list[tuple[int, int]] = field(default_factory=list)  # each interval, and the frames by then
    confirmations: list[int] = field(default_factory=list)  # the interval of each one held
    seconds: float = 0.0
    cpu_seconds: float = 0.0


class _Run:
    def __init__(self, task: SceneTask, trial: Trial) -> None:
        self.task, self.trial, self.clock = task, trial, Clock()
        self.agent = self._new_agent()
        self.kept: Any = None  # the agent as it was at the highest level passed
        self.progress = _Progress()
        self.ladder = Ladder(passed=task.stream.interval - 1, level=task.stream.interval, top=task.top)
        if can_resume(self.agent) and (saved := trial.checkpoint.load()):
            self._restore(*saved)

    def finish(self) -> Outcome:
        while not (ending := self._round()):
            pass
        progress, agent = self.progress, self.agent if self.kept is None else self.kept
        r_max = progress.levels[-1][0] if progress.levels else 0
        shown = r_max or self.task.stream.interval
        self.trial.report(1.0, f"R_max {r_max}: measuring")
        self._check(agent, shown)
        nearby = {1, shown + 1, *(round(shown * multiple) for multiple in CURVE_MULTIPLES)}
        curve = {
            interval: self._accuracy(
                agent, interval, SCENES_AT_R_MAX if interval == shown else SCENES_AT_OTHER_INTERVALS
            )
            for interval in sorted(nearby | {shown})
            if 1 <= interval <= self.task.longest
        }
        memory = peak_state(agent, self._test_stream(shown), self._generator(_REPORTING, 0))
        self.clock.add_to(progress)
        metrics = {
            "r_max": r_max,
            "accuracy_at_r_max": curve[shown],
            "frames_trained": progress.frames,
            "memory_bytes": sum(memory.values()),
            "seconds": progress.seconds,
        }
        run = SceneRun(
            seed=self.trial.seed,
            memory=memory,
            summary=summary_of(agent),
            cpu_seconds=progress.cpu_seconds,
            levels=[Level(interval=interval, frames_trained=frames) for interval, frames in progress.levels],
            accuracy_by_interval=list(curve.items()),
            ended_by=ending,
        )
        return Outcome(metrics, run, weights_of(agent))

    def _round(self) -> Ending | None:
        task, ladder, progress = self.task, self.ladder, self.progress
        level, frames_before = ladder.level, progress.frames
        best = f"passed R = {ladder.passed}" if progress.levels else "no level passed"
        self.trial.report(progress.frames / max(task.budget, 1), f"{best}, training at R = {level}")
        stream = replace(task.stream, interval=level)
        self._train(stream)
        if not progress.rounds:
            self._check(self.agent, level)
        if passed := self._judge(self._test_stream(level)):
            progress.levels.append((level, progress.frames))
            self.kept = copy_of(self.agent)
            ladder.climb()
        else:
            ladder.slip()
        progress.rounds += 1

        if ladder.passed == ladder.top:
            return "max_interval"
        if ladder.failures:
            if task.budget - progress.frames < stream.steps and progress.frames:
                return "budget"
            if progress.confirmations.count(level) == MOST_CONFIRMATIONS:
                return "confirmations"
            # Without training, another round could pass only by luck.
            if ladder.failures >= task.patience or progress.frames == frames_before:
                return "patience"
        if can_resume(self.agent) and (passed or progress.rounds % ROUNDS_BETWEEN_CHECKPOINTS == 0):
            self._save()
        return None

    def _train(self, stream: SceneStream) -> None:
        progress = self.progress

        def spend(frames: int) -> None:
            progress.frames += frames

        episodes = min(ROUND_EPISODES, (self.task.budget - progress.frames) // stream.steps)
        rng = self._generator(_TRAINING, progress.rounds)
        self.trial.reseed(progress.rounds)
        try:
            self.agent.learn(SceneExperience(progress.rounds, stream, rng, episodes, spend))
        except FloatingPointError as error:
            raise UserError(f"Training stopped at R = {stream.interval}: {error}{self._rescue()}") from error

    def _judge(self, stream: SceneStream) -> bool:
        rng = self._generator(_JUDGING, self.progress.rounds)

        def play(count: int) -> np.ndarray:
            return right_answers(self.agent, stream, rng, count)

        if stream.variant == "paper":
            return has_streak(play, stream.scene_count)
        used = self.progress.confirmations.count(stream.interval)
        if used == MOST_CONFIRMATIONS or not first_look(play, stream.scene_count, used):
            return False
        self.progress.confirmations.append(stream.interval)
        return confirmed(play, stream.scene_count, used)

    def _check(self, agent: Any, interval: int) -> None:
        rng = self._generator(_CHECKING, interval)
        check_memory_is_in_state(agent, self._test_stream(interval), rng, lambda: self.trial.reseed(0))

    def _accuracy(self, agent: Any, interval: int, scenes: int) -> float:
        stream = self._test_stream(interval)
        right = right_answers(
            agent, stream, self._generator(_REPORTING, interval), -(-scenes // stream.scene_count)
        )
        return float(right.mean() / stream.scene_count)

    def _test_stream(self, interval: int) -> SceneStream:
        return replace(self.task.test_stream, interval=interval)

    def _generator(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.trial.seed, spawn_key=purpose))

    def _new_agent(self) -> Any:
        return self.trial.make_agent(self.task.stream.observation_space, self.task.stream.action_space)

    def _save(self) -> None:
        self.clock.add_to(self.progress)
        arrays = {
            f"{role}/{name}": array
            for role, agent in (("agent", self.agent), ("kept", self.kept))
            for name, array in (weights_of(agent) or {}).items()
        }
        self.trial.checkpoint.save({"progress": asdict(self.progress), "ladder": asdict(self.ladder)}, arrays)

    def _restore(self, saved: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        self.progress, self.ladder = _Progress(**saved["progress"]), Ladder(**saved["ladder"])
        self.kept = self._new_agent() if self.progress.levels else None
        for role, agent in ("agent/", self.agent), ("kept/", self.kept):
            if agent is not None:
                own = {
                    name.removeprefix(role): array for name, array in arrays.items() if name.startswith(role)
                }
                agent.load_state_dict(own)

    def _rescue(self) -> str:
        weights = weights_of(self.kept)
        path = self.trial.checkpoint.rescue(weights) if weights else None
        return f" The weights that passed R = {self.ladder.passed} are in {path}." if path else ""
