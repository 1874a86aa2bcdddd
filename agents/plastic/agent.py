"""`plastic`: any network of the hybrid-plasticity paper (Ang Li)."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import expit

from kenyon.agents.plastic.layer import EtaShape
from kenyon.agents.plastic.network import PlasticNetwork, plan_of
from kenyon.agents.plastic.starts import Start, initialise
from kenyon.agents.plastic.stepper import Stepper
from kenyon.agents.sequence import MAX_RATE, MAX_WIDTH, SequenceLearner
from kenyon.data.errors import UserError
from kenyon.envs.settings import setting

_ADDITIVE_SLOWDOWN = 6


class PlasticLearner(SequenceLearner):
    """Meta-learns a `PlasticNetwork`'s W, b, η and λ, and answers from a frozen copy of it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._freeze()

    def learn(self, experience: Any) -> None:
        super().learn(experience)
        self._freeze()

    def after_loading(self) -> None:
        self._freeze()

    def act(self, observations: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        if state is None:
            state = tuple(stepper.blank_trace(len(observations)) for stepper in self._steppers)
        h = observations
        for stepper, trace in zip(self._steppers, state, strict=True):
            h = stepper(h, trace)
        for weight, bias in self._static[:-1]:
            h = expit(h @ weight + bias)
        weight, bias = self._static[-1]
        return (h @ weight[:, 0] > -bias[0]).astype(np.int64), state

    def summary(self) -> dict[str, float]:
        layers = self.network.plastic_layers
        return {f"lambda_{number}": layer.decay.mean().item() for number, layer in enumerate(layers, 1)}

    def _freeze(self) -> None:
        self._steppers = [Stepper(layer) for layer in self.network.plastic_layers]
        self._static = [
            (linear.weight.numpy(force=True).T.copy(), linear.bias.numpy(force=True).copy())
            for linear in self.network.static_layers
        ]


class Plastic(PlasticLearner):
    """With a `fast_lr`, only the hidden layers' W learn at `lr`, and each layer's η has a rate of its own."""

    display_name = "Hybrid plastic network"
    reference = "Li, Novel memory plasticity and readout layers for continual scene detection"

    # Once the agent is built, the network itself takes the place of its name.
    network: str = setting("M-Memo(A)", "plastic layers such as M, A, MMA or Stack, then any readout")
    size: int = setting(100, "plastic units, shared evenly by the layers", ge=1, le=MAX_WIDTH)
    widths: list[int] | None = setting(None, "units in each plastic layer, in place of size")
    eta: EtaShape = setting("synapse", "one η for each synapse or neuron, or a scalar")
    start: Start = setting("slow-fast", "where learning starts: slow-fast, paper or novelty")
    lr: float = setting(3e-3, "Adam's rate for the hidden layers' W", gt=0, le=MAX_RATE)
    fast_lr: float | None = setting(2.4e-2, "its rate for all else; null uses lr", gt=0, le=MAX_RATE)

    @property
    def hand_built(self) -> str | None:
        return "its start is a working novelty filter" if self.start == "novelty" else None

    def new_network(self, inputs: int) -> PlasticNetwork:
        if not all(1 <= width <= MAX_WIDTH for width in self.widths or ()):
            raise UserError(f"Each of widths must be from 1 to {MAX_WIDTH:,}, not {self.widths}.")
        network = PlasticNetwork(inputs, plan_of(self.network, self.size, self.widths), self.eta)
        initialise(self.start, network)
        return network

    def parameter_groups(self) -> list[dict[str, Any]]:
        if self.fast_lr is None:
            return super().parameter_groups()
        layers, (*static, output) = self.working.plastic_layers, self.working.static_layers
        hidden: list[Any] = [*layers, *static]
        decays = [layer.decay_logit for layer in layers if layer.decay_logit.requires_grad]
        fast = [*(layer.bias for layer in hidden), *decays, *output.parameters()]
        return [
            *({"params": [layer.eta]} for layer in layers),
            {"params": [layer.weight for layer in hidden]},
            {"params": fast, "lr": self.fast_lr},
        ]

    def learn(self, experience: Any) -> None:
        if self.fast_lr is not None:
            for group, share in zip(self.optimiser.param_groups, _eta_shares(self.working), strict=False):
                group["lr"] = self.fast_lr * share
        super().learn(experience)


def _eta_shares(network: PlasticNetwork) -> Iterator[float]:
    """How much of the fast rate each layer's η can take.

    A trace sums about 1 / (1 − λ) writes, so a step that suits a layer which forgets turns one which stores
    chaotic. A multiplicative η acts through W, which shrinks the step; an additive one does not, and so
    must be slowed unless the layer is a readout.
    """
    layers = network.plastic_layers
    for layer in layers:
        is_readout = layer is layers[-1] and len(layers) > 1
        slowdown = 1 if layer.rule == "multiplicative" or is_readout else _ADDITIVE_SLOWDOWN
        yield math.sqrt(1 - layer.decay.item()) / slowdown
