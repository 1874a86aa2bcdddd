"""Samples from a folder of class folders, with or without train/ and test/."""

import os
import sys
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from kenyon.data.errors import UserError
from kenyon.data.readers.arrays import samples_from_arrays
from kenyon.data.samples import Samples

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
    arrays = {}
    for path, name, is_test in found:
        arrays.setdefault("test_x" if is_test else "train_x", []).append(path)
        arrays.setdefault("test_y" if is_test else "train_y", []).append(name)
    return samples_from_arrays(arrays, f"{splits[-1].name}/")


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
