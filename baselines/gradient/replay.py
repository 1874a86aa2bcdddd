"""Experience replay from a reservoir."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from kenyon.baselines.gradient.buffers import Reservoir, buffer_size_setting, replay_size_setting
from kenyon.baselines.training import GradientAgent


class Replay(GradientAgent):
    """Joins each new batch with `replay_size` samples from a uniform buffer of the past."""

    display_name = "Experience replay"
    reference = "Chaudhry et al. (2019), On tiny episodic memories in continual learning"
    saved = ("buffer",)

    learning_rate: float = 0.1
    buffer_size: int = buffer_size_setting()
    replay_size: int = replay_size_setting()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.buffer = Reservoir(self.buffer_size, self.device, x=self.observation_space)

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        old = self.buffer.draw(self.rng, self.replay_size)
        if self.first_epoch:  # each sample is offered once
            self.buffer.add(self.rng, x=x, y=y)
        return cross_entropy(self.network(torch.cat([x, old["x"]])), torch.cat([y, old["y"]]))
