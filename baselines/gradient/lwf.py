"""Learning without forgetting (Li and Hoiem, 2016)."""

import copy
from typing import ClassVar

import torch
from torch import Tensor

from kenyon.baselines.gradient.finetune import Finetune
from kenyon.baselines.gradient.networks import restricted
from kenyon.baselines.settings import Positive, Strength
from kenyon.envs.classes.stream import ClassExperience


class LwF(Finetune):
    """On new samples, keeps the old classes' softened outputs close to what they were.

    The added loss is strength × KL(teacher ‖ network), over old classes, at `temperature`.
    """

    saved: ClassVar = ("is_old",)

    learning_rate: Positive = 0.01
    strength: Strength = 10.0
    temperature: Positive = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.is_old = torch.zeros(self.classes, dtype=torch.bool, device=self.device)

    def learn(self, experience: ClassExperience) -> None:
        self.teacher = copy.deepcopy(self.network)
        super().learn(experience)
        self.is_old[self.current_classes] = True

    def error(self, logits: Tensor, x: Tensor, y: Tensor) -> Tensor:
        error = super().error(logits, x, y)
        if self.is_old.any():
            drift = self._softened(logits) - self._softened(self.teacher.predict(x))
            error += drift * (self.strength / self.temperature / len(y))
        return error

    def _softened(self, logits: Tensor) -> Tensor:
        return restricted(logits / self.temperature, self.is_old).softmax(1)
