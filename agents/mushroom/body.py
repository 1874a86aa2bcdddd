"""`mb`: the mushroom body's waking phase alone."""

import numpy as np

from kenyon.agents.mushroom.base import SAVED_COPIES
from kenyon.agents.mushroom.circuit import MAX_COUNT, Circuit
from kenyon.agents.mushroom.encoders import DenseEncoder, SparseEncoder
from kenyon.agents.mushroom.synapses import SGDSynapses
from kenyon.envs.classes.stream import ClassExperience
from kenyon.envs.settings import setting


class MushroomBody(Circuit):
    """A fixed sparse expansion and a readout trained by SGD, with no defence against forgetting."""

    display_name = "Mushroom body"
    reference = "Robinson et al. (2022), Informing generative replay for continual learning"

    learning_rate: float = setting(1e-3, "SGD's rate", ge=0, le=1000)
    momentum: float = setting(0.9, "SGD's momentum", ge=0, le=0.999)
    batch_size: int = setting(32, "samples in a step", ge=1, le=MAX_COUNT)
    epochs: int = setting(1, "passes over each experience", ge=1, le=MAX_COUNT)
    restrict_loss: bool = setting(False, "while awake, the softmax spans only the experience's classes")

    def peak_bytes(self) -> int:
        if self.sparsity == 1:  # the projection as a sparse matrix, and its eigenvectors
            encoder = 40 * self.cells * self.fan_in + 48 * self.features**2
            return encoder + SAVED_COPIES * 8 * self.features * self.classes
        return super().peak_bytes() + SAVED_COPIES * 4 * self.cells * self.classes  # the momentum

    def new_encoder(self) -> SparseEncoder | DenseEncoder:
        return DenseEncoder(self.new_wiring(), self.features) if self.sparsity == 1 else super().new_encoder()

    def new_readout(self) -> SGDSynapses:
        return SGDSynapses(self.encoder.cells, self.classes, self.learning_rate, self.momentum)

    def score_temperature(self, scores: np.ndarray) -> float:
        return 1  # cross-entropy has trained them as logits

    def learn(self, experience: ClassExperience) -> None:
        among = np.array(experience.classes) if self.restrict_loss else None
        for codes, labels in self.encoded(experience, self.batch_size, self.epochs):
            self.readout.train(codes, labels, np.ones_like(labels), self.batch_size, among)
