"""Samples from a folder of class folders, with or without train/ and test/."""

import os
import sys
import unicodedata
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np

from kenyon.data.cache import cache_dir, load_array, save_array
from kenyon.data.errors import UserError
from kenyon.data.progress import with_progress
from kenyon.data.readers.images import pixels_of
from kenyon.data.samples import Samples, arrange, digests_of, fingerprint_of, in_class_order

MAX_FILES = 5_000_000
# Pillow cannot read HEIC. It is listed so that a phone's pictures get a message, and are not passed over.
SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".jp2", ".webp", ".avif", ".heic", ".heif"),
    *(".bmp", ".gif", ".tif", ".tiff", ".tga", ".ppm", ".pgm", ".pbm", ".pnm"),
)
_TRAIN = ("train", "training")
_TEST = ("test", "testing", "val", "valid", "validation")  # the first that has class folders is used
_HIDDEN = (".", "__MACOSX", "@eaDir")
_LAYOUT = "Keep each class's images in a folder of its own, as cat/1.jpg or train/cat/1.jpg."
_CHUNK = 64


def read_image_folder(root: Path) -> Samples:
    splits = _splits(root)
    found: list[tuple[Path, str, int]] = []
    for is_test, split in enumerate(splits):
        for folder in _subfolders(split):
            name, before = unicodedata.normalize("NFC", folder.name), len(found)  # macOS decomposes accents
            for path in _image_files(folder):
                found.append((path, name, is_test))
                if len(found) > MAX_FILES:
                    raise UserError(f"{root} holds over {MAX_FILES:,} images. Use a part of it.")
            if len(found) == before:
                print(f"Leaving out {folder}, which has no images.", file=sys.stderr)
    if not found:
        raise UserError(f"{splits[0]} has no class folders with images. {_LAYOUT}")
    paths, names, in_test = zip(*found, strict=True)
    classes = in_class_order(set(names))
    label = {name: number for number, name in enumerate(classes)}
    x, y = np.array(paths, object), np.array([label[name] for name in names])
    return arrange(x, _digests(x), y, np.array(in_test, bool), classes)


def _splits(root: Path) -> list[Path]:
    """The folder of training classes, then that of test classes if there is one."""
    folders = {folder.name.lower(): folder for folder in _subfolders(root)}
    train, test = ([folders[name] for name in names if name in folders] for names in (_TRAIN, _TEST))
    labelled = [folder for folder in test if _subfolders(folder)]
    if train and _subfolders(train[0]):
        used = [train[0], *labelled[:1]]
        if unused := [folder.name for folder in folders.values() if folder not in used]:
            print(f"Using {' and '.join(map(str, used))}, and leaving out {unused[:5]}.", file=sys.stderr)
        return used
    if train and (test or len(folders) == 1):
        raise UserError(f"{train[0]} has no class folders. {_LAYOUT}")
    if labelled:
        raise UserError(f"{root} has {labelled[0].name}/ but no train/. {_LAYOUT}")
    only = next(iter(folders.values())) if len(folders) == 1 else None
    return _splits(only) if only and _subfolders(only) else [root]  # unpacking often adds a level


def _subfolders(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        return sorted(Path(e.path) for e in entries if e.is_dir() and not e.name.startswith(_HIDDEN))


def _image_files(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # a link back up the tree
        return
    with os.scandir(folder) as entries:
        visible = sorted(
            (entry.name, entry.is_dir()) for entry in entries if not entry.name.startswith(_HIDDEN)
        )
    for name, is_folder in visible:
        if is_folder:
            yield from _image_files(folder / name, (*above, real))
        elif name.lower().endswith(SUFFIXES):
            yield folder / name


def _digests(paths: np.ndarray) -> np.ndarray:
    """Each image's digest, remembered until a file changes, which spares later runs the decoding."""
    saved = cache_dir() / "digests" / f"{fingerprint_of(*map(_identity, paths))}.npy"
    if (digests := load_array(saved)) is None:
        chunks = [paths[start : start + _CHUNK] for start in range(0, len(paths), _CHUNK)]
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
        try:
            parts = pool.map(lambda chunk: digests_of(map(pixels_of, chunk)), chunks)
            digests = np.concatenate(
                list(with_progress(parts, f"Reading {len(paths):,} images", len(chunks)))
            )
        finally:
            pool.shutdown(cancel_futures=True)
        with suppress(OSError):  # a read-only cache only costs time
            save_array(saved, digests)
    return digests


def _identity(path: Path) -> str:
    try:
        status = path.stat()
    except OSError as error:
        raise UserError(f"Cannot read the image {path}: {error.strerror}. Is it a broken link?") from error
    return f"{str(path.absolute())!a} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
