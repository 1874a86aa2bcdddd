"""An agent's pretrained weights. Those that never change are reported apart from what it learns."""

from typing import Any

from kenyon.envs import UserError
from kenyon.evaluation.memory import Weighing


class PretrainedWeights:
    """Make it before the agent has seen any sample, so that nothing learned can pass as frozen."""

    def __init__(self, agent: Any) -> None:
        declared = list(agent.pretrained_weights()) if hasattr(agent, "pretrained_weights") else []
        if not all(hasattr(array, "dtype") and hasattr(array, "nbytes") for array in declared):
            raise UserError(
                "pretrained_weights must return arrays or tensors, such as backbone.parameters()."
            )
        self.any = bool(declared)
        self._at_first = [(array, Weighing([array]).snapshot()) for array in declared]

    def frozen(self) -> list[Any]:
        """Those that have been unchanged each time that they were asked for."""
        self._at_first = [(a, first) for a, first in self._at_first if Weighing([a]).snapshot() == first]
        return [array for array, _ in self._at_first]
