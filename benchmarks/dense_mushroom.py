"""`mb-replay` as one would first write it: dense PyTorch, autograd and `torch.optim.SGD`.

It is the peer in the benchmark and the truth in the tests.
"""

import numpy as np
import torch
from torch.nn.functional import cross_entropy


class DenseMushroomBody:
    def __init__(
        self,
        wiring: np.ndarray,
        features: int,
        classes: int,
        *,
        seed: int,
        sparsity: float = 0.01,
        learning_rate: float = 1e-3,
        momentum: float = 0.9,
        batch_size: int = 32,
        epochs: int = 1,
        restrict_loss: bool = False,
        replay_steps: int = 256,
    ) -> None:
        sources = torch.from_numpy(wiring.astype(np.int64))
        self.projection = torch.zeros(len(wiring), features).scatter_add_(
            1, sources, torch.ones(sources.shape)
        )
        self.weights = torch.zeros(classes, len(wiring), requires_grad=True)
        self.optimiser = torch.optim.SGD([self.weights], learning_rate, momentum)
        self.winners, self.seed, self.seen = int(sparsity * len(wiring)), seed, np.zeros(0, np.int64)
        self.batch_size, self.epochs = batch_size, epochs
        self.restrict_loss, self.replay_steps = restrict_loss, replay_steps

    def strongest(self, drive: torch.Tensor) -> torch.Tensor:
        return drive.topk(self.winners, sorted=False).indices

    def code(self, drive: torch.Tensor) -> torch.Tensor:
        if self.winners == drive.shape[1]:
            return 0.56 * drive / drive.square().mean(1, keepdim=True).sqrt()
        cells = self.strongest(drive)
        drive = torch.zeros_like(drive).scatter_(1, cells, drive.gather(1, cells).relu())
        return drive / drive.amax(1, keepdim=True)

    def encode(self, observations: np.ndarray) -> torch.Tensor:
        x = torch.from_numpy(observations)
        return self.code((x - x.amin(1, keepdim=True)) @ self.projection.T)

    def step(self, code: torch.Tensor, labels: np.ndarray, excluded: torch.Tensor) -> None:
        self.optimiser.zero_grad()
        logits = (code @ self.weights.T).masked_fill(excluded, -torch.inf)
        cross_entropy(logits, torch.from_numpy(labels)).backward()
        self.optimiser.step()

    def learn(self, experience) -> None:
        old = torch.tensor([label not in experience.classes for label in range(len(self.weights))])
        for _ in range(self.epochs):
            for x, y in experience.batches(self.batch_size):
                self.step(self.encode(x), y, old & self.restrict_loss)
        self.seen = np.union1d(self.seen, experience.classes)
        rng = np.random.default_rng([self.seed, 1, experience.index])
        for _ in range(self.replay_steps):
            labels = rng.choice(self.seen, 64)
            self.step(self.code(self.weights.detach()[labels]), labels, torch.tensor(False))

    @torch.no_grad()
    def act(self, observations: np.ndarray, state: None) -> tuple[np.ndarray, None]:
        return (self.encode(observations) @ self.weights.T).argmax(1).numpy(), state
