"""The image files under a folder."""

import os
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kenyon.data.errors import UserError

MAX_FILES = 5_000_000
# Pillow cannot read HEIC. It is listed so that a phone's pictures get a message, and are not passed over.
SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".jp2", ".webp", ".avif", ".heic", ".heif"),
    *(".bmp", ".gif", ".tif", ".tiff", ".tga", ".ppm", ".pgm", ".pbm", ".pnm"),
)
_HIDDEN = (".", "__MACOSX", "@eaDir")


@dataclass(eq=False)
class Folder:
    path: Path
    images: list[Path]  # those directly in it
    children: list["Folder"]  # the folders in it that hold images, at any depth
    empty: list[Path]  # its other folders
    count: int  # of its images, at any depth

    @property
    def name(self) -> str:
        return unicodedata.normalize("NFC", self.path.name)  # macOS decomposes accents

    def walk(self) -> Iterator["Folder"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def all_images(self) -> list[Path]:
        return [image for folder in self.walk() for image in folder.images]


def scan_folder(path: Path, above: tuple[Path, ...] = ()) -> Folder:
    folder = Folder(path, [], [], [], 0)
    if (real := path.resolve()) in above:  # a link back up the tree
        return folder
    try:
        with os.scandir(path) as entries:
            visible = sorted((e.name, e.is_dir()) for e in entries if not e.name.startswith(_HIDDEN))
    except OSError as error:
        raise UserError(f"Cannot read the folder {path}: {error.strerror}.") from error
    for name, is_folder in visible:
        if not is_folder:
            if name.lower().endswith(SUFFIXES):
                folder.images.append(path / name)
                folder.count += 1
        elif (child := scan_folder(path / name, (*above, real))).count:
            folder.children.append(child)
            folder.count += child.count
        else:
            folder.empty.append(child.path)
        if folder.count > MAX_FILES:
            raise UserError(f"{path} holds over {MAX_FILES:,} images. Use a part of it.")
    return folder
