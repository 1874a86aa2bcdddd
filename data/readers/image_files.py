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
from kenyon.data.readers.images import ImageFile, decoded, opened, pixels_of, window_for
from kenyon.data.samples import digests_of, fingerprint_of

_FACTS = np.dtype(
    [
        ("digest", "<u8"),
        ("height", "<i4"),
        ("width", "<i4"),
        ("kind", "S1"),
        ("black", "<f8"),
        ("white", "<f8"),
    ]
)
_PLAIN, _DEEP_INTEGERS, _DEEP_FLOATS = b"", b"i", b"f"
_DIM = 32  # 16-bit colour is cut to its upper 8 bits, and is refused if they all stay below this
_CHUNK = 64


def scan_images(paths: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """An ImageFile and a digest for each path, and notes on how they were read.

    What is learned is remembered until a file changes, which spares later runs the decoding.
    """
    saved = cache_dir() / "digests" / f"{fingerprint_of(*map(_identity, paths))}.npy"
    if (facts := load_array(saved)) is None:
        facts = _scanned(paths)
        with suppress(OSError):  # a read-only cache only costs time
            save_array(saved, facts)
    windows = sorted(set(facts[["black", "white"]][facts["kind"] != _PLAIN].tolist()))
    notes = [f"images of over 8 bits scaled from {black:g}..{white:g}" for black, white in windows]
    return _files(paths, facts), facts["digest"].copy(), notes


def _files(paths: np.ndarray, facts: np.ndarray) -> np.ndarray:
    rows = zip(paths, facts.tolist(), strict=True)
    return np.array([ImageFile(path, *fact[1:3], window=fact[4:]) for path, fact in rows], object)


def _scanned(paths: np.ndarray) -> np.ndarray:
    facts = np.array(_for_each(_facts, paths, f"Reading {len(paths):,} images"), _FACTS)
    for kind in (_DEEP_INTEGERS, _DEEP_FLOATS):  # their pixels are known only now that the range of all is
        if (deep := facts["kind"] == kind).any():
            window = window_for(facts["black"][deep].min(), facts["white"][deep].max())
            facts["black"][deep], facts["white"][deep] = window
            files = _files(paths[deep], facts[deep])
            digests = _for_each(lambda file: digests_of([pixels_of(file)])[0], files, "Scaling them")
            facts["digest"][deep] = digests
    if facts["white"].max() < _DIM and facts["kind"][0] == _PLAIN and _is_deep_colour(paths[0]):
        raise UserError(
            f"Images such as {paths[0]} have 16-bit colour, of which only the upper 8 bits can be read, and "
            "those are nearly black. Scale them to 8 bits, or save them as uint16 arrays in an .npz."
        )
    return facts


def _facts(path: Path) -> tuple[Any, ...]:
    """A row of _FACTS, with the image's own darkest and brightest values for black and white."""
    values = decoded(path)
    if values.ndim == 3:
        return digests_of([values])[0], *values.shape[:2], _PLAIN, 0, values.max()
    # A stuck pixel must not set the scale of the whole data set.
    brightest = np.quantile(values, 0.9999, method="lower")
    kind = _DEEP_FLOATS if values.dtype.kind == "f" else _DEEP_INTEGERS
    return 0, *values.shape, kind, values.min(), brightest if brightest > values.min() else values.max()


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


def _identity(path: Path) -> str:
    try:
        status = path.stat()
    except OSError as error:
        raise UserError(f"Cannot read the image {path}: {error.strerror}. Is it a broken link?") from error
    return f"{str(path.absolute())!a} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
