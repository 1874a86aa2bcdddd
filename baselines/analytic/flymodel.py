"""FlyModel (Shen, Dasgupta and Navlakha, 2021): a sparse code, and synapses that only grow."""

import numpy as np

from kenyon.agents.mushroom.circuit import Circuit
from kenyon.envs.classes.stream import ClassExperience
from kenyon.envs.settings import setting


class FlyModel(Circuit):
    """Only the taught class's synapses change, so a new class cannot disturb an old one's."""

    display_name = "FlyModel"
    reference = (
        "Shen, Dasgupta and Navlakha (2021), Algorithmic insights on continual learning from fruit flies"
    )

    learning_rate: float = setting(0.03, "how much an active synapse grows, up to its cap of 1", ge=0, le=1)

    def learn(self, experience: ClassExperience) -> None:
        for codes, labels in self.encoded(experience):
            synapses = codes.cells * np.int64(self.classes) + labels[:, None]
            np.add.at(
                self.readout.table.ravel(), synapses.ravel(), self.learning_rate * codes.activity.ravel()
            )
        # Weights never fall, so one cap at the end equals a cap at each step.
        np.minimum(self.readout.table, 1, out=self.readout.table)
