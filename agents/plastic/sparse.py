"""`plastic-sparse`: meta-learned plasticity on a sparse Kenyon-cell code."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from kenyon.agents.kernels import familiarity
from kenyon.agents.sequence import SequenceLearner
from kenyon.envs import UserError
from kenyon.envs.settings import setting

State = tuple[np.ndarray, ...]  # the last frames, and each cell's trace

# In the kernel's order. The readout starts at zero, so the untrained network tells no scene from another.
START = {
    "gate_gain": 0.5, "gate_bias": 0.0, "slope": 1.0, "level": -2.0, "steepness": 0.0,
    "marked": 0.0, "unmarked": 0.0, "bias": 0.0, "sparing": 0.0, "decay": -1.5,
}  # fmt: skip
GATE_GAIN = 3  # lets the gate sharpen as fast as the filter forms


def scan(
    rule: np.ndarray, wiring: np.ndarray, winners: int, x: np.ndarray, state: State | None
) -> tuple[np.ndarray, State, State]:
    """For frames (streams, time, inputs): the logits, the next state, and what the gradient needs."""
    (streams, steps, inputs), older = x.shape, len(rule) - familiarity.FILTER - 1
    shapes = (streams, older, len(wiring)), (streams, 2 * wiring.shape[1])
    recent, traces = state or (np.zeros(shape, np.float32) for shape in shapes)
    if inputs != len(wiring) or (recent.shape, traces.shape) != shapes:  # the kernel checks no bounds
        raise ValueError(f"Frames must have {len(wiring)} values, and come with their own state.")
    frames = np.concatenate([recent, x / np.sqrt(np.vecdot(x, x) + 1e-12)[..., None]], 1, dtype=np.float32)
    logits = np.empty((streams, steps), np.float32)
    log = [np.empty((streams, steps, winners + 1), kind) for kind in (np.int32, *[np.float32] * 3)]
    familiarity.forward(rule, wiring, frames, traces, logits, *log)
    return logits, (frames[:, steps:].copy(), traces), (frames, logits, *log)


class _Episodes(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rule: Tensor, wiring: Tensor, winners: int, x: Tensor) -> tuple[Tensor, ...]:
        ctx.weights = weights = rule.numpy(force=True), wiring.numpy()
        logits, state, ctx.log = scan(*weights, winners, x.numpy(), None)
        return tuple(map(torch.from_numpy, (logits.copy(), *state)))

    @staticmethod
    def backward(ctx: Any, errors: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        frames, *log = ctx.log
        gradient = familiarity.backward(*ctx.weights, frames, errors.contiguous().numpy(), *log)
        return torch.from_numpy(gradient), None, None, None


class _Network(nn.Module):
    wiring: Tensor

    def __init__(self, inputs: int, cells: int, winners: int, taps: int, spares: bool) -> None:
        super().__init__()
        self.winners, self.spares = winners, spares
        self.register_buffer("wiring", nn.functional.normalize(torch.randn(inputs, cells // 2), dim=0))
        self.values = nn.Parameter(torch.tensor(list(START.values())))
        self.filter = nn.Parameter(3 * 0.8 ** torch.arange(taps))

    def rule(self) -> Tensor:
        """The kernel's values. Each is scaled so that one of Adam's steps moves it by a useful amount."""
        gain, opening, slope, level, steepness, marked, unmarked, bias, sparing, decay = self.values
        gate = GATE_GAIN * gain, GATE_GAIN * (opening - 2 * gain)
        code = slope.exp() * len(self.wiring) ** 0.5, level, steepness.exp()
        readout = marked.sinh(), unmarked.sinh(), bias.sinh()
        writing = self.spares * sparing.sigmoid(), (2 * decay).exp()
        return torch.cat([torch.stack([*gate, *code, *readout, *writing]), self.filter]).double()

    def forward(self, x: Tensor, state: tuple[Tensor, ...] | None) -> tuple[Tensor, tuple[Tensor, ...]]:
        """Gradients flow only through episodes from their start."""
        if state is None:
            logits, *parts = _Episodes.apply(self.rule(), self.wiring, self.winners, x)
            return logits, tuple(parts)
        weights, given = (
            (self.rule().numpy(force=True), self.wiring.numpy()),
            tuple(part.numpy() for part in state),
        )
        logits, after, _ = scan(*weights, self.winners, x.numpy(), given)
        return torch.from_numpy(logits), tuple(map(torch.from_numpy, after))


class PlasticSparse(SequenceLearner):
    """It is told neither the interval nor where scenes end."""

    display_name = "Sparse plastic network"
    reference = "After Li, Novel memory plasticity and readout layers, and Dasgupta et al. (2018)"
    version = 1

    size: int = setting(3624, "Kenyon cells, each with one plastic synapse", ge=4, le=10**6)
    winners: int = setting(12, "cells that fire", ge=1, le=1000)
    taps: int = setting(6, "frames that the filter spans; 1 is no pooling", ge=1, le=64)
    sparing: bool = setting(True, "learn to write a scene less when it is familiar")
    lr: float = 0.03
    batch_size: int = 2

    def __post_init__(self) -> None:
        if self.device != "cpu":
            raise UserError("plastic-sparse runs only on the CPU. Leave --device out.")
        super().__post_init__()
        self.after_loading()

    def new_network(self, inputs: int) -> nn.Module:
        return _Network(inputs, self.size, min(self.winners, self.size // 2 - 1), self.taps, self.sparing)

    def learn(self, experience: Any) -> None:
        super().learn(experience)
        self.after_loading()

    def after_loading(self) -> None:
        """`act` goes round torch, whose cost per call would dominate."""
        self._frozen = (
            self.network.rule().numpy(force=True),
            self.network.wiring.numpy(),
            self.network.winners,
        )

    def act(self, observations: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        logits, state, _ = scan(*self._frozen, observations[:, None], state)
        return (logits[:, 0] > 0).astype(np.int64), state

    def summary(self) -> dict[str, float]:
        names = [*START, *(f"filter_{lag}" for lag in range(self.taps))]
        return dict(zip(names, self._frozen[0].tolist(), strict=True))
