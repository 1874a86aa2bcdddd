"""An Avalanche strategy as an agent.

Run: kenyon run kenyon/SplitDigits-v0 avalanche_strategy.py:AsymmetricReplay
"""

from avalanche.training import ER_ACE

from kenyon.baselines.avalanche import AvalancheAgent


class AsymmetricReplay(AvalancheAgent):
    """Each annotated attribute is a setting, beside the adapter's own, such as model and epochs."""

    learning_rate: float = 0.3
    buffer_size: int = 200

    def make_strategy(self, **common):
        return ER_ACE(mem_size=self.buffer_size, batch_size_mem=self.batch_size, **common)
