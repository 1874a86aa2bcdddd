"""The default model, whose gradient is one product and costs less than autograd's bookkeeping."""

import torch
from torch import Tensor, nn

from kenyon.baselines.gradient.networks import Backward, Network

# From this batch size oneDNN repays its conversions: on AMD processors it is twice as fast as torch's BLAS.
ONEDNN_BATCH = 128


class LinearHead(Network):
    """Classes yet to come start equal and get equal updates, so one row is computed for all of them."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__(module)
        self.classes = len(self.parameters[1])
        self.expect(self.classes - 1)

    def expect(self, label: int) -> None:
        weight, bias = (parameter.data for parameter in self.parameters)
        unlike_last = (weight != weight[-1]).any(1) | (bias != bias[-1])
        self.rows = min(self.classes, max([label, *unlike_last.nonzero().flatten().tolist()]) + 2)
        self.weight, self.bias = weight[: self.rows], bias[: self.rows]

    def predict(self, x: Tensor) -> Tensor:
        x = x.flatten(1)
        if x.shape[0] >= ONEDNN_BATCH and x.is_cpu and torch.backends.mkldnn.is_available():
            x = x.to_mkldnn()
        logits = nn.functional.linear(x, self.weight, self.bias).to_dense()
        return torch.cat([logits, logits[:, -1:].expand(-1, self.classes - self.rows)], 1)

    def forward(self, x: Tensor) -> tuple[Tensor, Backward]:
        return self.predict(x), lambda error: self._outer(x, error)

    def squared_gradients(self, x: Tensor, error: Tensor) -> Tensor:
        return self._outer(x.square(), error.square())

    def _outer(self, x: Tensor, error: Tensor) -> Tensor:
        gradient = torch.empty_like(self.weights)
        of_weight = gradient[: -self.classes].view(self.classes, -1)
        torch.mm(error.T[: self.rows], x.flatten(1), out=of_weight[: self.rows])
        of_weight[self.rows :] = of_weight[self.rows - 1]
        torch.sum(error, 0, out=gradient[-self.classes :])
        return gradient
