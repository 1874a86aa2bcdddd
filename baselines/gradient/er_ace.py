"""Experience replay with asymmetric cross-entropy, ER-ACE."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from kenyon.baselines.gradient.buffers import Reservoir, buffer_size_setting, replay_size_setting
from kenyon.baselines.gradient.losses import cross_entropy_among
from kenyon.baselines.training import GradientAgent


class ERACE(GradientAgent):
    """Replay in which a new batch competes only among its own classes, and replayed samples among all."""

    display_name = "ER-ACE"
    reference = "Caccia et al. (2022), New insights on reducing abrupt representation change"
    saved = ("buffer",)

    learning_rate: float = 0.1
    buffer_size: int = buffer_size_setting()
    replay_size: int = replay_size_setting()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.buffer = Reservoir(self.buffer_size, self.device, x=self.observation_space)

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        if self.first_epoch:
            self.buffer.add(self.rng, x=x, y=y)
        old = self.buffer.draw(self.rng, self.replay_size)
        logits, old_logits = self.network(torch.cat([x, old["x"]])).tensor_split([len(y)])
        return (cross_entropy_among(logits, y, classes=y) + cross_entropy(old_logits, old["y"])) / 2
