"""A layer whose weights change with its own activity."""

from typing import Any, Literal, Self, get_args

import torch
from torch import Tensor, nn

from kenyon.agents.plastic.scan import scan
from kenyon.data.errors import UserError, unknown_name

Rule = Literal["additive", "multiplicative", "stack"]
Activation = Literal["sigmoid", "tanh"]
EtaShape = Literal["scalar", "neuron", "synapse"]
DecayShape = Literal["scalar", "neuron", "none"]


class PlasticLayer(nn.Module):
    """h = φ((W + P) x + b) when additive, φ((W + W ⊙ P) x + b) when multiplicative; then P ← λ P + η ⊙ h xᵀ.

    "stack" makes the first half of the units multiplicative and the rest additive. `eta` and `decay` say how
    many values of η and λ are learned; `decay="none"` fixes λ at 0.

    `h, state = layer(x, state)` takes x as (batch, time, inputs). The state is the trace S, of shape
    (batch, units, inputs), with P = η ⊙ S. It starts at zero, and gradients flow through it.
    """

    multiplies: Tensor

    def __init__(
        self,
        inputs: int,
        units: int,
        rule: Rule = "additive",
        activation: Activation = "sigmoid",
        eta: EtaShape = "synapse",
        decay: DecayShape = "scalar",
    ) -> None:
        super().__init__()
        for kind, value, choices in (
            ("rule", rule, Rule),
            ("activation", activation, Activation),
            ("eta", eta, EtaShape),
            ("decay", decay, DecayShape),
        ):
            if value not in get_args(choices):
                raise unknown_name(kind, str(value), get_args(choices))
        if min(inputs, units) < 1:
            raise UserError(f"A plastic layer needs at least one input and unit, not {inputs} and {units}.")
        self.inputs, self.units, self.rule, self.activation = inputs, units, rule, activation
        self.weight = nn.Parameter(_xavier(units, inputs))
        self.bias = nn.Parameter(_xavier(units, 1)[:, 0].clone())
        columns = inputs if eta == "synapse" else 1
        self.eta = nn.Parameter(torch.tensor(-0.5) if eta == "scalar" else _xavier(units, columns))
        logit = torch.full((units,) if decay == "neuron" else (), -torch.inf if decay == "none" else 1.0)
        self.decay_logit = nn.Parameter(logit, requires_grad=decay != "none")
        self.register_buffer("multiplies", torch.arange(units)[:, None] < units // 2, persistent=False)

    @classmethod
    def from_weights(
        cls,
        weight: Any,
        bias: Any,
        eta: Any,
        decay: Any,
        rule: Rule = "additive",
        activation: Activation = "sigmoid",
    ) -> Self:
        """A layer that starts from copies of these values, in `weight`'s precision and on its device.

        `weight` is (units, inputs). `eta` is a number, one per unit or one per synapse; `decay` is λ, a
        number or one per unit.
        """
        weight = torch.as_tensor(weight).detach()
        if not weight.is_floating_point():
            weight = weight.float()
        if weight.ndim != 2:
            raise UserError(f"weight must be (units, inputs), not {tuple(weight.shape)}.")
        units, inputs = weight.shape

        def checked(name: str, value: Any, *shapes: tuple[int, ...]) -> Tensor:
            tensor = torch.as_tensor(value, dtype=weight.dtype, device=weight.device).detach().clone()
            if tensor.shape not in shapes:
                allowed = " or ".join(map(str, shapes))
                raise UserError(f"{name} must have shape {allowed}, not {tuple(tensor.shape)}.")
            return tensor

        eta = checked("eta", eta, (), (1,), (units,), (units, 1), (units, inputs))
        decay = checked("decay", decay, (), (1,), (units,))
        if not ((decay >= 0) & (decay <= 1)).all():
            raise UserError("decay is λ, which must lie between 0 and 1.")
        with torch.random.fork_rng(devices=[]):  # the discarded random start must not move the caller's seed
            layer = cls(inputs, units, rule, activation).to(weight.device)
        layer.weight = nn.Parameter(weight.clone())
        layer.bias = nn.Parameter(checked("bias", bias, (units,)))
        layer.eta = nn.Parameter(eta[:, None].clone() if eta.ndim == 1 else eta)
        layer.decay_logit = nn.Parameter(decay.logit())
        return layer

    @property
    def decay(self) -> Tensor:
        """λ."""
        return self.decay_logit.sigmoid()

    @property
    def gain(self) -> Tensor:
        """E, such that the effective weights are W + E ⊙ S."""
        if self.rule == "additive":
            return self.eta.expand_as(self.weight)
        if self.rule == "multiplicative":
            return self.eta * self.weight
        return self.eta * torch.where(self.multiplies, self.weight, 1)

    def forward(self, x: Tensor, state: Tensor | None = None) -> tuple[Tensor, Tensor]:
        if x.ndim != 3 or x.shape[2] != self.inputs:
            raise UserError(f"This layer takes (batch, time, {self.inputs}) inputs, not {tuple(x.shape)}.")
        if state is not None and state.shape != (expected := (len(x), self.units, self.inputs)):
            raise UserError(f"The state for this batch must be {expected}, not {tuple(state.shape)}.")
        if torch.is_autocast_enabled(x.device.type):  # a long trace needs the weights' full precision
            with torch.autocast(x.device.type, enabled=False):
                return self.forward(x.to(self.weight.dtype), state)
        for name, given in ("input", x), ("state", state):
            if given is not None and given.dtype != self.weight.dtype:
                raise UserError(f"The {name} is {given.dtype}, but the layer is {self.weight.dtype}.")
        log_decay = nn.functional.logsigmoid(self.decay_logit).expand(self.units)
        return scan(x, state, self.weight, self.gain, self.bias, log_decay, self.activation)

    def extra_repr(self) -> str:
        return f"{self.inputs}, {self.units}, rule={self.rule!r}, activation={self.activation!r}"


def _xavier(rows: int, columns: int) -> Tensor:
    return nn.init.xavier_normal_(torch.empty(rows, columns))
