"""Gated linear attention: S ← diag(α) S + k vᵀ, read as Sᵀ q."""

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from kenyon.baselines.sequence.linear_attention import (
    LinearAttention,
    LinearAttentionNetwork,
    across_chunks,
    in_chunks,
)

GATE_TEMPERATURE = 16  # the paper's τ, which makes forgetting slow
LEAST_LOG_DECAY = -2.5  # over a whole chunk, anything lower would overflow float32


def gated_linear_attention(
    q: Tensor, k: Tensor, v: Tensor, log_decay: Tensor, memory: Tensor
) -> tuple[Tensor, Tensor]:
    """The outputs and the last memory, for inputs of (batch, heads, time, size) each."""
    steps = q.shape[2]
    q, k, v, log_decay = in_chunks(q, k, v, log_decay)
    left = (logs := log_decay.cumsum(3)).exp()  # of what a chunk met, at each of its frames
    q, k, kept = q * left, k * (-logs).exp(), left[..., -1, :, None]
    met, memory = across_chunks(lambda memory, kept, new: kept * (memory + new), memory, kept, k.mT @ v)
    return (q @ met + torch.tril(q @ k.mT) @ v).flatten(2, 3)[:, :, :steps], memory


class _Network(LinearAttentionNetwork):
    def recall(self, q: Tensor, k: Tensor, v: Tensor, gates: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        log_decay = (logsigmoid(gates) / GATE_TEMPERATURE).clamp(min=LEAST_LOG_DECAY)
        return gated_linear_attention(q, k, v, log_decay, memory)


class GLA(LinearAttention):
    display_name = "Gated linear attention"
    reference = "Yang et al. (2024), Gated linear attention transformers with hardware-efficient training"

    def new_network(self, inputs: int) -> nn.Module:
        return _Network(inputs, self.size, self.heads, gates=self.size)
