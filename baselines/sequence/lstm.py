"""An LSTM, whose memory is its activity and not its weights."""

from typing import Any

from torch import Tensor, nn

from kenyon.agents.sequence import SequenceLearner


class _Network(nn.Module):
    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, size, batch_first=True)
        self.readout = nn.Linear(size, 1)

    def forward(self, x: Tensor, state: tuple[Tensor, ...] | None) -> tuple[Tensor, Any]:
        activity, state = self.lstm(x, state)
        return self.readout(activity)[..., 0], state


class LSTM(SequenceLearner):
    display_name = "LSTM"
    reference = "Hochreiter and Schmidhuber (1997), Long short-term memory"

    batch_size: int = 16

    def new_network(self, inputs: int) -> nn.Module:
        return _Network(inputs, self.size)
