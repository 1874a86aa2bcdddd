"""Training a torch network on scenes, by gradients through whole episodes."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from kenyon.agents.base import SceneAgent
from kenyon.data.errors import UserError
from kenyon.envs.settings import setting

MAX_WIDTH = 4096
MAX_RATE = 1000
GRADIENT_CLIP = 0.1


class SequenceLearner(SceneAgent):
    """Binary cross-entropy on the scored frames, minimised by Adam.

    `network(x, state)` maps (batch, time, size) to logits (batch, time) and a tuple of state tensors. Adam
    moves a working copy, and `network` is the mean of that copy over the last round: the mean cancels the
    jitter of a high learning rate, with no schedule that would need to know the budget.
    """

    version = 2

    device: str = "cpu"
    size: int = setting(100, "hidden units", ge=1, le=MAX_WIDTH)
    lr: float = setting(1e-2, "Adam's rate", gt=0, le=MAX_RATE)
    batch_size: int = setting(8, "episodes in a step", ge=1, le=1000)

    def __post_init__(self) -> None:
        torch.manual_seed(self.seed)
        self.network: Any = self.new_network(self.observation_space.shape[0]).to(self.device)
        self.working: Any = copy.deepcopy(self.network)
        self.optimiser = torch.optim.Adam(self.parameter_groups(), self.lr, fused=True)
        # Adam would make these at its first step, too late for saved ones to be loaded into them.
        for parameter in _learned(self.working).values():
            moments = {name: torch.zeros_like(parameter) for name in ("exp_avg", "exp_avg_sq")}
            self.optimiser.state[parameter] = {"step": parameter.new_zeros(()), **moments}

    def new_network(self, inputs: int) -> nn.Module:
        """An untrained network for frames of `inputs` values."""
        raise NotImplementedError

    def parameter_groups(self) -> list[dict[str, Any]]:
        """The working copy's parameters, in groups that can each have a rate of their own."""
        return [{"params": list(_learned(self.working).values())}]

    def learn(self, experience: Any) -> None:
        scored = slice(experience.frames - 1, None, experience.frames)
        moving, means = (list(_learned(network).values()) for network in (self.working, self.network))
        for steps, (x, y) in enumerate(experience.batches(self.batch_size), 1):
            logits = self.working(torch.from_numpy(x).to(self.device), None)[0][:, scored]
            targets = torch.from_numpy(y[:, scored]).to(logits)
            loss = nn.functional.binary_cross_entropy_with_logits(logits, targets)
            self.optimiser.zero_grad()
            loss.backward()
            if not loss.isfinite():
                raise FloatingPointError("the loss turned NaN or infinite. Lower lr.")
            # Now and then an episode turns chaotic and its gradient overflows, though the weights are sound.
            if nn.utils.clip_grad_norm_(moving, GRADIENT_CLIP, foreach=True).isfinite():
                self.optimiser.step()
            for mean, value in zip(means, moving, strict=True):
                mean.data.lerp_(value.data, 1 / steps)

    @torch.no_grad()
    def act(self, observations: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        logits, state = self.network(torch.from_numpy(observations).to(self.device)[:, None], state)
        return (logits[:, 0] > 0).cpu().numpy().astype(np.int64), state

    def arrays(self) -> dict[str, Any]:
        groups = {"network": self.network.state_dict(), "working": self.working.state_dict()}
        groups |= {
            f"adam.{name}": self.optimiser.state[value] for name, value in _learned(self.working).items()
        }
        return {
            f"{group}.{name}": array for group, arrays in groups.items() for name, array in arrays.items()
        }

    def before_loading(self, saved: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        own = self.arrays()
        if any(name not in own or array.shape != own[name].shape for name, array in saved.items()):
            raise UserError("These weights are of another network: their names or shapes differ.")
        if any(name.startswith("adam.") for name in saved):
            return saved
        # Saved before the first step.
        moments = {name: np.zeros(own[name].shape, np.float32) for name in own if name.startswith("adam.")}
        return moments | dict(saved)


def _learned(network: nn.Module) -> dict[str, nn.Parameter]:
    return {name: value for name, value in network.named_parameters() if value.requires_grad}
