"""What every agent with a Kenyon-cell layer and a readout shares."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from kenyon.agents.mushroom.dense import DenseEncoder
from kenyon.agents.mushroom.encoder import Encoder
from kenyon.agents.mushroom.limits import MAX_BYTES, load_in_place
from kenyon.agents.mushroom.synapses import Synapses
from kenyon.agents.mushroom.winners import Codes
from kenyon.data.errors import UserError
from kenyon.envs.classes.stream import ClassExperience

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
        room = len(experience) * (4 * self.encoder.features + 8 * self.encoder.winners)
        encode = _remembering(self.encoder) if epochs > 1 and room <= MAX_BYTES else self.encoder
        for _ in range(epochs):
            for x, y in experience.batches(batch_size * max(1, _CHUNK // batch_size)):
                self.seen[y] = True
                yield encode(x), y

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


def _remembering(encode: Callable[[np.ndarray], Codes]) -> Callable[[np.ndarray], Codes]:
    """Looks up the codes of samples that it has met, which makes later epochs cheap."""
    known: dict[bytes, tuple[np.ndarray, ...]] = {}

    def look_up(x: np.ndarray) -> Codes:
        keys = [sample.tobytes() for sample in x]
        if not all(key in known for key in keys):
            known.update(zip(keys, zip(*encode(x), strict=True), strict=True))
        return Codes(*map(np.array, zip(*(known[key] for key in keys), strict=True)))

    return look_up
