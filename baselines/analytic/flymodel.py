"""FlyModel (Shen, Dasgupta and Navlakha, 2021): a sparse code, and synapses that only grow."""

import numpy as np
from gymnasium.spaces import Box, Discrete, flatdim

from kenyon.agents.mushroom.circuit import Circuit
from kenyon.agents.mushroom.encoder import Encoder
from kenyon.agents.mushroom.limits import require_within
from kenyon.agents.mushroom.synapses import Synapses, blank_table
from kenyon.agents.mushroom.wiring import random_wiring
from kenyon.envs.classes.stream import ClassExperience


class FlyModel(Circuit[Synapses]):
    """Only the taught class's synapses change, so a new class cannot disturb an old one's."""

    def __init__(
        self,
        observation_space: Box,
        action_space: Discrete,
        *,
        seed: int,
        cells: int = 20_480,
        density: float = 0.1,
        sparsity: float = 0.01,
        learning_rate: float = 0.03,
    ) -> None:
        require_within(0, 1, learning_rate=learning_rate)
        features, classes = flatdim(observation_space), int(action_space.n)
        encoder = Encoder(random_wiring(features, cells, density, seed), features, sparsity)
        super().__init__(encoder, Synapses(blank_table(cells, classes)), classes)
        self.learning_rate = learning_rate

    def learn(self, experience: ClassExperience) -> None:
        table = self.readout.table
        for codes, labels in self.encoded(experience):
            synapses = codes.cells * np.int64(table.shape[1]) + labels[:, None]
            np.add.at(table.ravel(), synapses.ravel(), self.learning_rate * codes.activity.ravel())
        np.minimum(table, 1, out=table)  # weights never fall, so one cap at the end equals a cap at each step
