"""`mb-hebbian`: both phases by local associative rules, with no loss and no gradient."""

import numpy as np

from kenyon.agents.kernels.readout import associate
from kenyon.agents.mushroom.circuit import MAX_COUNT, Circuit
from kenyon.agents.mushroom.recall import Recall, replayed_classes, steps_after
from kenyon.envs.classes.stream import ClassExperience
from kenyon.envs.settings import setting

_REPLAY_BATCH = 64


class HebbianMushroomBody(Circuit):
    """An active cell's synapse grows if its output is taught, and shrinks if its output wins untaught."""

    display_name = "Hebbian mushroom body"
    reference = "After Robinson et al. (2022), Informing generative replay for continual learning"

    potentiation: float = setting(0.03, "how far a taught output's active synapses move to 1", ge=0, le=1)
    depression: float = setting(0.0001, "how far a wrong winner's active synapses move to 0", ge=0, le=1)
    replay_steps: int = setting(16, "steps of replay after each experience", ge=0, le=MAX_COUNT)

    def peak_bytes(self) -> int:
        return super().peak_bytes() + 16 * _REPLAY_BATCH * self.cells  # at worst every cell is a candidate

    def learn(self, experience: ClassExperience) -> None:
        rates = float(self.potentiation), float(self.depression)
        steps = steps_after(experience, self.seen, self.replay_steps, _REPLAY_BATCH)
        for codes, labels in self.encoded(experience):
            associate(self.readout.table, *codes, labels, *rates)
        if not steps:
            return
        rng = np.random.default_rng([self.seed, 1, experience.index])
        recall = Recall(self.readout, self.seen, self.winners, 0.0, rng)
        for classes in replayed_classes(self.seen, steps, _REPLAY_BATCH, rng):
            associate(self.readout.table, *recall(classes), classes, *rates)
