"""The scan as a differentiable torch operation: the kernels on a CPU, a loop anywhere else."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from kenyon.agents.kernels import plasticity
from kenyon.agents.kernels.jit import in_threads

STEEPNESS = {"sigmoid": 1.0, "tanh": 2.0}
# torch's own threads spin for milliseconds after each operation, and a shorter job would only wait for them.
_SYNAPSE_STEPS_WORTH_A_THREAD = 100_000_000
_ACTIVITY_BYTES_AT_A_TIME = 200_000


def scan(
    x: Tensor,
    trace: Tensor | None,
    weight: Tensor,
    gain: Tensor,
    bias: Tensor,
    log_decay: Tensor,
    activation: str,
) -> tuple[Tensor, Tensor]:
    """Activity (batch, time, units) and the final trace (batch, units, inputs), for x (batch, time, inputs).

    `weight` and `gain` are (units, inputs); `bias` and `log_decay` are (units,). No `trace` means zeros.
    """
    if _suits_the_kernels(x):
        return _KernelScan.apply(x, trace, weight, gain, bias, log_decay, STEEPNESS[activation])
    if trace is None:
        trace = x.new_zeros(len(x), *weight.shape)
    fixed, keep = torch.nn.functional.linear(x, weight, bias), log_decay.exp()[:, None]
    activity = []
    for frame, drive in zip(x.unbind(1), fixed.unbind(1), strict=True):
        h = getattr(torch, activation)(drive + ((gain * trace) @ frame[:, :, None])[:, :, 0])
        trace = keep * trace + h[:, :, None] * frame[:, None, :]
        activity.append(h)
    return (torch.stack(activity, 1) if activity else fixed), trace


def _suits_the_kernels(x: Tensor) -> bool:
    return x.device.type == "cpu" and x.dtype in (torch.float32, torch.float64) and x.numel() > 0


def _array(tensor: Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.detach().numpy())


def _transposed(matrices: Tensor) -> np.ndarray:
    return np.ascontiguousarray(matrices.detach().numpy().swapaxes(-1, -2))


def _over_episodes(work: Callable[[int, int], None], h: np.ndarray, inputs: int) -> None:
    affordable = 1 + h.size * inputs // _SYNAPSE_STEPS_WORTH_A_THREAD
    in_threads(work, len(h), min(torch.get_num_threads(), affordable))


class _KernelScan(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        trace: Tensor | None,
        weight: Tensor,
        gain: Tensor,
        bias: Tensor,
        log_decay: Tensor,
        steepness: float,
    ) -> tuple[Tensor, Tensor]:
        frames = _array(x)
        (batch, steps, inputs), units = frames.shape, len(bias)
        final = np.zeros((batch, inputs, units), frames.dtype) if trace is None else _transposed(trace).copy()
        h, recalled = (x.new_empty(batch, steps, units) for _ in range(2))
        by_episode = frames, final, h.numpy(), recalled.numpy()
        shared = _transposed(weight), _transposed(gain), _array(bias), np.exp(_array(log_decay)), steepness

        def work(start: int, stop: int) -> None:
            plasticity.forward(*shared, *(array[start:stop] for array in by_episode))

        _over_episodes(work, h.numpy(), inputs)
        ctx.steepness = steepness
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(x, trace, weight, gain, log_decay, h, recalled)
        return h, torch.from_numpy(final.swapaxes(1, 2))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_h: Tensor | None, grad_final: Tensor | None) -> tuple[Tensor | None, ...]:
        saved = x, trace, _, gain, log_decay, h, _ = ctx.saved_tensors
        if grad_h is None:
            grad_h = torch.zeros_like(h)
        if grad_final is not None:
            via_h, via_x, via_decay, via_trace = _through_final_trace(grad_final, h, x, log_decay, trace)
            grad_h = grad_h + via_h

        grad_x = x.new_zeros(x.shape) if ctx.needs_input_grad[0] else None
        by_synapse, by_unit = _backward(saved, ctx.steepness, grad_h, grad_x)
        grad_gain, grad_weight = (torch.from_numpy(total.T.copy()) for total in by_synapse[:, 1:].sum(0))
        grad_bias, grad_decay = (torch.from_numpy(total) for total in by_unit.sum(0))

        grad_trace = None
        if trace is not None:
            before_start = torch.from_numpy(by_synapse[:, 0]).mT
            grad_gain += (trace * before_start).sum(0)
            grad_trace = gain * before_start
        if grad_final is not None:
            grad_decay += via_decay
            grad_x = None if grad_x is None else grad_x + via_x
            grad_trace = None if grad_trace is None else grad_trace + via_trace
        return grad_x, grad_trace, grad_weight, grad_gain, grad_bias, grad_decay, None


def _backward(
    saved: tuple[Any, ...], steepness: float, grad_h: Tensor, grad_x: Tensor | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each episode's sums, as `plasticity.backward` lays them out. Also fills `grad_x`, if there is one."""
    x, trace, weight, gain, log_decay, h, recalled = saved
    frames, activity, recalls, errors = _array(x), _array(h), _array(recalled), grad_h.numpy(force=True)
    gain_t, decay = _transposed(gain), np.exp(_array(log_decay))
    if grad_x is not None:
        fixed, plastic = _array(weight), _array(gain)
    (batch, _, inputs), units = frames.shape, len(decay)
    by_synapse = np.empty((batch, 3, inputs, units), frames.dtype)
    by_unit = np.empty((batch, 2, units), frames.dtype)

    few = max(1, _ACTIVITY_BYTES_AT_A_TIME // activity[0].nbytes)  # episodes whose δ stays in the cache

    def work(start: int, stop: int) -> None:
        for first in range(start, stop, few):
            part = slice(first, min(first + few, stop))
            seen, active, delta = frames[part], activity[part], np.empty_like(activity[part])
            given = seen, active, recalls[part], np.ascontiguousarray(errors[part])
            plasticity.backward(gain_t, decay, steepness, *given, delta, by_synapse[part], by_unit[part])
            if grad_x is not None:
                blank, total = np.zeros((len(seen), units, inputs), frames.dtype), grad_x.numpy()[part]
                initial = blank if trace is None else _array(trace[part])
                plasticity.add_input_gradient(fixed, plastic, decay, 1, seen, initial, active, delta, total)
                plasticity.add_input_gradient(blank[0], plastic, decay, -1, seen, blank, delta, active, total)

    _over_episodes(work, activity, inputs)
    return by_synapse, by_unit


def _through_final_trace(
    grad: Tensor, h: Tensor, x: Tensor, log_decay: Tensor, trace: Tensor | None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Gradients of h, x, ln λ and S_0 by way of S_T = λ^T S_0 + Σ λ^(T−t) h_t x_tᵀ."""
    steps = x.shape[1]
    age = torch.arange(steps - 1, -1, -1, dtype=x.dtype)[:, None]
    left = log_decay.exp() ** age
    via_h = left * (x @ grad.mT)
    via_trace = (steps * log_decay).exp()[:, None] * grad
    via_decay = (age * h * via_h).sum((0, 1))
    if trace is not None:
        via_decay += steps * (trace * via_trace).sum((0, 2))
    return via_h, (left * h) @ grad, via_decay, via_trace
