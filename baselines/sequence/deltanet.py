"""Gated DeltaNet: S ← α S, then S ← S + β k (v − Sᵀ k)ᵀ, read as Sᵀ q."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from kenyon.baselines.sequence.linear_attention import (
    LinearAttention,
    LinearAttentionNetwork,
    across_chunks,
    in_chunks,
)

FIRST_DECAY_BIAS = -3.0  # α starts near 0.95, within the range that the paper's code draws from
LEAST_LOG = -30  # anything smaller only turns into denormal numbers, which stall a CPU


def gated_delta_rule(
    q: Tensor, k: Tensor, v: Tensor, log_decay: Tensor, beta: Tensor, memory: Tensor
) -> tuple[Tensor, Tensor]:
    """The outputs and the last memory. q, k and v are (batch, heads, time, size), and the gates (..., 1)."""
    steps = q.shape[2]
    if steps == 1:  # the rule itself, which is several times quicker than a chunk of one frame
        memory = log_decay.exp() * memory
        memory = memory + k.mT * (beta * (v - k @ memory))
        return q @ memory, memory
    q, k, v, log_decay, beta = in_chunks(q, k, v, log_decay, beta)
    logs = log_decay.cumsum(3)
    left, between = logs.clamp(min=LEAST_LOG).exp(), (logs - logs.mT).clamp(LEAST_LOG, 0).exp().tril()
    # Each frame's correction depends on those before it in its chunk: one triangular system gives them all.
    identity = torch.eye(k.shape[3], dtype=k.dtype, device=k.device)
    mixing = torch.linalg.solve_triangular(
        k @ k.mT * (beta * between), identity, upper=False, unitriangular=True
    )
    written, erased = (mixing * beta.mT) @ v, (mixing * (beta * left).mT) @ k

    def through_chunk(memory: Tensor, kept: Tensor, keys: Tensor, written: Tensor, erased: Tensor) -> Tensor:
        corrections.append(written - erased @ memory)
        return kept * memory + keys @ corrections[-1]

    corrections: list[Tensor] = []
    met, memory = across_chunks(
        through_chunk, memory, left[..., -1:, :], k.mT * between[..., -1:, :], written, erased
    )
    outputs = left * (q @ met) + (q @ k.mT * between) @ torch.stack(corrections, 2)
    return outputs.flatten(2, 3)[:, :, :steps], memory


class _Network(LinearAttentionNetwork):
    def recall(self, q: Tensor, k: Tensor, v: Tensor, gates: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        log_decay, beta = -softplus(gates[..., :1] + FIRST_DECAY_BIAS), gates[..., 1:].sigmoid()
        return gated_delta_rule(normalize(q, dim=-1), normalize(k, dim=-1), v, log_decay, beta, memory)


class DeltaNet(LinearAttention):
    display_name = "Gated DeltaNet"
    reference = "Yang, Kautz and Hatamizadeh (2025), Gated delta networks: improving Mamba2 with delta rule"

    def new_network(self, inputs: int) -> nn.Module:
        return _Network(inputs, self.size, self.heads, gates=2)
