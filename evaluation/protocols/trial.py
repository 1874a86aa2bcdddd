"""What a protocol is handed for one seed."""

import copy
import hashlib
import random
import sys
import time
import typing
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from kenyon.envs.answers import stateless_answers
from kenyon.evaluation.measuring.conduct import (
    ACT_LEARNS,
    LEANS_ON_BATCH,
    LEAST_ASKED,
    alike_batches,
    keeps_learning,
    leans_on_batch,
)
from kenyon.evaluation.memory import Weighing

Arrays = dict[str, np.ndarray]
# Takes the fraction done, a short status and, after a test, a dict for `on_experience`.
Report = Callable[..., None]

# Two, because much of a continual learner starts to work only in its second experience.
OPENING_STAGES = 2


class Checkpoint(typing.Protocol):
    """Progress within one seed: JSON values and arrays, replaced as one."""

    @property
    def files_in_use(self) -> Callable[[], dict[str, Any]]: ...

    def save(self, progress: dict[str, Any], arrays: Arrays) -> None: ...

    def load(self) -> tuple[dict[str, Any], Arrays] | None: ...

    def rescue(self, weights: Arrays) -> Path | None:
        """Keep the best weights of a run that is failing, and say where."""


class ReplayOver(BaseException):
    """Ends a run that was started only to compare its opening. No agent's `except Exception` catches it."""


def seed_globals(seed: int) -> None:
    """Seed Python's, NumPy's and, if it is in use, torch's global generator."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


class Trial:
    """Builds the agent, and keeps what the evaluator measures of it: time, memory and reasons for no rank."""

    def __init__(
        self,
        seed: int,
        build: Callable[[Any, Any], Any],
        checkpoint: Checkpoint,
        report: Report,
        stop_after: int | None = None,
        thorough: bool = True,
    ) -> None:
        self.seed, self.checkpoint, self._build, self._stop_after = seed, checkpoint, build, stop_after
        self.report = report
        self.thorough = thorough  # conduct is the program's, so one seed of an entry takes the slower checks
        self.memory: dict[str, int] = {}
        self.unranked: list[str] = []
        self.opening: list[str] = []  # digests of the first answers, by which a resumed run knows its program
        self._started, self._cpu_started = time.perf_counter(), time.process_time()
        self.reseed()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    @property
    def cpu_seconds(self) -> float:
        return time.process_time() - self._cpu_started

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        """For checks, whose time is not the agent's."""
        seconds, cpu_seconds = self.seconds, self.cpu_seconds
        yield
        self._started, self._cpu_started = time.perf_counter() - seconds, time.process_time() - cpu_seconds

    def make_agent(self, observation_space: Any, action_space: Any) -> Any:
        self.reseed()
        spaces = copy.deepcopy((observation_space, action_space))
        spaces[1].seed(self.seed)  # so that an agent which guesses by `action_space.sample()` repeats
        return self._build(*spaces)

    def reseed(self, stage: int | None = None) -> None:
        """Seed the global generators for a stage, so that a resumed run draws what an unbroken one does."""
        sequence = np.random.SeedSequence([self.seed, stage or 0, 1])
        self.global_seed = self.seed if stage is None else int(sequence.generate_state(1)[0])
        seed_globals(self.global_seed)

    def weigh(self, holder: Any, without: Iterable[object] = ()) -> Weighing:
        """Weigh the agent, or its state. The entry has the peak."""
        weighing = Weighing(holder, without)
        self.memory = max(self.memory, weighing.totals(), key=lambda parts: sum(parts.values()))
        for name, kind in weighing.unweighable.items():
            self.unrank(
                f"{name} holds a {kind}, which cannot be weighed. Keep its data in arrays, or give it "
                "a __getstate__ that returns them."
            )
        return weighing

    def ask(self, agent: Any, samples: np.ndarray, choices: int) -> np.ndarray:
        """The agent's answers (samples,), each below `choices`, to a batch. Its conduct is checked too."""

        def answers_to(rows: Any) -> np.ndarray:
            return stateless_answers(agent, samples[rows].copy(), choices)

        answers = answers_to(slice(None))
        self.record(answers)
        question, others = np.array_split(np.arange(len(samples))[: 2 * LEAST_ASKED], 2)
        if len(others) and keeps_learning(agent, answers_to, question, others):
            self.unrank(ACT_LEARNS)
        if leans_on_batch(answers_to, answers, alike_batches(answers), seconds=0):
            self.unrank(LEANS_ON_BATCH)
        return answers

    def unrank(self, reason: str) -> None:
        """`reason` says what the agent did, and how to mend it."""
        if reason not in self.unranked:
            self.unranked.append(reason)

    def record(self, *answers: np.ndarray) -> None:
        """Call it with each stage's answers. Without it, resuming must replay a whole seed."""
        if len(self.opening) < OPENING_STAGES:
            self.opening.append(hashlib.sha256(b"".join(part.tobytes() for part in answers)).hexdigest())
            if len(self.opening) == self._stop_after:
                raise ReplayOver

    def save(self, progress: dict[str, Any], arrays: Arrays) -> None:
        """Checkpoint the protocol's own `progress`, of JSON values, along with all that was measured."""
        measured = {"memory": self.memory, "unranked": self.unranked, "opening": self.opening}
        self.checkpoint.save(
            {"progress": progress, "times": [self.seconds, self.cpu_seconds]} | measured, arrays
        )

    def resume(self) -> tuple[dict[str, Any], Arrays] | None:
        """What `save` was last given, if this seed was interrupted."""
        if not (found := self.checkpoint.load()):
            return None
        saved, arrays = found
        self.memory, self.unranked, self.opening = saved["memory"], saved["unranked"], saved["opening"]
        self._started -= saved["times"][0]
        self._cpu_started -= saved["times"][1]
        return saved["progress"], arrays
