"""A causal transformer block that attends to a bounded window of frames, with a learned bias for each lag."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention

from kenyon.agents.sequence import MAX_WIDTH, SequenceLearner
from kenyon.envs.settings import setting

LAG_GAIN = 10  # lets Adam move the bias as quickly as the attention's other terms
SINK_BIAS = 3.0

State = tuple[Tensor, ...]


class _Network(nn.Module):
    """The state is a ring of the window's keys and values, and the number of frames seen."""

    def __init__(self, inputs: int, size: int, window: int) -> None:
        super().__init__()
        self.size = size
        self.embed = nn.Linear(inputs, size)
        self.query = nn.Linear(size, size)
        self.key_value = nn.Linear(size, 2 * size)
        self.lag_bias = nn.Parameter(torch.zeros(window))
        self.sink = nn.Parameter(torch.cat([torch.zeros(size), torch.ones(size)]))
        self.head = nn.Sequential(nn.Linear(2 * size, 2 * size), nn.ReLU(), nn.Linear(2 * size, 1))
        # Attention starts out drawn to similar frames, which saves it a long plateau.
        self.key_value.weight.data[:size] = nn.init.orthogonal_(self.query.weight.data)
        nn.init.orthogonal_(self.embed.weight.data)

    def forward(self, x: Tensor, state: State | None) -> tuple[Tensor, State | None]:
        """Whole episodes from their start, or one frame at a time."""
        stream = self.embed(x)
        query, memory = self.query(stream), self.key_value(stream)
        if x.shape[1] == 1:
            recalled, state = self._attend_one(query, memory, state)
        else:
            recalled = self._attend_all(query, memory)
        return self.head(torch.cat([stream, recalled], -1))[..., 0], state

    def _attend_all(self, query: Tensor, memory: Tensor) -> Tensor:
        """Blocks of one window, each with the block before it, so that cost grows only with time."""
        window, steps = len(self.lag_bias), query.shape[1]
        spare = -steps % window
        query = pad(query, (0, 0, 0, spare)).unflatten(1, (-1, window))
        blocks = pad(memory, (0, 0, window, spare)).unflatten(1, (-1, window))
        memory = torch.cat([blocks[:, :-1], blocks[:, 1:]], 2)
        slot = torch.arange(2 * window, device=query.device)
        return self._attend(query, memory, slot[window:, None] - slot).flatten(1, 2)[:, :steps]

    def _attend_one(self, query: Tensor, memory: Tensor, state: State | None) -> tuple[Tensor, State]:
        streams, window = len(query), len(self.lag_bias)
        ring, seen = state or (
            memory.new_zeros(streams, window, 2 * self.size),
            torch.zeros(streams, dtype=torch.int32),
        )
        now = int(seen[0]) % window
        ring[:, now] = memory[:, 0]
        lag = (now - torch.arange(window, device=query.device)) % window
        return self._attend(query, ring, lag[None]), (ring, seen + 1)

    def _attend(self, query: Tensor, memory: Tensor, lag: Tensor) -> Tensor:
        """Before an episode's start the window holds zeros."""
        window = len(self.lag_bias)
        bias = LAG_GAIN * self.lag_bias[lag.clamp(0, window - 1)]
        bias = bias.masked_fill((lag < 0) | (lag >= window), -torch.inf)
        # One more slot, always there, takes the attention when no frame deserves it.
        memory = torch.cat([memory, self.sink.expand(*memory.shape[:-2], 1, -1)], -2)
        keys, values = memory.split(self.size, -1)
        return scaled_dot_product_attention(query, keys, values, pad(bias, (0, 1), value=SINK_BIAS))


class Transformer(SequenceLearner):
    display_name = "Transformer"
    reference = "Vaswani et al. (2017), Attention is all you need"

    size: int = 14
    window: int = setting(128, "frames that it attends to", ge=1, le=MAX_WIDTH)

    def new_network(self, inputs: int) -> nn.Module:
        return _Network(inputs, self.size, self.window)
