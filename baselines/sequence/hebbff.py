"""HebbFF (Tyulmankov, Yang and Abbott, 2022): one additive sigmoid layer with a scalar, anti-Hebbian η."""

import math

import torch
from gymnasium import spaces

from kenyon.agents.plastic.agent import PlasticLearner
from kenyon.agents.plastic.network import PlasticNetwork, plan_of
from kenyon.agents.sequence import BatchSize, LearningRate, Width

FIRST_DECAY = 0.99


class HebbFF(PlasticLearner):
    def __init__(
        self,
        observation_space: spaces.Box,
        action_space: spaces.Discrete,
        *,
        seed: int,
        device: str = "cpu",
        size: Width = 25,
        lr: LearningRate = 4e-2,
        batch_size: BatchSize = 16,
    ) -> None:
        torch.manual_seed(seed)
        inputs = observation_space.shape[0]
        network = PlasticNetwork(inputs, plan_of("A", size, None), "scalar")
        (layer,) = network.plastic_layers
        layer.eta.data.fill_(-5 / inputs)
        layer.decay_logit.data.fill_(math.log(FIRST_DECAY / (1 - FIRST_DECAY)))
        super().__init__(network, lr, None, batch_size, device)
