"""`plastic`: any network of the hybrid-plasticity paper (Ang Li)."""

from typing import Any, Literal

import numpy as np
import torch
from gymnasium import spaces
from scipy.special import expit

from kenyon.agents.plastic.layer import EtaShape
from kenyon.agents.plastic.network import PlasticNetwork, plan_of
from kenyon.agents.plastic.stepper import Stepper
from kenyon.agents.sequence import BatchSize, LearningRate, SequenceLearner, Width


class PlasticLearner(SequenceLearner):
    """Meta-learns a `PlasticNetwork`'s W, b, η and λ, and answers from a frozen copy of it."""

    network: PlasticNetwork

    def __init__(self, network: PlasticNetwork, lr: float, batch_size: int, device: str) -> None:
        super().__init__(network, lr, batch_size, device)
        self._freeze()

    def learn(self, experience: Any) -> None:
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
            for linear in self.network.readout
            if isinstance(linear, torch.nn.Linear)
        ]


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
        start: Literal["slow-fast", "paper"] = "slow-fast",
        lr: LearningRate = 3e-3,
        batch_size: BatchSize = 4,
    ) -> None:
        torch.manual_seed(seed)
        built = PlasticNetwork(observation_space.shape[0], plan_of(network, size, widths), eta)
        if start == "slow-fast":
            _start_slow_then_fast(built)
        super().__init__(built, lr, batch_size, device)


def _start_slow_then_fast(network: PlasticNetwork) -> None:
    """Trained networks store in early layers and forget in the last. From λ = 0.73, some never find that."""
    layers = network.plastic_layers
    for layer in layers[:-1] or layers:
        layer.decay_logit.data += 3  # λ = 0.98
        layer.eta.data *= 0.3
    if len(layers) > 1:
        layers[-1].decay_logit.data -= 3  # λ = 0.12, or still 0 in a Dyn layer
