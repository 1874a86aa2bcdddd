"""Arrays of images as 8-bit RGB, on one scale for the whole data set."""

from collections.abc import Mapping

import numpy as np

from kenyon.data.errors import UserError
from kenyon.data.readers.blocks import Array, blocks_of, joined
from kenyon.data.readers.images import EIGHT_BITS, OVERSHOOT, Window, eight_bit, over_white, window_for

_CHANNELS = (1, 3, 4)
_DARKEST_WHITE = 100  # fractional values that all stay below this are not on a scale of 0..255
_AS_FEATURES = "If they are features, pool or reshape them to (samples, features)."


def as_rgb(parts: Mapping[str, Array]) -> tuple[np.ndarray, list[str]]:
    """The images of every split as uint8 (n, height, width, 3), and a note on how they were read."""
    shapes = {name: _rgb(np.zeros((0, *x.shape[1:]), np.uint8), name).shape[1:3] for name, x in parts.items()}
    if len(set(shapes.values())) > 1:
        raise UserError(f"The images differ in height and width: {shapes}. Save them all one way round.")
    window = _window(parts)
    x = joined([*parts.values()], lambda block: _rgb(eight_bit(block, window), ""))
    shape = next(iter(parts.values())).shape
    layout = "grey" if len(shape) == 3 else "channels first" if _channels_first(shape) else "channels last"
    return x, [f"images of {x.shape[1]} × {x.shape[2]}, {layout}, in {window[0]:g}..{window[1]:g}"]


def _rgb(images: np.ndarray, name: str) -> np.ndarray:
    shape = images.shape
    if images.ndim == 3:
        images = images[..., None]
    elif _channels_first(shape):
        images = np.moveaxis(images, 1, 3)
    sides = images.shape[1:3]
    if images.ndim != 4 or images.shape[3] not in _CHANNELS or (min(sides) <= 4 and max(sides) > 16):
        raise UserError(
            f"The samples in {name} have shape {shape[1:]}. If they are images, give them a height, a width "
            f"and 1, 3 or 4 channels, or keep them in class folders. {_AS_FEATURES}"
        )
    return over_white(images) if images.shape[3] == 4 else np.broadcast_to(images, (*images.shape[:3], 3))


def _channels_first(shape: tuple[int, ...]) -> bool:
    """Where either end could be the channels, as in (n, 3, 4, 4), the reading with square images wins."""
    if len(shape) != 4 or shape[1] not in _CHANNELS:
        return False
    return shape[3] not in _CHANNELS or shape[1] != shape[2] == shape[3]


def _window(parts: Mapping[str, Array]) -> Window:
    """The values that stand for black and white."""
    ranges, whole = {}, True
    for name, x in parts.items():
        extremes = []
        for block in blocks_of(x):
            extremes += [float(block.min()), float(block.max())]
            whole = whole and (block.dtype.kind != "f" or bool((block == np.rint(block)).all()))
        if not np.isfinite(extremes).all():
            raise UserError(f"{name} has a NaN or infinite value. Drop or fill such images.")
        ranges[name] = min(extremes), max(extremes)
    low, high = min(low for low, _ in ranges.values()), max(high for _, high in ranges.values())
    found = " and ".join(f"from {low:g} to {high:g} in {name}" for name, (low, high) in ranges.items())
    slack = 0 if whole else OVERSHOOT
    if low >= -slack * high and high <= 1 + slack:
        return 0, 1
    in_units = [parts[name].dtype.kind in "bf" and 0 < top <= 1 + slack for name, (_, top) in ranges.items()]
    if any(in_units) and not all(in_units):
        raise UserError(f"The images run {found}. Save both splits on one scale, 0..255 or 0..1.")
    if low >= -slack * high and high <= 255 * (1 + slack) and (whole or high >= _DARKEST_WHITE):
        return EIGHT_BITS
    if all(x.dtype.kind in "iu" and x.dtype.itemsize == 2 for x in parts.values()) and high > 255:
        return window_for(low, high)
    raise UserError(
        f"The values run {found}, which is neither 0..1 nor 0..255. "
        f"If they are images, save them unnormalised on one of those scales. {_AS_FEATURES}"
    )
