"""Synaptic intelligence (Zenke, Poole and Ganguli, 2017)."""

import torch
from torch import Tensor

from kenyon.baselines.gradient.anchored import Anchored
from kenyon.baselines.settings import Positive, Strength
from kenyon.envs.classes.stream import ClassExperience


class SI(Anchored):
    """Holds each weight in proportion to how much its past movement lowered the loss."""

    learning_rate: Positive = 0.0003
    strength: Strength = 30_000.0
    damping: Positive = 0.1

    def learn(self, experience: ClassExperience) -> None:
        self.loss_saved = torch.zeros_like(self.importance)
        super().learn(experience)
        moved = self.network.weights - self.anchor
        # A negative importance would push its weight away from the anchor.
        self.importance += self.loss_saved.clamp(min=0) / (moved.square() + self.damping)
        self.anchor.copy_(self.network.weights)

    def gradient(self, x: Tensor, y: Tensor) -> Tensor:
        unpulled = super().gradient(x, y)
        gradient = self.add_pull(unpulled.clone())
        self.loss_saved.addcmul_(unpulled, gradient, value=self.learning_rate)
        return gradient
