"""`mb`: the mushroom body's waking phase alone."""

import numpy as np
from gymnasium.spaces import Box, Discrete, flatdim

from kenyon.agents.mushroom.circuit import Circuit
from kenyon.agents.mushroom.dense import DenseEncoder
from kenyon.agents.mushroom.encoder import Encoder
from kenyon.agents.mushroom.limits import MAX_COUNT, require_within
from kenyon.agents.mushroom.sgd import SGDSynapses
from kenyon.agents.mushroom.wiring import random_wiring
from kenyon.envs.classes.stream import ClassExperience


class MushroomBody(Circuit[SGDSynapses]):
    """A fixed sparse expansion and a readout trained by SGD, with no defence against forgetting."""

    def __init__(
        self,
        observation_space: Box,
        action_space: Discrete,
        *,
        seed: int,
        cells: int = 20_480,
        density: float = 0.1,
        sparsity: float = 0.01,
        learning_rate: float = 1e-3,
        momentum: float = 0.9,
        batch_size: int = 32,
        epochs: int = 1,
        restrict_loss: bool = False,
    ) -> None:
        require_within(1, MAX_COUNT, batch_size=batch_size, epochs=epochs)
        features, classes = flatdim(observation_space), int(action_space.n)
        wiring = self.wire(features, cells, density, seed)
        encoder = DenseEncoder(wiring, features) if sparsity == 1 else Encoder(wiring, features, sparsity)
        super().__init__(encoder, SGDSynapses(encoder.cells, classes, learning_rate, momentum), classes)
        self.batch_size, self.epochs, self.restrict_loss = batch_size, epochs, restrict_loss

    def wire(self, features: int, cells: int, density: float, seed: int) -> np.ndarray:
        return random_wiring(features, cells, density, seed)

    def learn(self, experience: ClassExperience) -> None:
        rivals = np.array(experience.classes) if self.restrict_loss else np.arange(len(self.seen))
        for codes, labels in self.encoded(experience, self.batch_size, self.epochs):
            self.readout.train(codes, labels, np.ones_like(labels), self.batch_size, rivals)
