"""The samples and labels that `kenyon learn` finds in a folder or a table."""

import sys
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kenyon.data.errors import UserError
from kenyon.data.readers.folders import layout_of
from kenyon.data.readers.names import sides_of
from kenyon.data.readers.tables.reading import read_rows
from kenyon.data.readers.tables.recognising import table_kind
from kenyon.data.readers.tree import scan_folder


def lesson_in(source: Path, label: str | None, columns: Mapping[str, Any]) -> tuple[Any, list[str]]:
    """One class is enough. A test split is left out, so that it can still test the model."""
    if not source.exists():
        raise UserError(f"{source} does not exist.")
    if label is not None:
        images = images_in(source)
        return images, [label.strip()] * len(images)
    if source.is_file() or table_kind(source):
        return _table(source, columns)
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
                f"The model has the class {nearly[_plain(label)]!r}, and {label!r} may be that or another. "
                "Rename it to match, or to differ more."
            )
        is_number = bool(known) and not isinstance(known[0], str) and label.isdecimal()
        own[label] = int(label) if is_number else label
    return [own[label] for label in labels]


def _table(source: Path, columns: Mapping[str, Any]) -> tuple[np.ndarray, list[str]]:
    if not table_kind(source):
        raise UserError(f"{source} is no folder or table. If it is an image, name its class with --label.")
    rows = read_rows(source, **columns)
    if rows.x.ndim == 2:
        raise UserError(
            f"{source} is read as features, which kenyon.Classifier learns in Python. If it has a column "
            "of texts or of images' paths, name that with --env-set input_columns=NAME."
        )
    if rows.notes:
        print(f"In {source}: {'; '.join(rows.notes)}.", file=sys.stderr)
    taught = np.ones(len(rows.x), bool)
    if "split" in rows.texts:
        names, split = np.unique(rows.texts["split"].to_numpy(), return_inverse=True)
        taught = np.isin(split, sides_of(names.tolist())[0])
    _say_what_is_left(int(np.count_nonzero(~taught)), str(source))
    return rows.x[taught], rows.labels[taught].tolist()


def _plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def _say_what_is_left(count: int, origin: str) -> None:
    if count:
        print(f"The {count:,} test samples of {origin} are not learned.", file=sys.stderr)
