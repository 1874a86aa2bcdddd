"""The settings, sizes and arrays that the mushroom-body agents accept."""

import math

import numpy as np

from kenyon.data.errors import UserError

MAX_BYTES = 2**30  # of any one table
MAX_FEATURES = 2**16  # the wiring names a feature in 16 bits
MAX_FAN_IN = 1024  # leaves each input 63 levels of a 16-bit sum
MAX_COUNT = 10**6  # of cells, epochs, steps, or samples in a waking batch
MAX_WINNERS = 2**15
MAX_REPLAY_BATCH = 2**12


def require_within(low: float, high: float, **settings: float) -> None:
    for name, value in settings.items():
        if not low <= value <= high:
            raise UserError(f"{name} must be from {low:,} to {high:,}, not {value:,}.")


def require_sizes(features: int, cells: int) -> None:
    require_within(1, MAX_FEATURES, features=features)
    require_within(1, MAX_COUNT, cells=cells)


def require_room(size: int, what: str, remedy: str) -> None:
    if size > MAX_BYTES:
        raise UserError(f"{what} would take {size / 2**30:,.1f} GiB, and the limit is 1 GiB. {remedy}")


def as_rows(x: np.ndarray, features: int) -> np.ndarray:
    """Samples as flat float32 rows. The kernels check no bounds, so the width is checked here."""
    x = np.ascontiguousarray(x, np.float32)
    if math.prod(x.shape[1:]) != features:
        raise UserError(f"This agent takes a batch of samples of {features} features, not shape {x.shape}.")
    return x.reshape(len(x), features)


def load_in_place(own: dict[str, np.ndarray], saved: dict[str, np.ndarray]) -> None:
    """Overwrite an agent's arrays with saved ones: all of them, or none."""
    for name, array in own.items():
        if name not in saved or saved[name].shape != array.shape or saved[name].dtype != array.dtype:
            raise UserError(f"The saved weights lack {name!r} of shape {array.shape}. Use the same settings.")
        if not np.isfinite(saved[name]).all():
            raise UserError(f"The saved weights are damaged: {name!r} holds NaN or infinity.")
    for name, array in own.items():
        array[...] = saved[name]
