"""A class-incremental agent in PyTorch. Run: kenyon run kenyon/SplitDigits-v0 torch_agent.py:RehearsingMLP"""

import torch
from torch import nn


class RehearsingMLP:
    """A small network that rehearses a few stored samples of each class."""

    tasks = frozenset({"classes"})

    def __init__(
        self,
        observation_space,
        action_space,
        *,
        seed,
        device="cpu",
        hidden: int = 128,
        learning_rate: float = 0.1,
        epochs: int = 5,
        kept_per_class: int = 20,
    ):
        # The evaluator has seeded torch's global generator.
        inputs = observation_space.shape[0]
        self.model = nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, action_space.n))
        self.optimiser = torch.optim.SGD(self.model.to(device).parameters(), learning_rate)
        self.kept_x, self.kept_y = torch.empty(0, inputs), torch.empty(0, dtype=torch.int64)
        self.device, self.epochs, self.kept_per_class = device, epochs, kept_per_class

    def learn(self, experience):
        self.model.train()
        for _ in range(self.epochs):
            for batch in experience.batches(32):
                x, y = map(torch.from_numpy, batch)
                old = torch.randperm(len(self.kept_y))[:32]
                self.step(torch.cat([x, self.kept_x[old]]), torch.cat([y, self.kept_y[old]]))
        batch = next(experience.batches(self.kept_per_class * len(experience.classes)))
        x, y = map(torch.from_numpy, batch)
        self.kept_x, self.kept_y = torch.cat([self.kept_x, x]), torch.cat([self.kept_y, y])

    def step(self, x, y):
        nn.functional.cross_entropy(self.model(x.to(self.device)), y.to(self.device)).backward()
        self.optimiser.step()
        self.optimiser.zero_grad()

    @torch.no_grad()
    def act(self, observations, state):
        logits = self.model.eval()(torch.from_numpy(observations).to(self.device))
        return logits.argmax(1).cpu().numpy(), state
