"""Images as the observations themselves, with no backbone."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kenyon.data.lazy_samples import LazySamples, SampleArray
from kenyon.data.readers.images import pixels_of
from kenyon.data.samples import Samples, digests_of, fingerprint_of

PIXELS = "pixels"  # the backbone that is none
MIXED_SIDE = 64  # what images of mixed sizes become, unless a size is given


def as_pixels(images: Samples, side: int | None = None) -> Samples:
    """With `x` as uint8 (n, 3, height, width). Files, and images that are resized, are read when needed."""
    x, notes = images.x, images.notes
    sizes = {(file.height, file.width) for file in x} if x.ndim == 1 else {x.shape[1:3]}
    side = side or (MIXED_SIDE if len(sizes) > 1 else None)
    size = (side, side) if side else next(iter(sizes))
    if sizes != {size}:
        notes = (*notes, f"resized to {side} × {side}")
    pixels: Any
    if x.ndim > 1 and sizes == {size}:
        pixels = np.ascontiguousarray(x.transpose(0, 3, 1, 2))
    else:
        digests = digests_of(map(pixels_of, x)) if images.digests is None else images.digests
        pixels = LazySamples(np.arange(len(x)), partial(_at_size, x, size), (3, *size), digests)
    fingerprint = fingerprint_of(images.fingerprint, f"pixels {size}")
    return replace(images, x=pixels, fingerprint=fingerprint, backbone=PIXELS, notes=notes)


def digests_as_read(x: SampleArray) -> np.ndarray:
    """Of features or pixels. An image has the same one from a file as from an array, and at any size."""
    if isinstance(x, LazySamples):
        return x.digests
    return digests_of(x.transpose(0, 2, 3, 1) if x.ndim == 4 else x)


def _at_size(images: np.ndarray, size: tuple[int, ...], rows: np.ndarray) -> np.ndarray:
    from PIL import Image

    height, width = size
    x = np.empty((len(rows), 3, height, width), np.uint8)
    for slot, row in zip(x.transpose(0, 2, 3, 1), rows, strict=True):
        picture = Image.fromarray(pixels_of(images[row]))
        slot[:] = np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR))
    return x
