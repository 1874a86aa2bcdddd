"""What the methods with a reservoir of past samples share."""

import numpy as np
from torch import Tensor

from kenyon.baselines.gradient.buffers import Reservoir
from kenyon.baselines.settings import Count
from kenyon.baselines.training import GradientAgent
from kenyon.envs.classes.stream import ClassExperience


class Rehearsal(GradientAgent):
    buffer_size: Count = 2000
    replay_size: Count = 32

    def __post_init__(self) -> None:
        super().__post_init__()
        self.buffer = Reservoir(self.buffer_size)

    def learn(self, experience: ClassExperience) -> None:
        super().learn(experience)
        self.buffer.trim()

    def store(self, **batch: Tensor) -> None:
        if self.first_epoch:  # each sample is offered once
            self.buffer.add(self.rng, **{name: rows.cpu().numpy() for name, rows in batch.items()})

    def recall(self) -> dict[str, Tensor]:
        return {
            name: self.tensor(rows) for name, rows in self.buffer.draw(self.rng, self.replay_size).items()
        }

    def state_dict(self) -> dict[str, np.ndarray]:
        columns = {f"buffer.{name}": column.copy() for name, column in self.buffer.columns.items()}
        return super().state_dict() | columns | {"seen": np.array([self.buffer.seen])}

    def load_state_dict(self, arrays: dict[str, np.ndarray]) -> None:
        super().load_state_dict(arrays)
        self.buffer.seen = int(arrays["seen"][0])
        self.buffer.columns = {
            name.removeprefix("buffer."): column.copy()
            for name, column in arrays.items()
            if name.startswith("buffer.")
        }
