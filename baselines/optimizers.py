"""Any `torch.optim` optimiser by name, and the schedules of its rate."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

import torch
from torch import Tensor

from kenyon.envs import UserError, unknown_name

Schedule = Literal["constant", "linear", "cosine"]

# The share of the rate that is left, when a share of the steps is done.
SCHEDULES: dict[str, Callable[[float], float]] = {
    "linear": lambda done: 1 - done,
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
}
_UNFIT = ("Optimizer", "LBFGS", "SparseAdam")  # the base class; one needs a closure, one sparse gradients
_OPTIMIZERS = {
    name.lower(): cls
    for name, cls in vars(torch.optim).items()
    if isinstance(cls, type) and issubclass(cls, torch.optim.Optimizer) and name not in _UNFIT
}


def optimizer_named(name: str, parameters: Iterable[Tensor], settings: Mapping[str, Any]) -> Any:
    """`settings` are the keyword arguments of its class, such as lr and momentum."""
    if name.lower() not in _OPTIMIZERS:
        raise unknown_name("optimizer", name, _OPTIMIZERS)
    try:
        return _OPTIMIZERS[name.lower()](parameters, **settings)
    except (TypeError, ValueError, RuntimeError) as error:
        raise UserError(f"The optimizer {name} refuses {dict(settings)}: {error}") from error
