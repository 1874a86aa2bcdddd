"""Forward plus backward through `PlasticLayer`, against a plain PyTorch loop and `torch.compile` of it."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from threadpoolctl import threadpool_limits
from timing import Comparison, best_seconds
from torch import Tensor

from kenyon.agents.plastic import PlasticLayer

STEPS = 400
# Compiling unrolls the loop, and a whole episode would take many minutes. This many are compiled as one.
COMPILED_STEPS = 8


def plain_loop(
    x: Tensor, plastic: Tensor, weight: Tensor, bias: Tensor, eta: Tensor, decay: Tensor
) -> tuple[Tensor, Tensor]:
    activity = []
    for frame in x.unbind(1):
        h = torch.sigmoid(torch.bmm(weight + plastic, frame[:, :, None])[:, :, 0] + bias)
        plastic = decay * plastic + eta * (h[:, :, None] * frame[:, None, :])
        activity.append(h)
    return torch.stack(activity, 1), plastic


def through_peer(
    loop: Callable[..., tuple[Tensor, Tensor]], span: int, layer: PlasticLayer, x: Tensor
) -> None:
    plastic, decay = torch.zeros(len(x), layer.units, layer.inputs, requires_grad=True), layer.decay
    activity = []
    for part in x.split(span, 1):
        h, plastic = loop(part, plastic, layer.weight, layer.bias, layer.eta, decay)
        activity.append(h)
    torch.cat(activity, 1).sum().backward()


def through_layer(layer: PlasticLayer, x: Tensor) -> None:
    layer(x)[0].sum().backward()


def measure() -> Iterator[Comparison]:
    torch.manual_seed(0)
    with threadpool_limits(1):
        yield from single_steps()
    yield from whole_batches()


def whole_batches() -> Iterator[Comparison]:
    compiled = torch.compile(plain_loop, dynamic=False)
    for units in 50, 100:
        layer = PlasticLayer(25, units)
        for batch in 1, 16:
            x = torch.randn(batch, STEPS, 25).sign()
            job = f"{units} units × 25 inputs, batch {batch}, {STEPS} steps"
            ours = best_seconds(partial(through_layer, layer, x), 20, 5)
            yield Comparison(
                job, "PyTorch loop", ours, best_seconds(partial(through_peer, plain_loop, STEPS, layer, x))
            )
            yield Comparison(
                job,
                "torch.compile",
                ours,
                best_seconds(partial(through_peer, compiled, COMPILED_STEPS, layer, x)),
            )


def single_steps() -> Iterator[Comparison]:
    """With the gradient of the input, which a deeper layer needs."""
    for units, inputs, steps in (32, 25, 2000), (64, 50, 2000), (96, 100, 1000):
        layer, x = PlasticLayer(inputs, units), torch.randn(1, steps, inputs, requires_grad=True)
        layer.eta.data /= inputs
        yield Comparison(
            f"One step of {steps:,} at {units} units × {inputs} inputs, with ∂x, on one thread",
            "PyTorch loop",
            best_seconds(partial(through_layer, layer, x), 30) / steps,
            best_seconds(partial(through_peer, plain_loop, steps, layer, x), 2) / steps,
        )
