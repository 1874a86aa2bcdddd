"""Better places than the paper's for a `PlasticNetwork` to start learning from."""

from typing import Literal

import torch

from kenyon.agents.plastic.network import PlasticNetwork
from kenyon.data.errors import UserError

Start = Literal["slow-fast", "paper", "novelty"]


@torch.no_grad()
def initialise(start: Start, network: PlasticNetwork) -> None:
    """Change a new network's weights, in place, from the paper's start to this one."""
    if start != "paper":
        _slow_then_fast(network)
    if start == "novelty":
        _novelty_filter(network)


def _slow_then_fast(network: PlasticNetwork) -> None:
    """Trained networks store in early layers and forget in the last. From λ = 0.73, some never find that."""
    layers = network.plastic_layers
    for layer in layers[:-1] or layers:
        layer.decay_logit.add_(3)  # λ = 0.98
        layer.eta.mul_(0.3)
    if len(layers) > 1:
        layers[-1].decay_logit.sub_(3)  # λ = 0.12, or still 0 in a Dyn layer


def _novelty_filter(network: PlasticNetwork) -> None:
    """Each unit of the first layer passes one input, less what its trace predicts from the other inputs.

    That is the delta rule, which long training only approaches. Units past the first for each input predict
    little, and so show the next layer the frame itself. The last unit is constant: its synapses in the next
    layer let each unit there see its own past.
    """
    first, last = network.plastic_layers[0], network.plastic_layers[-1]
    if first is last or first.rule == "stack" or first.eta.shape != first.weight.shape:
        raise UserError("start=novelty needs two or more plastic layers, M or A first, and eta=synapse.")
    unit = torch.arange(first.units)[:, None]
    predicts, varies = unit < first.inputs, unit < first.units - 1
    own = varies & (unit % first.inputs == torch.arange(first.inputs))
    gain = torch.where(predicts, -0.35, -0.075) * (varies & ~own) / first.inputs
    # The other weights are small but not zero, since a multiplicative synapse's plasticity scales with them.
    others = torch.ones(()).copysign(first.weight) / first.inputs
    first.weight.copy_(torch.where(own, torch.where(predicts, 1.0, 1.5), others))
    first.eta.copy_(gain if first.rule == "additive" else gain / first.weight)
    first.bias.copy_(4.0 * ~varies[:, 0])
    first.decay_logit.fill_(4.8)  # λ = 0.992
    if last.rule == "additive":
        last.weight.zero_()
