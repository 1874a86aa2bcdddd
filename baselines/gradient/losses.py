"""Terms that several methods' losses have in common."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from kenyon.envs.settings import setting


def restrict_loss_setting() -> bool:
    return setting(False, "The softmax spans only the current experience's classes")


def cross_entropy_among(logits: Tensor, y: Tensor, classes: list[int] | Tensor | None) -> Tensor:
    """The mean cross-entropy of logits (n, classes), under a softmax over `classes` alone, or over all."""
    if classes is not None:
        mask = logits.new_full(logits.shape[1:], -torch.inf)
        mask[classes] = 0
        logits = logits + mask
    return cross_entropy(logits, y)


def flat(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([tensor.reshape(-1) for tensor in tensors])


def flat_gradient(loss: Tensor, parameters: list[Tensor]) -> Tensor:
    """The gradient as one vector. It leaves `grad` alone, and `loss` can still be differentiated."""
    return flat(torch.autograd.grad(loss, parameters, retain_graph=True, materialize_grads=True))


def stiffness(importance: Tensor, strength: float, learning_rate: float) -> Tensor:
    """strength × importance, capped where one step returns a weight to its anchor, lest SGD diverge."""
    return (strength * importance).clamp(max=1 / learning_rate)


def quadratic_penalty(parameters: list[Tensor], anchor: Tensor, stiffness: Tensor) -> Tensor:
    """½ Σ stiffness × (weight − anchor)², where `anchor` and `stiffness` are flat."""
    moved = flat(parameters) - anchor
    return (stiffness * moved).dot(moved) / 2
