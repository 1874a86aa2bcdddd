"""How an agent is taught and scored."""

import numpy as np

import kenyon
from associative_recall.env import SPACES, SYMBOLS, draw_pairs


class Pairs:
    """What an agent's `learn` is handed."""

    index = 0

    def __init__(self, keys, symbols):
        self._keys, self._symbols = keys, symbols

    def batches(self, size):
        for start in range(0, len(self._keys), size):
            yield self._keys[start : start + size].copy(), self._symbols[start : start + size].copy()


class RecallProtocol(kenyon.Protocol):
    name = "recall"
    metrics = (
        kenyon.MetricInfo(
            name="pairs_recalled",
            heading="Pairs recalled",
            meaning="Right recalls, beyond those that guessing would give",
            format="decimal",
        ),
    )

    pairs: int = kenyon.setting(100, "Pairs to store", ge=1, le=100_000)
    noise: float = kenyon.setting(0.1, "The share of a key that is flipped at recall", ge=0, le=0.5)

    def run(self, trial):
        keys, symbols, cues = draw_pairs(np.random.default_rng(trial.seed), self.pairs, self.noise)
        agent = trial.make_agent(*SPACES)
        agent.learn(Pairs(keys, symbols))
        order = np.random.default_rng([trial.seed, 1]).permutation(self.pairs)  # so that it tells nothing
        right = np.sum(trial.ask(agent, cues[order], SYMBOLS) == symbols[order])
        return kenyon.Outcome(agent, {"pairs_recalled": (right - self.pairs / SYMBOLS) / (1 - 1 / SYMBOLS)})
