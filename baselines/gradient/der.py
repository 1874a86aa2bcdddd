"""Dark experience replay, DER++ (Buzzega et al., 2020)."""

import torch
from torch import Tensor

from kenyon.baselines.gradient.networks import logit_error
from kenyon.baselines.gradient.rehearsal import Rehearsal
from kenyon.baselines.settings import Positive, Strength


class DER(Rehearsal):
    """Replays samples against both their labels and the logits they had when stored (DER++).

    A replayed sample costs alpha × the squared distance to its stored logits + beta × its cross-entropy.
    """

    learning_rate: Positive = 0.03
    alpha: Strength = 0.01
    beta: Strength = 4.0

    def gradient(self, x: Tensor, y: Tensor) -> Tensor:
        old = self.recall() if self.buffer else None
        logits, backward = self.network.forward(torch.cat([x, old["x"]]) if old else x)
        new_logits, old_logits = logits[: len(y)], logits[len(y) :]
        errors = [logit_error(new_logits, y)]
        if old:
            drift = 2 * (old_logits - old["logits"]) / len(old_logits)
            errors.append(self.alpha * drift + self.beta * logit_error(old_logits, old["y"]))
        self.store(x=x, y=y, logits=new_logits)
        return backward(torch.cat(errors))
