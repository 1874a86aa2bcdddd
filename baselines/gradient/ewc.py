"""Elastic weight consolidation."""

import torch
from torch import Tensor, nn

from kenyon.baselines.gradient.losses import (
    cross_entropy_among,
    flat,
    flat_gradient,
    quadratic_penalty,
    restrict_loss_setting,
    stiffness,
)
from kenyon.baselines.models import MAX_FACTOR
from kenyon.baselines.networks import LINEAR, MLP
from kenyon.baselines.training import GradientAgent
from kenyon.envs.classes.stream import ClassExperience
from kenyon.envs.settings import setting


class EWC(GradientAgent):
    """Holds weights where each past experience left them, in proportion to their Fisher information."""

    display_name = "EWC"
    reference = "Kirkpatrick et al. (2017), Overcoming catastrophic forgetting in neural networks"
    saved = ("importance", "anchor")

    learning_rate: float = 0.003
    strength: float = setting(100.0, "The weight of the penalty: the paper's λ", ge=0, le=MAX_FACTOR)
    restrict_loss: bool = restrict_loss_setting()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.anchor = flat(self.parameters()).detach()
        self.importance = torch.zeros_like(self.anchor)

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        penalty = quadratic_penalty(self.parameters(), self.anchor, self.stiffness)
        return self.task_loss(self.network(x), y) + penalty

    def task_loss(self, logits: Tensor, y: Tensor) -> Tensor:
        return cross_entropy_among(logits, y, self.current_classes if self.restrict_loss else None)

    def before_experience(self, experience: ClassExperience) -> None:
        self.stiffness = stiffness(self.importance, self.strength, self.learning_rate)

    def after_experience(self, experience: ClassExperience) -> None:
        del self.stiffness
        fisher = torch.zeros_like(self.importance)
        for x, y in self.one_pass(experience, 256):
            fisher += self.squared_gradients(self.tensor(x), self.tensor(y)) / len(experience)
        # One quadratic per experience sums to a single one, centred on the weighted mean of their anchors.
        self.importance += fisher
        self.anchor.lerp_(flat(self.parameters()).detach(), (fisher / self.importance).nan_to_num_())

    def squared_gradients(self, x: Tensor, y: Tensor) -> Tensor:
        """The sum over samples of each one's squared gradient: n × the empirical Fisher diagonal."""
        if self.model in (LINEAR, MLP):
            return self._squared_gradients_by_layer(x, y)
        total = torch.zeros_like(self.importance)
        for sample, label in zip(x.split(1), y.split(1), strict=True):
            total += flat_gradient(self.task_loss(self.network(sample), label), self.parameters()).square()
        return total

    def _squared_gradients_by_layer(self, x: Tensor, y: Tensor) -> Tensor:
        """A sample's gradient is an outer product, and so is its square: one product serves the batch."""
        inputs, outputs = [], []
        for layer in self.network.children():
            before, x = x, layer(x)
            if isinstance(layer, nn.Linear):
                inputs.append(before.detach())
                outputs.append(x)
        squares = map(torch.square, torch.autograd.grad(len(y) * self.task_loss(x, y), outputs))
        pairs = zip(squares, inputs, strict=True)
        return flat(part for square, before in pairs for part in (square.T @ before.square(), square.sum(0)))
