"""`mb-hebbian`: both phases by local associative rules, with no loss and no gradient."""

import numpy as np
from gymnasium.spaces import Box, Discrete, flatdim

from kenyon.agents.kernels.jit import kernel
from kenyon.agents.mushroom.circuit import Circuit
from kenyon.agents.mushroom.encoder import Encoder
from kenyon.agents.mushroom.limits import MAX_COUNT, require_within
from kenyon.agents.mushroom.recall import Recall, replayed_classes
from kenyon.agents.mushroom.synapses import Synapses, blank_table, sum_rows
from kenyon.agents.mushroom.wiring import random_wiring
from kenyon.envs.classes.stream import ClassExperience

_REPLAY_BATCH = 64


class HebbianMushroomBody(Circuit[Synapses]):
    """An active cell's synapse grows if its output is taught, and shrinks if its output wins untaught."""

    def __init__(
        self,
        observation_space: Box,
        action_space: Discrete,
        *,
        seed: int,
        cells: int = 20_480,
        density: float = 0.1,
        sparsity: float = 0.01,
        potentiation: float = 0.03,
        depression: float = 0.0001,
        replay_steps: int = 16,
    ) -> None:
        require_within(0, 1, potentiation=potentiation, depression=depression)
        require_within(0, MAX_COUNT, replay_steps=replay_steps)
        features, classes = flatdim(observation_space), int(action_space.n)
        encoder = Encoder(random_wiring(features, cells, density, seed), features, sparsity)
        super().__init__(encoder, Synapses(blank_table(cells, classes)), classes)
        self.rates = float(potentiation), float(depression)
        self.seed, self.replay_steps = seed, replay_steps

    def learn(self, experience: ClassExperience) -> None:
        for codes, labels in self.encoded(experience):
            _associate(self.readout.table, *codes, labels, *self.rates)
        rng = np.random.default_rng([self.seed, 1, experience.index])
        recall = Recall(self.readout, self.encoder.winners, 0.0, rng)
        for classes in replayed_classes(self.seen, self.replay_steps, _REPLAY_BATCH, rng):
            _associate(self.readout.table, *recall(classes), classes, *self.rates)


@kernel
def _associate(
    table: np.ndarray,
    cells: np.ndarray,
    activity: np.ndarray,
    labels: np.ndarray,
    potentiation: float,
    depression: float,
) -> None:
    outputs = np.empty(table.shape[1], np.float32)
    for sample, taught in enumerate(labels):
        sum_rows(table, cells[sample], activity[sample], outputs)
        winner = outputs.argmax()
        for at, cell in enumerate(cells[sample]):
            table[cell, taught] += potentiation * activity[sample, at] * (1 - table[cell, taught])
            if winner != taught:
                table[cell, winner] -= depression * activity[sample, at] * table[cell, winner]
