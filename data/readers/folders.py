"""Samples from class folders. One layout holds for the whole data set, and an ambiguous one is refused."""

import re
import sys
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from kenyon.data.errors import UserError
from kenyon.data.readers.annotations import annotated_labels
from kenyon.data.readers.arrays import samples_from_arrays
from kenyon.data.readers.names import beside_split, split_named, split_to_test_on
from kenyon.data.readers.tree import Folder, scan_folder
from kenyon.data.samples import Samples

_LAYOUT = "Keep each class's images in a folder of its own, as cat/1.jpg or train/cat/1.jpg."
# Where several folders could be one split, these names win, in this order.
_PREFERRED = ("train", "training", "test", "testing", "val", "valid", "validation")
_NO_CLASS = "(?i)images?|imgs?|data|all|unknown|unlabell?ed"

Labelled = list[tuple[Path, str]]


def read_image_folder(path: Path) -> Samples:
    root = scan_folder(path)
    while len(root.children) == 1 and root.children[0].children:  # unpacking often adds a level
        if split_named(root.children[0].name) in ("test", "validation") and not beside_split(
            root.children[0].name
        ):
            break
        root = root.children[0]
    left_out: list[str] = []
    train, test, test_note = (
        _split_then_class(root, left_out)
        or _class_then_split(root, left_out)
        or (_by_class(root, left_out), [], "")
    )
    if not train:
        raise UserError(f"{root.path} has no class folders with images. {_LAYOUT}")
    arrays = {
        f"{split}_{role}": column
        for split, labelled in {"train": train, "test": test}.items()
        for role, column in zip("xy", zip(*labelled, strict=True), strict=False)
    }
    samples = samples_from_arrays(arrays, test_note)
    if not left_out:
        return samples
    note = f"left out {', '.join(left_out[:5])}{', ...' * (len(left_out) > 5)}"
    print(f"In {root.path}: {note}.", file=sys.stderr)
    return replace(samples, notes=(*samples.notes, note))


def _split_then_class(root: Folder, left_out: list[str]) -> tuple[Labelled, Labelled, str] | None:
    """train/cat/1.jpg. None if the folders in `root` are not splits: a class may be called train."""
    named = {folder: split_named(folder.name) for folder in root.children}
    trains = [folder for folder, split in named.items() if split == "train"]
    tests = [folder for folder, split in named.items() if split in ("test", "validation")]
    paired = [a for a in trains if any(beside_split(a.name) == beside_split(b.name) for b in tests)]
    nested = [
        folder
        for folder in trains
        if folder.children
        and (folder in paired or not beside_split(folder.name) or _siblings_like(folder, root))
    ]
    if not nested:
        if paired or len(trains) == len(named) == 1:
            raise UserError(f"{(paired or trains)[0].path} has no class folders. {_LAYOUT}")
        if lone := [folder for folder in tests if folder.children and not beside_split(folder.name)]:
            raise UserError(f"{root.path} has {lone[0].name}/ but no train/. {_LAYOUT}")
        return None
    train_folder = _one_of(nested, "training")
    train = _by_class(_unwrapped(train_folder), left_out)
    classes = {label for _, label in train}
    labelled = {folder: images for folder in tests if (images := _test_images(folder, classes))}
    split = split_to_test_on([named[folder] for folder in labelled])
    test_folder = (
        _one_of([folder for folder in labelled if named[folder] == split], "test") if split else None
    )
    others = [folder for folder in root.children if folder not in (train_folder, test_folder)]
    left_out += [f"{f.name}/" + " (no labels)" * (f in tests and f not in labelled) for f in others]
    if test_folder:
        return train, labelled[test_folder], f"{test_folder.name}/"
    if unnamed := [folder.name for folder in _siblings_like(train_folder, root) if named[folder] != "train"]:
        raise UserError(
            f"In {root.path}, {unnamed[0]}/ has the classes of {train_folder.name}/, so it may be the test set "
            f"or may be something else. Rename it to test, or give {train_folder.path} alone."
        )
    if not tests and sum(named[folder] is None for folder in others) > 1:
        raise UserError(
            f"In {root.path}, {train_folder.name}/ may be the training split, or a class beside "
            f"{others[0].name}/ and {others[1].name}/. Give {train_folder.path} alone if it is the split; "
            "if it is a class, move its images out of their inner folders."
        )
    return train, [], ""


