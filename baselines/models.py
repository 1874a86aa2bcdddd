"""The `model` setting, and the settings of every baseline that trains one."""

import math
from typing import Any

import torch
from torch import nn

from kenyon.agents.loading import load_object
from kenyon.baselines.settings import ClassAgent, Count, Positive
from kenyon.envs import UserError

LINEAR = "linear"


class TrainedModel(ClassAgent):
    model: str = LINEAR
    learning_rate: Positive = 0.01
    batch_size: Count = 32
    epochs: Count = 1
    device: str = "cpu"

    def new_module(self) -> nn.Module:
        """The untrained network: the same for one seed, whatever was drawn before."""
        shape = self.observation_space.shape
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.seed)
            if self.model == LINEAR:
                return linear_head(shape, self.classes).to(self.device)
            return _users_model(self.model, shape, self.classes).to(self.device)


def check_finite(module: nn.Module, experience: int) -> None:
    if not all(parameter.isfinite().all() for parameter in module.parameters()):
        raise UserError(f"Training diverged in experience {experience}. Lower learning_rate.")


def linear_head(shape: tuple[int, ...], classes: int) -> nn.Module:
    layer = nn.Linear(math.prod(shape), classes)
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)  # the loss is convex, so random weights would only add noise
    return nn.Sequential(nn.Flatten(), layer)


def _users_model(model: str, shape: tuple[int, ...], classes: int) -> nn.Module:
    if ":" not in model:
        raise UserError(f"model must be {LINEAR!r}, module:function or file.py:function, not {model!r}.")
    make: Any = load_object(model)
    try:
        module = make(shape, classes)
        with torch.no_grad():
            answer = tuple(module.eval()(torch.zeros(2, *shape)).shape)
    except Exception as error:  # someone else's code can raise anything
        raise UserError(
            f"{model} must take (shape, classes) and return a torch.nn.Module for samples of shape {shape}. "
            f"It failed with {type(error).__name__}: {error}"
        ) from error
    if answer != (2, classes):
        raise UserError(
            f"{model} must give one logit per class, shape (2, {classes}) for 2 samples, not {answer}."
        )
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise UserError(f"{model} has no parameter to train.")
    return module
