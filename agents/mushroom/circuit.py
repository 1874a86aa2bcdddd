"""What every agent with a Kenyon-cell layer and a readout shares."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from kenyon.agents.kernels.winners import Codes
from kenyon.agents.mushroom.base import CHUNK_VALUES, SAVED_COPIES, FeatureAgent
from kenyon.agents.mushroom.encoders import DenseEncoder, SparseEncoder, random_wiring
from kenyon.agents.mushroom.synapses import Synapses
from kenyon.agents.scoring import CLEAR_LEAD
from kenyon.data.errors import UserError
from kenyon.envs.classes.stream import ClassExperience
from kenyon.envs.settings import setting

MAX_FEATURES = 2**16  # the wiring names a feature in 16 bits
MAX_FAN_IN = 1024  # leaves each input 63 levels of a 16-bit sum
MAX_COUNT = 10**6  # of cells, epochs, steps, or samples in a waking batch
MAX_WINNERS = 2**15
_FEW_FEATURES = 60


class Circuit(FeatureAgent):
    """A subclass adds `learn`, which trains `readout` on what `encoded` yields."""

    saved = (*FeatureAgent.saved, "seen")
    remedy = "Lower cells or density, or use fewer classes or features."

    cells: int = setting(20_480, "Kenyon cells", ge=1, le=MAX_COUNT)
    density: float = setting(0.1, "the share of the features that each cell adds up", ge=0, le=1)
    sparsity: float = setting(0.01, "the share of the cells that fire", ge=0, le=1)

    def build(self) -> None:
        if self.features > MAX_FEATURES:
            raise UserError(f"A sample may have {MAX_FEATURES:,} features, not {self.features:,}. Embed it.")
        if self.fan_in > MAX_FAN_IN:
            raise UserError(f"A cell may have {MAX_FAN_IN:,} inputs, not {self.fan_in:,}. Lower density.")
        self.encoder = self.new_encoder()
        self.readout = self.new_readout()
        self.seen = np.zeros(self.classes, bool)

    @property
    def fan_in(self) -> int:
        # Cells with one or two of a few features would mostly be copies of each other.
        least = min(int(self.density * _FEW_FEATURES), self.features // 2)
        return max(1, least, int(self.density * self.features))

    @property
    def winners(self) -> int:
        return max(1, int(self.sparsity * self.cells))

    @property
    def chunk_size(self) -> int:
        return max(1, min(1024, super().chunk_size, CHUNK_VALUES // self.encoder.winners))

    def peak_bytes(self) -> int:
        return SAVED_COPIES * self.cells * (2 * self.fan_in + 4 * self.classes)

    def new_wiring(self) -> np.ndarray:
        """The features that each cell adds up: (cells, fan-in)."""
        return random_wiring(self.features, self.cells, self.fan_in, self.seed)

    def new_encoder(self) -> SparseEncoder | DenseEncoder:
        if self.winners > MAX_WINNERS:
            raise UserError(f"A code can have at most {MAX_WINNERS:,} active cells. Lower cells or sparsity.")
        return SparseEncoder(self.new_wiring(), self.features, self.winners)

    def new_readout(self) -> Any:
        return Synapses(np.zeros((self.cells, self.classes), np.float32))

    def encoded(
        self, experience: ClassExperience, batch_size: int = 1, epochs: int = 1
    ) -> Iterator[tuple[Codes, np.ndarray]]:
        """Each epoch's codes and labels, in chunks that hold whole batches."""
        sample_bytes = 12 * self.features + 16 * self.encoder.winners + 4 * self.classes + 500
        batch_bytes = sample_bytes * max(0, min(batch_size, len(experience)) - self.chunk_size)
        self.require_room(batch_bytes, "Lower batch_size.")
        caches = epochs > 1 and batch_bytes + sample_bytes * len(experience) <= self.spare_bytes()
        encode = _cached(self._encode) if caches else self._encode
        for _ in range(epochs):
            for x, y in experience.batches(batch_size * max(1, self.chunk_size // batch_size)):
                if not self.seen.any():
                    self.calibrate(x[: self.chunk_size])
                self.seen[y] = True
                yield encode(x), y

    def _encode(self, x: np.ndarray) -> Codes:
        return self.encoder(self.rows(x))

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self.readout.outputs(self.encoder(x))

    def score_temperature(self, scores: np.ndarray) -> float | np.ndarray:
        return scores.max(axis=1, keepdims=True) / CLEAR_LEAD  # a local rule's sums have no set scale

    def arrays(self) -> dict[str, Any]:
        return super().arrays() | self.encoder.arrays() | self.readout.arrays()

    def before_loading(self, saved: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        saved = super().before_loading(saved)
        if np.max(saved.get("wiring", 0)) >= self.features:
            raise UserError(f"The saved weights are wired to more than {self.features} features.")
        wiring = saved.get("wiring", np.empty(0))
        # Weights may have been saved with fewer inputs to a cell than it would get today.
        if "wiring" in self.arrays() and wiring.shape in {(self.cells, n) for n in range(1, self.fan_in)}:
            self.encoder = SparseEncoder(wiring.copy(), self.features, self.winners)
        return self.readout.before_loading(saved)


def _cached(encode: Callable[[np.ndarray], Codes]) -> Callable[[np.ndarray], Codes]:
    """Looks up the codes of samples that it has met, which makes later epochs cheap."""
    known: dict[bytes, tuple[np.ndarray, ...]] = {}

    def look_up(x: np.ndarray) -> Codes:
        keys = [sample.tobytes() for sample in x]
        if not all(key in known for key in keys):
            known.update(zip(keys, zip(*encode(x), strict=True), strict=True))
        return Codes(*map(np.array, zip(*(known[key] for key in keys), strict=True)))

    return look_up
