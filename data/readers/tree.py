"""The image files under a folder."""

import os
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kenyon.data.errors import UserError
from kenyon.data.readers.names import qualifier_of, split_named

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
    children: list[Folder]  # the folders in it that hold images, at any depth
    empty: list[Path]  # its other folders
    count: int  # of its images, at any depth

    @property
    def name(self) -> str:
        return unicodedata.normalize("NFC", self.path.name)  # macOS decomposes accents

    @cached_property
    def split(self) -> str | None:
        return split_named(self.name)

    @property
    def is_held_out(self) -> bool:
        return self.split in ("test", "validation")

    @property
    def qualifier(self) -> str:
        return qualifier_of(self.name)

    @property
    def wrapped(self) -> Folder | None:
        """The one folder of folders that this holds, as unpacking an archive leaves."""
        return self.children[0] if len(self.children) == 1 and self.children[0].children else None

    def all_images(self) -> list[Path]:
        return self.images + [image for child in self.children for image in child.all_images()]


def scan_folder(path: Path, above: tuple[Path, ...] = (), suffixes: tuple[str, ...] = SUFFIXES) -> Folder:
    """The tree under `path`, less what is hidden. `above` lists the folders on the way to it."""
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
            if name.lower().endswith(suffixes):
                folder.images.append(path / name)
                folder.count += 1
        elif (child := scan_folder(path / name, (*above, real), suffixes)).count:
            folder.children.append(child)
            folder.count += child.count
        else:
            folder.empty.append(child.path)
        if folder.count > MAX_FILES:
            raise UserError(f"{path} holds over {MAX_FILES:,} images. Use a part of it.")
    return folder
