"""The networks that gradient baselines train, each seen as one flat vector of weights."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

# Turns a loss's gradient with respect to the logits into its gradient with respect to the weights.
Backward = Callable[[Tensor], Tensor]


def logit_error(logits: Tensor, labels: Tensor) -> Tensor:
    """The gradient of the mean cross-entropy with respect to the logits."""
    error = logits.softmax(1)
    error.scatter_add_(1, labels[:, None], error.new_full((len(labels), 1), -1))
    return error.div_(len(labels))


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


class LinearHead(Network):
    """The default model. Its gradient is one product, which costs less than autograd's bookkeeping."""

    def predict(self, x: Tensor) -> Tensor:
        weight, bias = self.parameters
        return nn.functional.linear(x.flatten(1), weight.data, bias.data)

    def forward(self, x: Tensor) -> tuple[Tensor, Backward]:
        return self.predict(x), lambda error: self._outer(x, error)

    def squared_gradients(self, x: Tensor, error: Tensor) -> Tensor:
        return self._outer(x.square(), error.square())

    def _outer(self, x: Tensor, error: Tensor) -> Tensor:
        classes = error.shape[1]
        gradient = torch.empty_like(self.weights)
        torch.mm(error.T, x.flatten(1), out=gradient[:-classes].view(classes, -1))
        torch.sum(error, 0, out=gradient[-classes:])
        return gradient
