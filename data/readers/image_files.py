"""A first reading of a data set's image files: their sizes, their digests, and one scale for all."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from kenyon.data.cache import cache_dir, load_array, save_array
from kenyon.data.errors import UserError
from kenyon.data.progress import with_progress
from kenyon.data.readers.images import (
    EIGHT_BITS,
    ImageBytes,
    ImageFile,
    decoded,
    opened,
    pixels_of,
    window_for,
)
from kenyon.data.samples import digests_of, fingerprint_of

_FACTS = np.dtype([("digest", "<u8"), ("size", "<i4", 2), ("window", "<f8", 2), ("depth", "u1")])
_BYTES, _DEEP_INTEGERS, _FLOATS = range(3)  # images of each depth share a scale
_NEARLY_BLACK = 32  # 16-bit colour is cut to its upper 8 bits, and refused if they all stay below this
_CHUNK = 64


def scan_images(paths: np.ndarray, remember: bool = True) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """An ImageFile and a digest for each of `paths` (n,), and notes on how they were read.

    With `remember`, what is learned is kept until a file changes, which spares later runs the decoding.
    """
    saved = cache_dir() / "digests" / f"{fingerprint_of(str(_FACTS), *map(_identity, paths))}.npy"
    if (facts := load_array(saved)) is None:
        facts = _scanned(paths)
        with suppress(OSError):  # a read-only cache only costs time
            if remember:
                save_array(saved, facts)
    files = _files(paths, facts)
    windows = sorted({file.window for file in files} - {EIGHT_BITS})
    return files, facts["digest"].copy(), [f"images in {black:g}..{white:g}" for black, white in windows]


def _files(paths: np.ndarray, facts: np.ndarray) -> np.ndarray:
    rows = zip(paths, facts["size"].tolist(), facts["window"].tolist(), strict=True)
    return np.array([ImageFile(path, height, width, (*window,)) for path, (height, width), window in rows])


def _scanned(paths: np.ndarray) -> np.ndarray:
    facts = np.array(_for_each(_facts, paths, f"Reading {len(paths):,} images"), _FACTS)
    for depth in np.unique(facts["depth"]):
        rows = np.flatnonzero(facts["depth"] == depth)
        low, high = facts["window"][rows].min(), facts["window"][rows].max()
        if depth == _BYTES and high < _NEARLY_BLACK and _is_deep_colour(paths[rows[0]]):
            raise UserError(
                f"Images such as {paths[rows[0]]} have 16-bit colour. Only its upper 8 bits can be read, "
                "and those are nearly black. Scale the images to 8 bits, or save them as uint16 in an .npz."
            )
        as_stored = depth == _BYTES and high != 1
        facts["window"][rows] = EIGHT_BITS if as_stored else window_for(low, high)
        if not as_stored:  # their pixels are known only now
            files, description = _files(paths[rows], facts[rows]), f"Scaling {len(rows):,} images"
            facts["digest"][rows] = _for_each(lambda f: digests_of([pixels_of(f)])[0], files, description)
    return facts


def _facts(path: Path) -> tuple[Any, ...]:
    """A row of _FACTS, whose window is for now the image's own range."""
    values = decoded(path)
    if values.ndim == 3:
        return digests_of([values])[0], values.shape[:2], (0, values.max()), _BYTES
    high = np.quantile(values, 0.9999, method="lower")  # a stuck pixel must not set the scale
    low = values.min()
    depth = _FLOATS if values.dtype.kind == "f" else _DEEP_INTEGERS
    return 0, values.shape, (low, high if high > low else values.max()), depth


def _is_deep_colour(path: Path) -> bool:
    with opened(path) as picture:
        return ";16" in str(getattr(picture, "tile", ""))


def _for_each(work: Callable[[Any], Any], images: np.ndarray, description: str) -> list[Any]:
    chunks = [images[start : start + _CHUNK] for start in range(0, len(images), _CHUNK)]
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        parts = pool.map(lambda chunk: [*map(work, chunk)], chunks)
        return [result for part in with_progress(parts, description, len(chunks)) for result in part]
    finally:
        pool.shutdown(cancel_futures=True)


def _identity(path: Path | ImageBytes) -> str:
    if isinstance(path, ImageBytes):
        return fingerprint_of(np.frombuffer(path.data, np.uint8))
    try:
        status = path.stat()
    except OSError as error:
        raise UserError(f"Cannot read the image {path}: {error.strerror}. Check its path.") from error
    return f"{str(path.absolute())!a} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
