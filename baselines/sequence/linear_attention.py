"""What GLA and DeltaNet share: a matrix of state for each head, behind a short causal convolution."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, rms_norm, silu

from kenyon.agents.sequence import MAX_WIDTH, SequenceLearner
from kenyon.envs.settings import setting

TAPS = 4  # of the convolution, as in both papers' models
CHUNK = 32  # frames whose recurrence is a few matrix products

State = tuple[Tensor, Tensor]


class LinearAttentionNetwork(nn.Module):
    """The state is the last frames, which the convolution needs, and each head's matrix."""

    def __init__(self, inputs: int, size: int, heads: int, gates: int) -> None:
        """A head has `size` keys and values, and `gates` more inputs to its recurrence."""
        super().__init__()
        self.size, self.heads, width = size, heads, heads * size
        self.project = nn.Parameter(torch.randn(3, width, inputs) / inputs**0.5)  # queries, keys and values
        self.convolution = nn.Parameter((2 * torch.rand(3, width, TAPS) - 1) / TAPS**0.5)
        self.gates = nn.Linear(inputs, heads * gates)
        self.output_gate = nn.Linear(inputs, width)
        self.head = nn.Sequential(nn.Linear(width + inputs, 64), nn.SiLU(), nn.Linear(64, 1))
        with torch.no_grad():  # as in the transformer, a query starts out drawn to similar frames
            self.project[0], self.convolution[0] = self.project[1], self.convolution[1]

    def recall(self, q: Tensor, k: Tensor, v: Tensor, gates: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """From (batch, heads, time, ...) each, the outputs and the last memory (batch, heads, size, size)."""
        raise NotImplementedError

    def forward(self, x: Tensor, state: State | None) -> tuple[Tensor, State]:
        batch, steps, inputs = x.shape
        recent, memory = state or (
            x.new_zeros(batch, TAPS - 1, inputs),
            x.new_zeros(batch, self.heads, self.size, self.size),
        )
        frames = torch.cat([recent, x], 1)
        # A projection and then a convolution of each channel are one linear map of the last frames.
        weights = (self.convolution[..., None] * self.project[:, :, None]).flatten(2)
        windows = frames.flatten(1).unfold(1, TAPS * inputs, inputs).contiguous()
        q, k, v = (self._by_head(silu(windows @ weight.T)) for weight in weights)
        recalled, memory = self.recall(q, k, v, self._by_head(self.gates(x)), memory)
        gated = rms_norm(recalled, (self.size,), eps=1e-5).transpose(1, 2).flatten(2) * silu(
            self.output_gate(x)
        )
        return self.head(torch.cat([gated, x], -1))[..., 0], (frames[:, steps:].clone(), memory)

    def _by_head(self, values: Tensor) -> Tensor:
        return values.unflatten(2, (self.heads, -1)).transpose(1, 2)


class LinearAttention(SequenceLearner):
    size: int = setting(60, "keys and values of a head", ge=1, le=MAX_WIDTH)
    heads: int = setting(1, "each with a matrix of size × size", ge=1, le=64)
    lr: float = 3e-3
    batch_size: int = 4


def in_chunks(*sequences: Tensor) -> list[Tensor]:
    """Each (batch, heads, time, n) as (batch, heads, chunks, frames, n). Padding changes no memory."""
    length = min(CHUNK, steps := sequences[0].shape[2])
    spare = -steps % length
    return [(pad(x, (0, 0, 0, spare)) if spare else x).unflatten(2, (-1, length)) for x in sequences]


def across_chunks(step: Callable[..., Tensor], memory: Tensor, *chunked: Tensor) -> tuple[Tensor, Tensor]:
    """The memory that each chunk meets, and the last. `step(memory, *parts)` takes it through one chunk."""
    met = []
    for parts in zip(*(x.unbind(2) for x in chunked), strict=True):
        met.append(memory)
        memory = step(memory, *parts)
    return torch.stack(met, 2), memory
