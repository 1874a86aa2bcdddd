"""What EWC and SI share: a quadratic pull on each weight towards an anchor."""

from typing import ClassVar

import torch
from torch import Tensor

from kenyon.baselines.gradient.finetune import Finetune
from kenyon.baselines.settings import Strength


class Anchored(Finetune):
    """Adds strength / 2 × Σ importance × (weights − anchor)² to the loss."""

    saved: ClassVar = ("importance", "anchor")

    strength: Strength = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.importance = torch.zeros_like(self.network.weights)
        self.anchor = self.network.weights.clone()

    def add_pull(self, gradient: Tensor) -> Tensor:
        # Beyond this stiffness one step would overshoot the anchor, and beyond twice it SGD diverges.
        stiffness = (self.strength * self.importance).clamp_(max=1 / self.learning_rate)
        return gradient.addcmul_(stiffness, self.network.weights - self.anchor)
