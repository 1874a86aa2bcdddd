"""Training a torch network on scenes, by gradients through whole episodes."""

import copy
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from kenyon.data.errors import UserError

Width = Annotated[int, Field(ge=1, le=4096)]
LearningRate = Annotated[float, Field(gt=0, allow_inf_nan=False)]
BatchSize = Annotated[int, Field(ge=1, le=1000)]

GRADIENT_CLIP = 0.1


class SequenceLearner:
    """Binary cross-entropy on the scored frames, minimised by Adam.

    `network(x, state)` maps (batch, time, size) to logits (batch, time) and a tuple of state tensors. Adam
    moves a working copy, and `network` is the mean of that copy over the last round: the mean cancels the
    jitter of a high learning rate, with no schedule that would need to know the budget.
    """

    tasks: ClassVar[set[str]] = {"scenes"}

    def __init__(self, network: nn.Module, lr: float, batch_size: int, device: str) -> None:
        self.network, self.batch_size, self.device = network.to(device), batch_size, device
        self.working = copy.deepcopy(self.network)
        self.optimiser = torch.optim.Adam(self._rate_groups(), lr, fused=True)

    def _rate_groups(self) -> list[dict[str, Any]]:
        """The working copy's parameters, in groups that can each have a rate of their own."""
        return [{"params": list(_learned(self.working).values())}]

    def learn(self, experience: Any) -> None:
        scored = slice(experience.frames - 1, None, experience.frames)
        moving, means = (list(_learned(network).values()) for network in (self.working, self.network))
        for steps, (x, y) in enumerate(experience.batches(self.batch_size), 1):
            logits = self.working(torch.from_numpy(x).to(self.device), None)[0][:, scored]
            loss = nn.functional.binary_cross_entropy_with_logits(
                logits, torch.from_numpy(y[:, scored]).to(logits)
            )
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

    def state_dict(self) -> dict[str, np.ndarray]:
        groups = {"network": self.network.state_dict(), "working": self.working.state_dict()}
        for name, parameter in _learned(self.working).items():
            groups[f"adam.{name}"] = self.optimiser.state.get(parameter, {})
        return {
            f"{group}.{name}": tensor.cpu().numpy().copy()
            for group, tensors in groups.items()
            for name, tensor in tensors.items()
        }

    def load_state_dict(self, arrays: dict[str, np.ndarray]) -> None:
        def under(prefix: str) -> dict[str, Tensor]:
            return {
                key.removeprefix(prefix): torch.tensor(arrays[key])
                for key in arrays
                if key.startswith(prefix)
            }

        try:
            self.network.load_state_dict(under("network."))
            self.working.load_state_dict(under("working."))
        except RuntimeError as error:
            raise UserError("These weights are of another network: their names or shapes differ.") from error
        names = {parameter: name for name, parameter in _learned(self.working).items()}
        in_order = [parameter for group in self.optimiser.param_groups for parameter in group["params"]]
        moments = {index: under(f"adam.{names[parameter]}.") for index, parameter in enumerate(in_order)}
        started = {index: found for index, found in moments.items() if found}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": started})


def _learned(network: nn.Module) -> dict[str, nn.Parameter]:
    return {name: value for name, value in network.named_parameters() if value.requires_grad}
