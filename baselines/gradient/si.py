"""Synaptic intelligence."""

import torch
from torch import Tensor

from kenyon.baselines.gradient.losses import (
    cross_entropy_among,
    flat,
    flat_gradient,
    quadratic_penalty,
    restrict_loss_setting,
    stiffness,
)
from kenyon.baselines.models import MAX_FACTOR
from kenyon.baselines.training import GradientAgent
from kenyon.envs.classes.stream import ClassExperience
from kenyon.envs.settings import setting


class SI(GradientAgent):
    """Holds each weight in proportion to how much its past movement lowered the loss."""

    display_name = "SI"
    reference = "Zenke, Poole and Ganguli (2017), Continual learning through synaptic intelligence"
    saved = ("importance", "anchor")

    learning_rate: float = 0.003
    strength: float = setting(1000.0, "The weight of the penalty: twice the paper's c", ge=0, le=MAX_FACTOR)
    damping: float = setting(0.1, "Added to a weight's squared movement: the paper's ξ", gt=0, le=MAX_FACTOR)
    restrict_loss: bool = restrict_loss_setting()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.anchor = flat(self.parameters()).detach()
        self.importance = torch.zeros_like(self.anchor)

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        loss = cross_entropy_among(self.network(x), y, self.current_classes if self.restrict_loss else None)
        self.task_gradient = flat_gradient(loss, self.parameters())
        return loss + quadratic_penalty(self.parameters(), self.anchor, self.stiffness)

    def before_experience(self, experience: ClassExperience) -> None:
        self.stiffness = stiffness(self.importance, self.strength, self.learning_rate)
        self.path_integral = torch.zeros_like(self.importance)
        self.weights = flat(self.parameters()).detach()

    def after_update(self) -> None:
        before, self.weights = self.weights, flat(self.parameters()).detach()
        self.path_integral -= self.task_gradient * (self.weights - before)

    def after_experience(self, experience: ClassExperience) -> None:
        # A negative importance would push its weight away from the anchor.
        self.importance += self.path_integral.clamp(min=0) / (
            (self.weights - self.anchor) ** 2 + self.damping
        )
        self.anchor = self.weights
        del self.stiffness, self.path_integral, self.weights, self.task_gradient
