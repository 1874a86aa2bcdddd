"""The samples and labels that `kenyon learn` finds in a folder or a table."""

import sys
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kenyon.data.errors import UserError
from kenyon.data.readers.folders import layout_of
from kenyon.data.readers.tree import scan_folder


def lesson_in(source: Path, label: str | None) -> tuple[Sequence[Any], list[str]]:
    """One class is enough. A test split is left out, so that it can still test the model."""
    if not source.exists():
        raise UserError(f"{source} does not exist.")
    if label is not None:
        images = images_in(source)
        return images, [label.strip()] * len(images)
    if source.is_file():
        return _table(source)
    root = scan_folder(source)
    if root.images and not root.children:
        raise UserError(
            f"{source} has images but no class folders. If they are all of one class, name it with --label."
        )
    layout = layout_of(root)
    _say_what_is_left(len(layout.test), layout.test_origin)
    return [image for image, _ in layout.train], [name for _, name in layout.train]


def images_in(path: Path) -> list[Path]:
    """The file itself, or the images at any depth of a folder."""
    if not (images := scan_folder(path).all_images() if path.is_dir() else [path]):
        raise UserError(f"{path} holds no images.")
    return images


def spelled_as(known: list[Any], labels: list[str]) -> list[Any]:
    """The labels in the type of a model's `known` classes. One that nearly spells one of those is refused."""
    own = {str(name): name for name in known}
    nearly = {_plain(name): name for name in own}
    for label in sorted(set(labels) - own.keys()):
        if _plain(label) in nearly:
            raise UserError(
                f"The model has the class {nearly[_plain(label)]!r}, and {label!r} may be the same or another. "
                "Rename it to match, or to differ more."
            )
        is_number = bool(known) and not isinstance(known[0], str) and label.isdecimal()
        own[label] = int(label) if is_number else label
    return [own[label] for label in labels]


def _plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def _say_what_is_left(count: int, origin: str) -> None:
    if count:
        print(f"The {count:,} test samples of {origin} are not learned.", file=sys.stderr)
