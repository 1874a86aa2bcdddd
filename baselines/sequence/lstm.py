"""An LSTM, whose memory is its activity and not its weights."""

import torch
from gymnasium import spaces
from torch import Tensor, nn

from kenyon.agents.sequence import BatchSize, LearningRate, SequenceLearner, Width


class _Network(nn.Module):
    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, size, batch_first=True)
        self.readout = nn.Linear(size, 1)

    def forward(self, x: Tensor, state: tuple[Tensor, ...] | None) -> tuple[Tensor, tuple[Tensor, ...]]:
        activity, (hidden, cell) = self.lstm(x, state and tuple(part[None] for part in state))
        return self.readout(activity)[..., 0], (hidden[0], cell[0])


class LSTM(SequenceLearner):
    def __init__(
        self,
        observation_space: spaces.Box,
        action_space: spaces.Discrete,
        *,
        seed: int,
        device: str = "cpu",
        size: Width = 100,
        lr: LearningRate = 1e-2,
        batch_size: BatchSize = 16,
    ) -> None:
        torch.manual_seed(seed)
        super().__init__(_Network(observation_space.shape[0], size), lr, batch_size, device)
