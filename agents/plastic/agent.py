"""`plastic`: any network of the hybrid-plasticity paper (Ang Li)."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from scipy.special import expit

from kenyon.agents.plastic.layer import EtaShape
from kenyon.agents.plastic.network import PlasticNetwork, plan_of
from kenyon.agents.plastic.starts import Start, move_to
from kenyon.agents.plastic.stepper import Stepper
from kenyon.agents.sequence import BatchSize, LearningRate, SequenceLearner, Width


class PlasticLearner(SequenceLearner):
    """Meta-learns a `PlasticNetwork`'s W, b, η and λ, and answers from a frozen copy of it.

    With a `fast_lr`, only the hidden layers' W learn at `lr`, and each layer's η has a rate of its own.
    """

    network: PlasticNetwork
    working: PlasticNetwork

    def __init__(
        self, network: PlasticNetwork, lr: float, fast_lr: float | None, batch_size: int, device: str
    ) -> None:
        self.fast_lr = fast_lr
        super().__init__(network, lr, batch_size, device)
        self._freeze()

    def _rate_groups(self) -> list[dict[str, Any]]:
        if self.fast_lr is None:
            return super()._rate_groups()
        layers, (*static, output) = self.working.plastic_layers, self.working.static_layers
        hidden: list[Any] = [*layers, *static]
        decays = [layer.decay_logit for layer in layers if layer.decay_logit.requires_grad]
        return [
            *({"params": [layer.eta]} for layer in layers),
            {"params": [layer.weight for layer in hidden]},
            {
                "params": [*(layer.bias for layer in hidden), *decays, *output.parameters()],
                "lr": self.fast_lr,
            },
        ]

    def learn(self, experience: Any) -> None:
        if self.fast_lr is not None:
            for group, share in zip(self.optimiser.param_groups, _eta_shares(self.working), strict=False):
                group["lr"] = self.fast_lr * share
        super().learn(experience)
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

    def load_state_dict(self, arrays: dict[str, np.ndarray]) -> None:
        super().load_state_dict(arrays)
        self._freeze()

    def summary(self) -> dict[str, float]:
        layers = self.network.plastic_layers
        return {f"lambda_{number}": layer.decay.mean().item() for number, layer in enumerate(layers, 1)}

    def _freeze(self) -> None:
        self._steppers = [Stepper(layer) for layer in self.network.plastic_layers]
        self._static = [
            (linear.weight.numpy(force=True).T.copy(), linear.bias.numpy(force=True).copy())
            for linear in self.network.static_layers
        ]


def _eta_shares(network: PlasticNetwork) -> Iterator[float]:
    """How much of the fast rate each layer's η can take.

    A trace sums about 1 / (1 − λ) writes, so a step that suits a layer which forgets turns one which stores
    chaotic. A multiplicative η acts through W, which shrinks the step; an additive one has no such brake, and
    needs one unless the layer is a readout.
    """
    layers = network.plastic_layers
    for layer in layers:
        is_readout = layer is layers[-1] and len(layers) > 1
        brake = 1 if layer.rule == "multiplicative" or is_readout else 6
        yield math.sqrt(1 - layer.decay.item()) / brake


class Plastic(PlasticLearner):
    """`size` units are shared evenly by the plastic layers, unless `widths` is given."""

    def __init__(
        self,
        observation_space: spaces.Box,
        action_space: spaces.Discrete,
        *,
        seed: int,
        device: str = "cpu",
        network: str = "M-Memo(A)",
        size: Width = 100,
        widths: list[Width] | None = None,
        eta: EtaShape = "synapse",
        start: Start = "slow-fast",
        lr: LearningRate = 3e-3,
        fast_lr: LearningRate | None = 2.4e-2,
        batch_size: BatchSize = 8,
    ) -> None:
        torch.manual_seed(seed)
        built = PlasticNetwork(observation_space.shape[0], plan_of(network, size, widths), eta)
        move_to(start, built)
        super().__init__(built, lr, fast_lr, batch_size, device)
