"""Averaged gradient episodic memory, A-GEM."""

import copy

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from kenyon.baselines.gradient.buffers import Reservoir, buffer_size_setting, replay_size_setting
from kenyon.baselines.gradient.losses import flat
from kenyon.baselines.training import GradientAgent
from kenyon.envs.classes.stream import ClassExperience


class AGEM(GradientAgent):
    """Removes from each step the part that would raise the loss on samples of earlier experiences."""

    display_name = "A-GEM"
    reference = "Chaudhry et al. (2019), Efficient lifelong learning with A-GEM"
    saved = ("buffer",)

    learning_rate: float = 0.001
    buffer_size: int = buffer_size_setting()
    replay_size: int = replay_size_setting(256)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.buffer = Reservoir(self.buffer_size, self.device, x=self.observation_space)

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        if self.first_epoch:
            self.buffer.add(self.rng, x=x, y=y)
        return cross_entropy(self.network(x), y)

    def before_experience(self, experience: ClassExperience) -> None:
        self.earlier = copy.deepcopy(self.buffer)

    def before_update(self) -> None:
        if not self.earlier:
            return
        old = self.earlier.draw(self.rng, self.replay_size)
        used = [parameter for parameter in self.parameters() if parameter.grad is not None]
        old_loss = cross_entropy(self.network(old["x"]), old["y"])
        references = torch.autograd.grad(old_loss, used, materialize_grads=True)
        gradients = [parameter.grad for parameter in used if parameter.grad is not None]
        conflict, norm = flat(gradients) @ flat(references), flat(references).square().sum()
        if conflict < 0 < norm:
            for gradient, reference in zip(gradients, references, strict=True):
                gradient -= conflict / norm * reference

    def after_experience(self, experience: ClassExperience) -> None:
        del self.earlier
