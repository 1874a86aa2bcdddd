"""Image files as RGB pixels."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kenyon.data.errors import UserError
from kenyon.data.samples import Samples, fingerprint_of

if TYPE_CHECKING:
    from PIL.Image import Image

PIXELS = "pixels"  # the backbone that is none
MAX_PIXELS = 2**27  # in one image: 134 million
MAX_PIXEL_BYTES = 8 * 2**30  # in a data set that is held as pixels
MIXED_SIDE = 64  # what images of mixed sizes become when they are held as pixels
_ORIENTATION = 0x0112  # the EXIF tag; its values 5 to 8 turn the picture on its side


def pixels_of(image: np.ndarray | Path) -> np.ndarray:
    """uint8 (height, width, 3), the right way up."""
    if isinstance(image, np.ndarray):
        return image
    from PIL import ImageOps

    with _opened(image) as picture:
        ImageOps.exif_transpose(picture, in_place=True)
        if picture.mode.startswith(("I", "F")):  # Pillow's conversion would clip these to white
            return _deep_grey(np.asarray(picture))[..., None].repeat(3, axis=2)
        if picture.has_transparency_data:
            return over_white(np.asarray(picture.convert("RGBA")))
        return np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))


def over_white(rgba: np.ndarray) -> np.ndarray:
    """What a viewer shows. Dropping alpha would bring out whatever colour the clear pixels hide."""
    alpha = rgba[..., 3:].astype(np.uint16)
    return ((rgba[..., :3] * alpha + 255 * (255 - alpha) + 127) // 255).astype(np.uint8)


def as_pixels(images: Samples) -> Samples:
    """The images as one uint8 array, (n, 3, height, width)."""
    x = images.x if images.x.ndim == 4 else _decoded(images.x)
    fingerprint = fingerprint_of(images.fingerprint, f"pixels {x.shape[1:3]}")
    return replace(
        images, x=np.ascontiguousarray(x.transpose(0, 3, 1, 2)), fingerprint=fingerprint, backbone=PIXELS
    )


def _decoded(paths: np.ndarray) -> np.ndarray:
    from PIL import Image

    size = _size(paths[0])
    width, height = size if all(_size(path) == size for path in paths) else (MIXED_SIDE, MIXED_SIDE)
    if len(paths) * height * width * 3 > MAX_PIXEL_BYTES:
        raise UserError(
            f"{len(paths):,} images of {width} × {height} are over {MAX_PIXEL_BYTES >> 30} GiB as pixels. "
            "Shrink them, or use a backbone."
        )
    x = np.empty((len(paths), 3, height, width), np.uint8).transpose(0, 2, 3, 1)  # saves a copy later
    for slot, path in zip(x, paths, strict=True):
        picture = Image.fromarray(pixels_of(path))
        slot[:] = np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR))
    return x


def _size(path: Path) -> tuple[int, int]:
    with _opened(path) as picture:
        width, height = picture.size
        return (height, width) if picture.getexif().get(_ORIENTATION) in (5, 6, 7, 8) else (width, height)


def _deep_grey(values: np.ndarray) -> np.ndarray:
    white = 1 if values.dtype.kind == "f" else 65535
    if not (values.min() >= 0 and values.max() <= white):
        raise ValueError(f"its values lie outside 0..{white}")
    return np.rint(values * (255 / white)).astype(np.uint8)


@contextmanager
def _opened(path: Path) -> Iterator["Image"]:
    from PIL import Image, UnidentifiedImageError

    try:
        with Image.open(path) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise ValueError(f"it has over {MAX_PIXELS:,} pixels")
            yield picture
    except Exception as error:  # each of Pillow's decoders fails in its own way
        cause = "it is not in a known format" if isinstance(error, UnidentifiedImageError) else error
        raise UserError(f"Cannot read the image {path}: {cause}. Remove it, or save it again.") from error
