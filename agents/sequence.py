"""Training a torch network on scenes, by gradients through whole episodes."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map

from kenyon.agents.base import SceneAgent
from kenyon.data.errors import UserError
from kenyon.envs.settings import setting

MAX_WIDTH = 4096
MAX_RATE = 1000
GRADIENT_CLIP = 0.1


class SequenceLearner(SceneAgent):
    """Binary cross-entropy on the scored frames, minimised by Adam.

    A subclass defines `new_network`. `network(x, state)` maps frames (batch, time, size) to logits
    (batch, time) and its next state: tensors, alone or in tuples or dicts. The first state is None.

    Adam moves a working copy, and `network` is the mean of that copy over the last round: the mean cancels
    the jitter of a high learning rate, with no schedule that would need to know the budget.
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
        self._stream_axes = _stream_axes(self.network.eval(), self.observation_space.shape[0], self.device)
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
        moving, means = (list(_learned(network).values()) for network in (self.working, self.network))
        for steps, (x, y) in enumerate(experience.batches(self.batch_size), 1):
            first = int((y[0] >= 0).argmax())
            scored = slice(first, None, first + 1)
            logits = _run(self.working, torch.from_numpy(x).to(self.device), None)[0][:, scored]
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
        for kept, current in zip(self.network.buffers(), self.working.buffers(), strict=True):
            kept.copy_(current)  # such as a batch norm's statistics

    @torch.no_grad()
    def act(self, observations: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        x, axes = torch.from_numpy(observations).to(self.device)[:, None], self._stream_axes
        if axes is not None and state is not None:
            state = tree_map(lambda part, axis: part.movedim(0, axis).contiguous(), state, axes)
        logits, state = _run(self.network, x, state)
        if axes is not None:
            state = tree_map(lambda part, axis: part.movedim(axis, 0), state, axes)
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


def _run(network: nn.Module, x: Tensor, state: Any) -> tuple[Tensor, Any]:
    returned = network(x, state)
    if not isinstance(returned, tuple) or len(returned) != 2:
        raise UserError("The network must return a pair. End its forward with `return logits, state`.")
    logits, state = returned
    if logits.shape not in (x.shape[:2], (*x.shape[:2], 1)):
        raise UserError(
            f"For frames of shape {tuple(x.shape)} the logits must have shape {tuple(x.shape[:2])}, "
            f"not {tuple(logits.shape)}."
        )
    return logits.reshape(x.shape[:2]), state


@torch.no_grad()
def _stream_axes(network: nn.Module, inputs: int, device: str) -> Any:
    """The axis of the streams in each tensor of the state: nn.GRU's is 1. None if all are 0."""

    def axis(few: Any, more: Any) -> int:
        pairs = zip(getattr(few, "shape", ()), getattr(more, "shape", ()), strict=True)
        return next((index for index, sizes in enumerate(pairs) if sizes == (2, 3)), 0)

    states = (_run(network, torch.zeros(streams, 1, inputs, device=device), None)[1] for streams in (2, 3))
    axes = tree_map(axis, *states)
    return axes if any(tree_leaves(axes)) else None


def _learned(network: nn.Module) -> dict[str, nn.Parameter]:
    return {name: value for name, value in network.named_parameters() if value.requires_grad}
