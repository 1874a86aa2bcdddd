"""The training loop of every gradient baseline: `torch.optim` on the loss that a method states."""

import math
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from kenyon.agents.scaling import Batch
from kenyon.baselines.augmentation import Augmentation, Transforms
from kenyon.baselines.gradient.buffers import Buffer
from kenyon.baselines.models import TrainedModel, check_finite
from kenyon.baselines.networks import compute_in_bfloat16
from kenyon.baselines.optimizers import SCHEDULES, Schedule
from kenyon.envs import UserError
from kenyon.envs.classes.stream import ClassExperience
from kenyon.envs.settings import setting

STEPS_BETWEEN_CHECKS = 100


class GradientAgent(TrainedModel):
    """A method states its `loss` on `self.network`, a torch module, and fills in any of the four hooks.

    `saved` names the tensors and buffers that a resumed run needs besides the network.
    """

    version = 2

    schedule: Schedule = setting("constant", "The rate within each experience: constant, linear or cosine")
    augment: Transforms | None = setting(None, "torchvision's transforms: names, or each name's arguments")
    precision: Literal["float32", "bfloat16"] = setting("float32", "Of the network's sums, not its weights")

    def __post_init__(self) -> None:
        for name in ("error", "gradient"):
            if callable(getattr(self, name, None)):
                raise UserError(
                    f"{type(self).__name__} defines `{name}`, which GradientAgent no longer calls. Replace "
                    "it with `loss(self, x, y)`, which returns the loss itself, such as "
                    "`torch.nn.functional.cross_entropy(self.network(x), y)`."
                )
        super().__post_init__()
        self.network = self.new_network()
        if self.precision == "bfloat16":
            compute_in_bfloat16(self.network)
        self.augmentation = Augmentation(self.augment, self.observation_space.shape) if self.augment else None

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        """The scalar to descend, for inputs (n, ...) and labels (n,)."""
        return cross_entropy(self.network(x), y)

    def before_experience(self, experience: ClassExperience) -> None:
        """Runs before an experience's first step."""

    def before_update(self) -> None:
        """Runs once the gradients are in the parameters' `grad`."""

    def after_update(self) -> None:
        """Runs once the optimiser has moved the parameters."""

    def after_experience(self, experience: ClassExperience) -> None:
        """Runs after an experience's last step, with the network in eval mode."""

    def new_optimizer(self) -> torch.optim.Optimizer:
        """Each experience gets a new one."""
        return self.optimizer_of(self.parameters())

    def batches(self, experience: ClassExperience) -> Iterator[Batch]:
        """The inputs and labels of each step."""
        for epoch in range(self.epochs_for(experience)):
            self.first_epoch = epoch == 0
            yield from self.one_pass(experience, self.batch_size)

    def steps_in(self, experience: ClassExperience) -> int:
        """How many `batches` gives. A schedule falls to zero over these."""
        return self.epochs_for(experience) * math.ceil(len(experience) / self.batch_size)

    def as_trained_on(self, x: Tensor) -> Tensor:
        """The batch `x` as the network has just been shown it, with any augmentation."""
        return (
            x if self.augmentation is None or self.augmentation.latest is None else self.augmentation.latest
        )

    def pretrained_weights(self) -> list[Tensor]:
        return list(self.network.parameters()) if self.pretrained else []

    def learn(self, experience: ClassExperience) -> None:
        # A generator for each experience, so that a resumed run draws what an unbroken one does.
        self.rng = np.random.default_rng([self.seed, experience.index])
        self.current_classes = list(experience.classes)
        self.before_experience(experience)
        with self.augmentation.before(self.network) if self.augmentation else nullcontext():
            self._train(experience)
        check_finite(self.network.eval(), experience.index)
        self.after_experience(experience)
        self.is_old[self.current_classes] = True
        for buffer in self._buffers():
            buffer.trim()

    def _train(self, experience: ClassExperience) -> None:
        optimizer = self.new_optimizer()
        rates, steps = [group["lr"] for group in optimizer.param_groups], self.steps_in(experience)
        self.network.train()
        for step, (x, y) in enumerate(self.batches(experience)):
            if self.schedule != "constant":
                if step == steps:
                    raise UserError(f"`batches` gives more than {steps:,} steps. Define `steps_in` to match.")
                for group, rate in zip(optimizer.param_groups, rates, strict=True):
                    group["lr"] = rate * SCHEDULES[self.schedule](step / steps)
            (loss := self.loss(self.tensor(x), self.tensor(y))).backward()
            if step % STEPS_BETWEEN_CHECKS == 0 and not loss.isfinite():  # an experience can take hours
                check_finite(self.network, experience.index)
            self.before_update()
            optimizer.step()
            optimizer.zero_grad()
            self.after_update()

    @torch.no_grad()
    def class_scores(self, observations: np.ndarray) -> np.ndarray:
        return self.network.eval()(self.tensor(self.inputs(observations))).numpy(force=True)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def parameters(self) -> list[Tensor]:
        """Those of the network that are trained."""
        return [parameter for parameter in self.network.parameters() if parameter.requires_grad]

    def arrays(self) -> dict[str, Any]:
        arrays = self.network.state_dict(prefix="network.") | {"is_old": self.is_old}
        for name, part in super().arrays().items():
            arrays |= part.arrays() if isinstance(part, Buffer) else {name: part}
        return arrays | (self.scaling.arrays() if self.scaling else {})

    def before_loading(self, saved: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        for buffer in self._buffers():
            saved = buffer.before_loading(saved)
        saved = {"is_old": np.ones_like(self.is_old), **saved}  # version 1 did not save it
        return self.scaling.completed(saved) if self.scaling else saved

    def _buffers(self) -> list[Buffer]:
        return [part for part in vars(self).values() if isinstance(part, Buffer)]
