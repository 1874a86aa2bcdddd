"""What every agent with a Kenyon-cell layer and a readout shares."""

from collections.abc import Iterator
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from kenyon.agents.mushroom.dense import DenseEncoder
from kenyon.agents.mushroom.encoder import Encoder
from kenyon.agents.mushroom.limits import load_in_place
from kenyon.agents.mushroom.synapses import Synapses
from kenyon.agents.mushroom.winners import Codes
from kenyon.data.errors import UserError
from kenyon.envs.class_stream import ClassExperience

Readout = TypeVar("Readout", bound=Synapses)

_CHUNK = 1024  # samples encoded at a time


class Circuit(Generic[Readout]):
    tasks: ClassVar[set[str]] = {"classes"}

    def __init__(self, encoder: Encoder | DenseEncoder, readout: Readout, classes: int) -> None:
        self.encoder, self.readout = encoder, readout
        self.seen = np.zeros(classes, bool)

    def encoded(
        self, experience: ClassExperience, batch_size: int = 1, epochs: int = 1
    ) -> Iterator[tuple[Codes, np.ndarray]]:
        """Each epoch's codes and labels, in chunks that hold whole batches."""
        chunk = batch_size * max(1, _CHUNK // batch_size)
        samples: list[bytes] = []
        kept = []
        for x, y in experience.batches(chunk):
            self.seen[y] = True
            codes = self.encoder(x)
            if epochs > 1:
                samples += map(np.ndarray.tobytes, x)
                kept.append(codes)
            yield codes, y
        if kept:
            # Later epochs are drawn too, so that the evaluator counts them, but their codes are looked up.
            row_of = {sample: row for row, sample in enumerate(samples)}
            cells, activity = map(np.concatenate, zip(*kept, strict=True))
            for _ in range(1, epochs):
                for x, y in experience.batches(chunk):
                    rows = [row_of[sample.tobytes()] for sample in x]
                    yield Codes(cells[rows], activity[rows]), y

    def act(self, observations: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        answers = np.empty(len(observations), np.int64)
        for start in range(0, len(observations), _CHUNK):
            part = slice(start, start + _CHUNK)
            answers[part] = self.readout.outputs(self.encoder(observations[part])).argmax(axis=1)
        return answers, state

    def state_dict(self) -> dict[str, np.ndarray]:
        return {name: array.copy() for name, array in self._state().items()}

    def load_state_dict(self, state: dict[str, np.ndarray]) -> None:
        if np.max(state.get("wiring", 0)) >= self.encoder.features:
            raise UserError(f"The saved weights are wired to more than {self.encoder.features} features.")
        load_in_place(self._state(), state)

    def _state(self) -> dict[str, np.ndarray]:
        return self.encoder.state() | self.readout.state() | {"seen": self.seen}
