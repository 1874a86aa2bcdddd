"""Averaged gradient episodic memory, A-GEM (Chaudhry et al., 2019)."""

import torch
from torch import Tensor

from kenyon.baselines.gradient.rehearsal import Rehearsal
from kenyon.baselines.settings import Positive


class AGEM(Rehearsal):
    """Removes from each step the part that would raise the loss on stored samples of old classes."""

    learning_rate: Positive = 0.3

    def gradient(self, x: Tensor, y: Tensor) -> Tensor:
        gradient = super().gradient(x, y)
        self.store(x=x, y=y)
        stored = self.recall()
        old = torch.isin(stored["y"], y.new_tensor(self.current_classes), invert=True)
        if old.any():
            reference = super().gradient(stored["x"][old], stored["y"][old])
            conflict, norm = gradient @ reference, reference @ reference
            if conflict < 0 < norm:
                gradient -= conflict / norm * reference
        return gradient
