"""Experience replay from a reservoir (Chaudhry et al., 2019)."""

import torch
from torch import Tensor

from kenyon.baselines.gradient.rehearsal import Rehearsal
from kenyon.baselines.settings import Positive


class Replay(Rehearsal):
    """Joins each new batch with `replay_size` samples from a uniform buffer of the past."""

    learning_rate: Positive = 0.1

    def gradient(self, x: Tensor, y: Tensor) -> Tensor:
        old = self.recall() if self.buffer else {"x": x[:0], "y": y[:0]}
        self.store(x=x, y=y)
        return super().gradient(torch.cat([x, old["x"]]), torch.cat([y, old["y"]]))
