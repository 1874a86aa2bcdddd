"""Samples from DOMAIN/CLASS/ folders. The splits, if there are any, may be at any level."""

from collections.abc import Iterator
from pathlib import Path

from kenyon.data.errors import UserError
from kenyon.data.readers.arrays import samples_from_rows
from kenyon.data.readers.names import split_to_test_on
from kenyon.data.readers.tree import Folder, scan_folder
from kenyon.data.samples import Samples

_LAYOUT = "For domains, keep the images as photo/cat/1.jpg, train/photo/cat/1.jpg or photo/train/cat/1.jpg."


def read_domain_folders(path: Path) -> Samples:
    root = scan_folder(path)
    while root.wrapped and not root.wrapped.split:
        root = root.wrapped
    found: dict[str | None, list[tuple[Path, str, str]]] = {}
    for split, domain, label, folder in _class_folders(root, (), None):
        found.setdefault(split, []).extend((image, label, domain) for image in folder.all_images())
    if None in found and len(found) > 1:
        raise UserError(f"{found[None][0][0]} is in no split, though other images are. {_LAYOUT}")
    if not (train := found.get(None) or found.get("train")):
        raise UserError(f"{root.path} has no training images. {_LAYOUT}")
    test = split_to_test_on(found)
    return samples_from_rows(train, found[test] if test else [], f"the {test} folders")


def _class_folders(
    folder: Folder, names: tuple[str, ...], split: str | None
) -> Iterator[tuple[str | None, str, str, Folder]]:
    """Each with its split, domain and class. A class may be called train, so splits have no other sibling."""
    if not split and folder.children and not folder.images and all(child.split for child in folder.children):
        for child in folder.children:
            yield from _class_folders(child, names, child.split)
    elif len(names) == 2:
        yield split, names[0], names[1], folder
    elif folder.images and (names or not folder.children):  # a picture at the top is no sample
        raise UserError(f"{folder.images[0]} is in no class folder of a domain. {_LAYOUT}")
    elif not split and not names and {"train", "test"} <= {child.split for child in folder.children}:
        raise UserError(f"{folder.path} has splits beside other folders. Move those out. {_LAYOUT}")
    else:
        for child in folder.children:
            yield from _class_folders(child, (*names, child.name), split)
