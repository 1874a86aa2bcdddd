"""Elastic weight consolidation (Kirkpatrick et al., 2017)."""

import torch
from torch import Tensor

from kenyon.baselines.gradient.anchored import Anchored
from kenyon.baselines.settings import Positive, Strength
from kenyon.envs.classes.stream import ClassExperience


class EWC(Anchored):
    """Holds weights where each past experience left them, in proportion to their Fisher information."""

    learning_rate: Positive = 0.001
    strength: Strength = 30_000.0

    def gradient(self, x: Tensor, y: Tensor) -> Tensor:
        return self.add_pull(super().gradient(x, y))

    def learn(self, experience: ClassExperience) -> None:
        super().learn(experience)
        fisher = self.fisher(experience)
        # One quadratic per experience sums to a single one, centred on the weighted mean of their anchors.
        self.importance += fisher
        self.anchor.lerp_(self.network.weights, (fisher / self.importance).nan_to_num_())

    def fisher(self, experience: ClassExperience) -> Tensor:
        """The empirical Fisher diagonal: the mean of squared gradients, taken sample by sample."""
        total = torch.zeros_like(self.network.weights)
        for batch in experience.batches(self.batch_size):
            x, y = map(self.tensor, batch)
            sample_errors = len(y) * self.error(self.network.predict(x), x, y)
            total += self.network.squared_gradients(x, sample_errors)
        return total / len(experience)