def _class_then_split(root: Folder, left_out: list[str]) -> tuple[Labelled, Labelled, str] | None:
    """cat/train/1.jpg. None if the class folders hold no splits."""
    inside = {
        folder: {child: split for child in folder.children if (split := _inner_split(child, folder))}
        for top in root.children
        for folder in top.walk()
    }
    tested = [splits for splits in inside.values() if {*splits.values()} - {"train"}]
    if len(tested) < 2 and not any("train" in splits.values() for splits in tested):
        return None
    test_split = split_to_test_on({split for splits in tested for split in splits.values()})
    images: dict[str, Labelled] = {"train": [], "test": [], "validation": []}
    for top in root.children:
        for part, split in (item for folder in top.walk() for item in inside[folder].items()):
            if not any(inside[below] for below in part.walk()):  # train/train/ counts once
                images[split] += [(image, top.name) for image in part.all_images()]
    placed = {image for labelled in images.values() for image, _ in labelled}
    if stray := [image for top in root.children for image in top.all_images() if image not in placed]:
        raise UserError(
            f"{next(iter(tested[0])).path} may be a split or may be just a part of its class, since {stray[0]} "
            "is in no split. Put every image in train/ or test/ inside its class, or rename the inner folders."
        )
    _refuse_two_readings(root)
    if test_split == "test" and images["validation"]:
        left_out.append("each class's validation folder")
    return images["train"], images[str(test_split)], f"each class's {test_split} folder"


def _inner_split(folder: Folder, parent: Folder) -> str | None:
    """The split that a folder inside a class stands for: cat/train or cat/cat_train, but not cat/bullet_train."""
    rest = beside_split(folder.name)
    paired = sum(bool(split_named(f.name)) and beside_split(f.name) == rest for f in parent.children) > 1
    return split_named(folder.name) if not rest or paired else None


def _by_class(folder: Folder, left_out: list[str]) -> Labelled:
    _refuse_two_readings(folder)
    left_out += [f"{path.name}, which has no images" for path in folder.empty]
    if folder.images:
        left_out.append(f"{len(folder.images):,} images outside any class folder")
    return [(image, child.name) for child in folder.children for image in child.all_images()]


def _test_images(folder: Folder, classes: Collection[str]) -> Labelled:
    """Empty if the images have no labels."""
    inner = _unwrapped(folder, classes)
    names = [child.name for child in inner.children]
    if any(name in classes or not (re.fullmatch(_NO_CLASS, name) or split_named(name)) for name in names):
        return _by_class(inner, [])
    for file in folder.path.glob("[!.]*annotations.*"):
        if file.suffix.lower() in (".txt", ".tsv", ".csv"):
            images = folder.all_images()
            return list(zip(images, annotated_labels(file, images, classes), strict=True))
    return []


def _refuse_two_readings(folder: Folder) -> None:
    """In photo/{cat,dog} beside sketch/{cat,dog}, either level could be the classes."""
    inner = {top: _inner_names(top) for top in folder.children}
    owners = Counter(name for sizes in inner.values() for name in sizes)
    shared = sorted(name for name, count in owners.items() if count > 1)
    if len(shared) > 1 and 2 * sum(sizes[name] for sizes in inner.values() for name in shared) > folder.count:
        outer = [top.name for top in folder.children]
        raise UserError(
            f"{folder.path} can be read in two ways: the classes are {_listed(outer)}, or they are "
            f"{_listed(shared)}. For the first, move the images out of the inner folders, or give those a "
            f"different name in each class. For the second, give one folder, such as {folder.children[0].path}, "
            f"or merge them so that {shared[0]}/ and {shared[1]}/ are at the top."
        )


def _inner_names(folder: Folder) -> Counter[str]:
    """The folders that divide `folder`, looking through wrappers and splits, and the images in each."""
    sizes: Counter[str] = Counter()
    for child in _unwrapped(folder).children:
        sizes += (
            _inner_names(child)
            if _inner_split(child, _unwrapped(folder))
            else Counter({child.name: child.count})
        )
    return sizes


def _siblings_like(folder: Folder, root: Folder) -> list[Folder]:
    """The other folders in `root` that have two or more of the folders that `folder` has."""
    names = _inner_names(folder).keys()
    return [
        other
        for other in root.children
        if other is not folder and len(names & _inner_names(other).keys()) > 1
    ]


def _unwrapped(folder: Folder, classes: Collection[str] = ()) -> Folder:
    """The folder that holds the class folders: seg_train/seg_train/ for seg_train/."""
    while len(folder.children) == 1 and (only := folder.children[0]).children and only.name not in classes:
        folder = only
    return folder


def _one_of(folders: list[Folder], split: str) -> Folder:
    preferred = [folder for name in _PREFERRED for folder in folders if folder.name.lower() == name]
    if len(folders) > 1 and not preferred:
        raise UserError(
            f"In {folders[0].path.parent}, either {folders[0].name}/ or {folders[1].name}/ could be the {split} "
            f"set. Merge them, or rename the one to use to {split}."
        )
    return (preferred or folders)[0]


def _listed(names: list[str]) -> str:
    return (
        f"{', '.join(names[:-1])} and {names[-1]}" if len(names) < 5 else f"{', '.join(names[:4])} and so on"
    )
