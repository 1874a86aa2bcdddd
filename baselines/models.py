"""The `model` setting, and what else the gradient baselines and the Avalanche adapter have in common."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
import torch._dynamo  # the first optimiser would import it, and add a second to the first seed's time
from torch import nn

from kenyon.agents.scaling import Batch, Scaling
from kenyon.agents.scoring import ScoringAgent
from kenyon.baselines.networks import LINEAR, network_named
from kenyon.baselines.optimizers import optimizer_named
from kenyon.envs import UserError
from kenyon.envs.classes.stream import ClassExperience
from kenyon.envs.settings import setting

MIN_STEPS = 50  # under one pass over an experience of CIFAR-100
CHUNK = 256
MAX_COUNT = 10**9
MAX_FACTOR = 10**12


class TrainedModel(ScoringAgent):
    model: str = setting(LINEAR, "linear, mlp, slim-resnet18, a model of timm, or file.py:function")
    pretrained: bool = setting(False, "Start a model of timm from its pretrained weights")
    hidden_units: int = setting(512, "Of each hidden layer of mlp", ge=1, le=2**16)
    hidden_layers: int = setting(1, "Of mlp", ge=1, le=100)
    optimizer: str = setting("sgd", "The name of a class in torch.optim, in any letter case")
    optimizer_settings: dict[str, Any] | None = setting(None, 'Its other arguments, as {"momentum":0.9}')
    learning_rate: float = setting(0.01, "The optimizer's rate", gt=0, le=MAX_FACTOR)
    weight_decay: float | None = setting(None, "None: the optimizer's own default", ge=0, le=MAX_FACTOR)
    batch_size: int = setting(32, "New samples in a step", ge=1, le=MAX_COUNT)
    epochs: int | None = setting(
        None,
        f"Passes over an experience. None: one, or enough for {MIN_STEPS} steps if it brings a new class",
        ge=1,
        le=MAX_COUNT,
    )
    standardise: bool = setting(True, "Centre and scale features as in the first experience; not images")
    device: str = "cpu"

    def __post_init__(self) -> None:
        shape = self.observation_space.shape
        is_image = len(shape) == 3  # pixels are always shown in 0..1
        self.scaling = Scaling(math.prod(shape)) if self.standardise and not is_image else None
        self.is_old = np.zeros(self.classes, bool)  # the classes of earlier experiences

    def new_network(self) -> nn.Module:
        """On the device, and the same for one seed, whatever was drawn before."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.seed)
            return self.untrained_network().to(self.device)

    def untrained_network(self) -> nn.Module:
        shape, hidden = self.observation_space.shape, (self.hidden_units,) * self.hidden_layers
        return network_named(self.model, shape, self.classes, hidden, self.pretrained)

    def optimizer_of(self, parameters: Iterable[torch.Tensor]) -> torch.optim.Optimizer:
        settings = self.optimizer_settings or {}
        if settings.keys() & {"lr", "weight_decay"}:
            raise UserError("Set learning_rate and weight_decay themselves, and not in optimizer_settings.")
        decay = {} if self.weight_decay is None else {"weight_decay": self.weight_decay}
        return optimizer_named(self.optimizer, parameters, {"lr": self.learning_rate, **decay, **settings})

    def inputs(self, observations: np.ndarray) -> np.ndarray:
        """Samples (n, ...) as the network takes them."""
        return self.scaling.centred(observations) if self.scaling else observations

    def one_pass(self, experience: ClassExperience, size: int) -> Iterator[Batch]:
        """Batches of network inputs and labels."""
        # Many batches are drawn and scaled at once, which costs far less than one at a time.
        chunks = experience.batches(size * math.ceil(CHUNK / size))
        for observations, y in self.scaling.fitting(chunks) if self.scaling else chunks:
            x = self.inputs(observations)
            for start in range(0, len(y), size):
                yield x[start : start + size], y[start : start + size]

    def epochs_for(self, experience: ClassExperience) -> int:
        if self.epochs or self.is_old[list(experience.classes)].all():
            return self.epochs or 1
        return math.ceil(MIN_STEPS / math.ceil(len(experience) / self.batch_size))


def check_finite(module: nn.Module, experience: int) -> None:
    if not all(parameter.isfinite().all() for parameter in module.parameters()):
        raise UserError(f"Training diverged in experience {experience}. Lower learning_rate.")
