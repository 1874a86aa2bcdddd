"""Fine-tuning: train on each experience in turn, with no defence against forgetting."""

from torch import Tensor

from kenyon.baselines.gradient.losses import cross_entropy_among, restrict_loss_setting
from kenyon.baselines.training import GradientAgent


class Finetune(GradientAgent):
    """SGD on each experience in turn: the lower bound."""

    display_name = "Fine-tuning"

    learning_rate: float = 0.03
    restrict_loss: bool = restrict_loss_setting()

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        return cross_entropy_among(self.network(x), y, self.current_classes if self.restrict_loss else None)
