"""GDumb: a greedy sampler and a dumb learner."""

import math
from collections.abc import Iterator

import numpy as np

from kenyon.agents.scaling import Batch
from kenyon.baselines.gradient.buffers import BalancedBuffer, buffer_size_setting
from kenyon.baselines.models import MAX_COUNT
from kenyon.baselines.training import GradientAgent
from kenyon.envs.classes.stream import ClassExperience
from kenyon.envs.settings import setting


class GDumb(GradientAgent):
    """Keeps a class-balanced buffer, and after each experience trains a new network on it alone."""

    display_name = "GDumb"
    reference = "Prabhu, Torr and Dokania (2020), GDumb: a simple approach that questions our progress"
    saved = ("buffer",)

    learning_rate: float = 0.03
    epochs: int = setting(15, "Passes over the buffer", ge=1, le=MAX_COUNT)
    buffer_size: int = buffer_size_setting()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.buffer = BalancedBuffer(self.buffer_size, x=self.observation_space)

    def before_experience(self, experience: ClassExperience) -> None:
        for x, y in self.one_pass(experience, 1024):
            self.buffer.add(x=x, y=y)
        self.network = self.new_network()

    def steps_in(self, experience: ClassExperience) -> int:
        return self.epochs * math.ceil(len(self.buffer) / self.batch_size)

    def batches(self, experience: ClassExperience) -> Iterator[Batch]:
        for _ in range(self.epochs):
            order = self.rng.permutation(len(self.buffer))
            for rows in np.split(order, range(self.batch_size, len(order), self.batch_size)):
                batch = self.buffer.rows(rows)
                yield batch["x"], batch["y"]
