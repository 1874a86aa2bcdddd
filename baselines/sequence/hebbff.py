"""HebbFF (Tyulmankov, Yang and Abbott, 2022): one additive sigmoid layer with a scalar, anti-Hebbian η."""

import math

from kenyon.agents.plastic.agent import PlasticLearner
from kenyon.agents.plastic.network import PlasticNetwork, plan_of

FIRST_DECAY = 0.99


class HebbFF(PlasticLearner):
    display_name = "HebbFF"
    reference = "Tyulmankov, Yang and Abbott (2022), Meta-learning synaptic plasticity and memory addressing"

    size: int = 25
    lr: float = 4e-2
    batch_size: int = 16

    def new_network(self, inputs: int) -> PlasticNetwork:
        network = PlasticNetwork(inputs, plan_of("A", self.size, None), "scalar")
        (layer,) = network.plastic_layers
        layer.eta.data.fill_(-5 / inputs)
        layer.decay_logit.data.fill_(math.log(FIRST_DECAY / (1 - FIRST_DECAY)))
        return network
