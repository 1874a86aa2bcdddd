"""Fine-tuning: train on each experience in turn, with no defence against forgetting."""

from torch import Tensor

from kenyon.baselines.gradient.networks import logit_error, restricted
from kenyon.baselines.training import GradientAgent


class Finetune(GradientAgent):
    """SGD on each experience in turn: the lower bound.

    With `restrict_loss` the softmax spans only the current classes, so old outputs are not pushed down.
    """

    restrict_loss: bool = False

    def error(self, logits: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return logit_error(restricted(logits, self.current_classes) if self.restrict_loss else logits, y)
