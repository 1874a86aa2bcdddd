"""Experience replay with asymmetric cross-entropy, ER-ACE (Caccia et al., 2022)."""

import torch
from torch import Tensor

from kenyon.baselines.gradient.networks import logit_error, restricted
from kenyon.baselines.gradient.rehearsal import Rehearsal
from kenyon.baselines.settings import Positive


class ERACE(Rehearsal):
    """Replay in which a new batch competes only among its own classes, and replayed samples among all."""

    learning_rate: Positive = 0.1

    def gradient(self, x: Tensor, y: Tensor) -> Tensor:
        self.store(x=x, y=y)
        old = self.recall()
        logits, backward = self.network.forward(torch.cat([x, old["x"]]))
        new_error = logit_error(restricted(logits[: len(y)], y), y)
        return backward(torch.cat([new_error, logit_error(logits[len(y) :], old["y"])]) / 2)
