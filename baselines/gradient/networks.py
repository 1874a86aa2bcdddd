"""A network as one flat vector of weights, and the gradients of cross-entropy."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

# Turns a loss's gradient with respect to the logits into its gradient with respect to the weights.
Backward = Callable[[Tensor], Tensor]


def logit_error(logits: Tensor, labels: Tensor) -> Tensor:
    """The gradient of the mean cross-entropy with respect to the logits."""
    error, count = logits.softmax(1), labels.shape[0]
    return error.scatter_add_(1, labels.view(count, 1), error.new_full((count, 1), -1)).div_(count)


def restricted(logits: Tensor, classes: list[int] | Tensor) -> Tensor:
    """Logits whose softmax gives every other class nothing."""
    mask = logits.new_full(logits.shape[1:], -torch.inf)
    mask[classes] = 0
    return logits + mask


def _flatten(parts: Iterable[Tensor]) -> Tensor:
    return torch.cat([part.detach().reshape(-1) for part in parts])


class Network:
    """Any torch module, differentiated by autograd. Its trainable parameters are views of `weights`."""

    def __init__(self, module: nn.Module) -> None:
        self.module = module
        self.parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
        self.weights = _flatten(self.parameters)
        nn.utils.vector_to_parameters(self.weights, self.parameters)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A deep copy of a parameter is no longer a view.
        vars(self).update(state)
        nn.utils.vector_to_parameters(self.weights, self.parameters)

    def expect(self, label: int) -> None:
        """A promise that until the next one, no label above `label` is taught for the first time."""

    def predict(self, x: Tensor) -> Tensor:
        with torch.no_grad():
            return self.module.eval()(x)

    def forward(self, x: Tensor) -> tuple[Tensor, Backward]:
        logits = self.module.train()(x)
        return logits.detach(), lambda error: self._backward(logits, error)

    def squared_gradients(self, x: Tensor, error: Tensor) -> Tensor:
        """The sum over samples of each one's squared gradient, given each one's error."""
        self.module.eval()
        total = torch.zeros_like(self.weights)
        for sample, sample_error in zip(x.split(1), error.split(1), strict=True):
            total += self._backward(self.module(sample), sample_error).square()
        return total

    def _backward(self, logits: Tensor, error: Tensor) -> Tensor:
        return _flatten(torch.autograd.grad(logits, self.parameters, error, materialize_grads=True))
