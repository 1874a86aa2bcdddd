"""The paper's networks, built from their names."""

import re
from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from kenyon.agents.plastic.layer import Activation, DecayShape, EtaShape, PlasticLayer, Rule
from kenyon.data.errors import UserError

MAX_LAYERS = 16
_RULES: dict[str, Rule] = {"m": "multiplicative", "a": "additive", "s": "stack"}
_NAME = re.compile(
    r"(?P<layers>[ma]+|stack)(?:[-+ ]?(?:(?P<static>fc|nonl)|(?P<second>memo|dyn)[-(]?(?P<rule>[ma])\)?))?"
)


class Plan(NamedTuple):
    rules: list[Rule]
    widths: list[int]
    last_forgets: bool  # Dyn: λ = 0 in the last plastic layer
    static_width: int  # Nonl: a static hidden layer, or 0


def plan_of(name: str, size: int, widths: Sequence[int] | None) -> Plan:
    """The layers that a name such as "M-Memo(A)" stands for. They share `size` units, or have `widths`."""
    match = _NAME.fullmatch(name.strip().lower())
    if not match:
        raise UserError(
            f"The network {name!r} makes no sense. Give plastic layers (M, A, a sequence such as MMA, or "
            "Stack), then optionally a readout: -FC, -Nonl, -Memo(M), -Memo(A), -Dyn(M) or -Dyn(A)."
        )
    letters = match["layers"].replace("stack", "s") + (match["rule"] or "")
    if len(letters) > MAX_LAYERS:
        raise UserError(f"The network has {len(letters)} plastic layers; the limit is {MAX_LAYERS}.")
    if widths is None:
        if size < len(letters):
            raise UserError(
                f"size={size} is too small to give each of {name}'s {len(letters)} layers a unit."
            )
        widths = [(size + len(letters) - 1 - index) // len(letters) for index in range(len(letters))]
    if len(widths) != len(letters):
        raise UserError(f"{name} has {len(letters)} plastic layers, but widths has {len(widths)} values.")
    static_width = widths[-1] if match["static"] == "nonl" else 0
    return Plan([_RULES[letter] for letter in letters], list(widths), match["second"] == "dyn", static_width)


class PlasticNetwork(nn.Module):
    """Plastic layers, then a static readout. Stack and the last hidden layer are sigmoid, the rest tanh."""

    def __init__(self, inputs: int, plan: Plan, eta: EtaShape) -> None:
        super().__init__()
        self.layers = nn.ModuleList()
        for index, (rule, units) in enumerate(zip(plan.rules, plan.widths, strict=True)):
            last = index == len(plan.rules) - 1
            is_sigmoid = rule == "stack" or (last and not plan.static_width)
            activation: Activation = "sigmoid" if is_sigmoid else "tanh"
            decay: DecayShape = "none" if last and plan.last_forgets else "scalar"
            self.layers.append(PlasticLayer(inputs, units, rule, activation, eta, decay))
            inputs = units
        hidden = [_linear(inputs, plan.static_width), nn.Sigmoid()] if plan.static_width else []
        self.readout = nn.Sequential(*hidden, _linear(inputs, 1))

    @property
    def plastic_layers(self) -> list[PlasticLayer]:
        return cast(list[PlasticLayer], list(self.layers))

    @property
    def static_layers(self) -> list[nn.Linear]:
        return [layer for layer in self.readout if isinstance(layer, nn.Linear)]

    def forward(self, x: Tensor, state: Sequence[Tensor] | None = None) -> tuple[Tensor, tuple[Tensor, ...]]:
        """Logits (batch, time) for frames (batch, time, inputs), and each plastic layer's trace."""
        traces = []
        for index, layer in enumerate(self.layers):
            x, trace = layer(x, state[index] if state else None)
            traces.append(trace)
        return self.readout(x)[..., 0], tuple(traces)


def _linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    with torch.no_grad():
        nn.init.xavier_normal_(layer.weight)
        nn.init.xavier_normal_(layer.bias[:, None])
    return layer
