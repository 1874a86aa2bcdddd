"""Any torch module with a state, as a scene agent.

Run: kenyon run kenyon/SceneDetection-v0 gru_agent.py:GRU --seeds 1 --env-set budget=400000
"""

from torch import nn

import kenyon


class Network(nn.Module):
    def __init__(self, inputs, size):
        super().__init__()
        self.gru, self.readout = nn.GRU(inputs, size, batch_first=True), nn.Linear(size, 1)

    def forward(self, frames, state):
        activity, state = self.gru(frames, state)
        return self.readout(activity), state


class GRU(kenyon.SequenceLearner):
    def new_network(self, inputs):
        return Network(inputs, self.size)
