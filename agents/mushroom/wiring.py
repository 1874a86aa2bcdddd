"""Which features each Kenyon cell listens to: a table of shape (cells, fan-in)."""

import numpy as np

from kenyon.agents.kernels.jit import kernel
from kenyon.agents.mushroom.limits import MAX_FAN_IN, require_room, require_sizes, require_within
from kenyon.data.errors import UserError


def random_wiring(features: int, cells: int, density: float, seed: int) -> np.ndarray:
    """Each cell gets its own random share `density` of the features."""
    require_sizes(features, cells)
    require_within(0, 1, density=density)
    fan_in = max(1, int(density * features))
    if fan_in > MAX_FAN_IN:
        raise UserError(
            f"A cell would have {fan_in:,} inputs, and the limit is {MAX_FAN_IN:,}. Lower density."
        )
    require_room(2 * cells * fan_in, "The wiring", "Lower cells or density.")
    remaining = features - np.arange(fan_in)
    wiring = np.random.default_rng(seed).integers(remaining, size=(cells, fan_in), dtype=np.uint16)
    _deal(wiring, features)
    return wiring


@kernel
def _deal(draws: np.ndarray, features: int) -> None:
    """Turn each row of draws into distinct features, as the first steps of a Fisher–Yates shuffle do."""
    deck = np.arange(features)
    for cell in range(len(draws)):
        for at in range(draws.shape[1]):
            other = at + draws[cell, at]
            deck[at], deck[other] = deck[other], deck[at]
            draws[cell, at] = deck[at]
