"""The training loop of every gradient baseline: plain SGD on the gradient that a method states."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from kenyon.baselines.gradient.linear_head import LinearHead
from kenyon.baselines.gradient.networks import Network, logit_error
from kenyon.baselines.models import LINEAR, TrainedModel, check_finite
from kenyon.envs.classes.stream import ClassExperience


class GradientAgent(TrainedModel):
    """A method overrides `error` or `gradient`, and wraps `learn` for work between experiences."""

    saved: ClassVar[tuple[str, ...]] = ()  # tensors that a resumed run needs besides the network

    def __post_init__(self) -> None:
        self.network = self.new_network()

    def new_network(self) -> Network:
        return (LinearHead if self.model == LINEAR else Network)(self.new_module())

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def learn(self, experience: ClassExperience) -> None:
        # A generator for each experience, so that a resumed run draws what an unbroken one does.
        self.rng = np.random.default_rng([self.seed, experience.index])
        self.current_classes = list(experience.classes)
        self.network.expect(max(self.current_classes))
        self.fit(experience)
        check_finite(self.network.module, experience.index)

    def fit(self, experience: ClassExperience) -> None:
        for epoch in range(self.epochs):
            self.first_epoch = epoch == 0
            for x, y in experience.batches(self.batch_size):
                self.step(self.tensor(x), self.tensor(y))

    def step(self, x: Tensor, y: Tensor) -> None:
        self.network.weights.sub_(self.gradient(x, y), alpha=self.learning_rate)

    def gradient(self, x: Tensor, y: Tensor) -> Tensor:
        """The loss's gradient with respect to the weights."""
        logits, backward = self.network.forward(x)
        return backward(self.error(logits, x, y))

    def error(self, logits: Tensor, x: Tensor, y: Tensor) -> Tensor:
        """The loss's gradient with respect to the logits."""
        return logit_error(logits, y)

    def act(self, observations: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        return self.network.predict(self.tensor(observations)).cpu().numpy().argmax(1), state

    def state_dict(self) -> dict[str, np.ndarray]:
        return {name: tensor.cpu().numpy().copy() for name, tensor in self._tensors().items()}

    def load_state_dict(self, arrays: dict[str, np.ndarray]) -> None:
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.tensor(arrays[name]))
        self.network.expect(0)

    def _tensors(self) -> dict[str, Tensor]:
        network = self.network.module.state_dict(prefix="network.")
        return network | {name: getattr(self, name) for name in self.saved}
