"""GDumb (Prabhu, Torr and Dokania, 2020)."""

import numpy as np

from kenyon.baselines.gradient.buffers import balanced_rows
from kenyon.baselines.settings import Count, Positive
from kenyon.baselines.training import GradientAgent
from kenyon.envs.classes.stream import ClassExperience


class GDumb(GradientAgent):
    """Keeps a class-balanced buffer, and after each experience trains a new network on it alone.

    `epochs` counts passes over the buffer.
    """

    learning_rate: Positive = 0.01
    epochs: Count = 45
    buffer_size: Count = 2000

    def __post_init__(self) -> None:
        super().__post_init__()
        self.x = np.empty((0, *self.observation_space.shape), np.float32)
        self.y = np.empty(0, np.int64)

    def fit(self, experience: ClassExperience) -> None:
        for new_x, new_y in experience.batches(self.buffer_size):
            x, y = np.concatenate([self.x, new_x]), np.concatenate([self.y, new_y])
            kept = balanced_rows(y, self.buffer_size)
            self.x, self.y = x[kept], y[kept]

        self.network = self.new_network()
        self.network.expect(int(self.y.max()))
        for _ in range(self.epochs):
            order = self.rng.permutation(len(self.y))
            for rows in np.split(order, range(self.batch_size, len(order), self.batch_size)):
                self.step(self.tensor(self.x[rows]), self.tensor(self.y[rows]))

    def state_dict(self) -> dict[str, np.ndarray]:
        return super().state_dict() | {"x": self.x.copy(), "y": self.y.copy()}

    def load_state_dict(self, arrays: dict[str, np.ndarray]) -> None:
        super().load_state_dict(arrays)
        self.x, self.y = arrays["x"].copy(), arrays["y"].copy()
