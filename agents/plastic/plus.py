"""`plastic-plus`: a plastic memory behind a learned filter that pools recent frames and gates them."""

import math

import torch
from torch import Tensor, nn

from kenyon.agents.plastic.layer import PlasticLayer
from kenyon.agents.sequence import SequenceLearner
from kenyon.envs.settings import setting

GATE_GAIN = 3.0  # lets the gate sharpen as fast as the filter forms


class _Network(nn.Module):
    """The state is the last few frames and the memory's trace."""

    def __init__(self, inputs: int, size: int, taps: int, gate: bool, sparse_start: bool) -> None:
        super().__init__()
        self.filter = nn.Parameter(0.5 ** torch.arange(1.0, taps + 1))
        self.gate = nn.Linear(1, 1) if gate else None
        self.memory = PlasticLayer(inputs, size, "additive", "sigmoid", eta="neuron", decay="neuron")
        self.readout = nn.Linear(size, 1)
        with torch.no_grad():
            if self.gate:
                self.gate.weight.zero_()
                self.gate.bias.zero_()
            if sparse_start:  # few units answer any one input, and having answered it they fall silent to it
                self.memory.weight.normal_(0, 2 / math.sqrt(inputs))
                self.memory.bias.fill_(-3)
                self.memory.eta.fill_(-2.5 / inputs)
                self.memory.decay_logit.fill_(3)
                self.readout.weight.fill_(-32 / size)
                self.readout.bias.fill_(1)

    def forward(self, x: Tensor, state: tuple[Tensor, Tensor] | None) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        (batch, steps, inputs), older = x.shape, len(self.filter) - 1
        recent, trace = state or (x.new_zeros(batch, older, inputs), None)
        frames = torch.cat([recent, x], 1)
        delayed = torch.stack([frames[:, older - lag : older - lag + steps] for lag in range(older + 1)])
        pooled = (self.filter @ delayed.flatten(1)).view_as(x)
        power = (pooled * pooled).mean(-1, keepdim=True) + 1e-6
        scale = power.rsqrt()
        if self.gate:
            coherence = power / self.filter.square().sum()  # near 1 where the frames are unrelated
            scale = scale * torch.sigmoid(self.gate(GATE_GAIN * (coherence - 2)))
        h, trace = self.memory(scale * pooled, trace)
        return self.readout(h)[..., 0], (frames[:, steps:].clone(), trace)


class PlasticPlus(SequenceLearner):
    """It is told neither the interval nor where scenes end."""

    display_name = "Plastic network plus"
    reference = "After Li, Novel memory plasticity and readout layers for continual scene detection"

    size: int = 143
    lr: float = 1.5e-2
    batch_size: int = 4
    taps: int = setting(8, "frames that the filter spans; 1 is no pooling", ge=1, le=64)
    gate: bool = setting(True, "scale the pooled frame by how well its frames agree")
    sparse_start: bool = setting(True, "start with few units answering any one input")

    def new_network(self, inputs: int) -> nn.Module:
        return _Network(inputs, self.size, self.taps, self.gate, self.sparse_start)

    def summary(self) -> dict[str, float]:
        taps = {f"filter_{lag}": value for lag, value in enumerate(self.network.filter.tolist())}
        return {"lambda": self.network.memory.decay.median().item(), **taps}
