"""Labels in a text file beside the images, as Tiny ImageNet's val/val_annotations.txt has them."""

import csv
import unicodedata
from collections.abc import Collection
from pathlib import Path, PureWindowsPath

from kenyon.data.errors import UserError


def annotated_labels(file: Path, images: list[Path], classes: Collection[str]) -> list[str]:
    """The class of each image. A line has an image's name, then its class, then anything."""
    try:
        lines = unicodedata.normalize("NFC", file.read_text("utf-8-sig")).splitlines()
    except UnicodeDecodeError as error:
        raise UserError(f"{file} is not UTF-8 text. Save it as UTF-8.") from error
    names = [unicodedata.normalize("NFC", image.name) for image in images]
    if len(wanted := set(names)) < len(names):
        raise UserError(f"Two images under {file.parent} have one name, so {file.name} cannot label them.")
    labels: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        separator = next((mark for mark in "\t;,|" if mark in line), " ")
        cells = next(csv.reader([line.strip()], delimiter=separator, skipinitialspace=True))
        name, label, *_ = [*(cell.strip() for cell in cells if cell.strip()), "", ""]
        if (name := PureWindowsPath(name).name) not in wanted:  # a header, or an image that was removed
            continue
        if label not in classes:
            raise UserError(
                f"{file}, line {number}: {label!r} is not a class of the training set. "
                f"Give the image's name, then its class, such as {min(classes)!r}."
            )
        if labels.setdefault(name, label) != label:
            raise UserError(
                f"{file}, line {number}: {name} already has the class {labels[name]!r}. Keep one."
            )
    if unlabelled := [name for name in names if name not in labels]:
        raise UserError(
            f"{file} has no line that starts with {unlabelled[0]} ({len(unlabelled):,} images lack one). "
            "Give each image a line with its name and its class, or move the images into class folders."
        )
    return [labels[name] for name in names]
