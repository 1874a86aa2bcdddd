"""An Avalanche strategy as an agent.

Run: kenyon run kenyon/SplitDigits-v0 avalanche_strategy.py:AsymmetricReplay
"""

from dataclasses import dataclass

from avalanche.training import ER_ACE

from kenyon.baselines.avalanche import AvalancheAgent


@dataclass(kw_only=True, eq=False)
class AsymmetricReplay(AvalancheAgent):
    """Each field is a setting, beside the adapter's own: model, learning_rate, batch_size and epochs."""

    learning_rate: float = 0.3
    buffer_size: int = 200

    def make_strategy(self, **common):
        return ER_ACE(mem_size=self.buffer_size, batch_size_mem=self.batch_size, **common)
