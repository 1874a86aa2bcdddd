"""Dark experience replay, DER++."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from kenyon.baselines.gradient.buffers import Reservoir, buffer_size_setting, replay_size_setting
from kenyon.baselines.models import MAX_FACTOR
from kenyon.baselines.training import GradientAgent
from kenyon.envs.settings import setting


class DER(GradientAgent):
    """Replays one batch against the logits that it had when stored, and another against its labels."""

    display_name = "DER++"
    reference = "Buzzega et al. (2020), Dark experience for general continual learning"
    saved = ("buffer",)

    learning_rate: float = 0.03
    alpha: float = setting(0.01, "The weight of the squared distance to stored logits", ge=0, le=MAX_FACTOR)
    beta: float = setting(4.0, "The weight of replayed samples' cross-entropy", ge=0, le=MAX_FACTOR)
    buffer_size: int = buffer_size_setting()
    replay_size: int = replay_size_setting()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.buffer = Reservoir(
            self.buffer_size, self.device, x=self.observation_space, logits=(self.classes,)
        )

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        dark, old = (self.buffer.draw(self.rng, self.replay_size) for _ in range(2))
        # One pass for all three, since a batch norm cannot train on a lone sample.
        parts = [x, dark["x"], old["x"]]
        logits, dark_logits, old_logits = self.network(torch.cat(parts)).split(list(map(len, parts)))
        loss = cross_entropy(logits, y)
        if self.buffer:
            loss = loss + self.alpha * (dark_logits - dark["logits"]).square().sum(1).mean()
            loss = loss + self.beta * cross_entropy(old_logits, old["y"])
        if self.first_epoch:
            self.buffer.add(self.rng, x=x, y=y, logits=logits)
        return loss
