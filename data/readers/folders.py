"""Samples from class folders. One layout holds for the whole data set, and an ambiguous one is refused."""

import re
import sys
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from kenyon.data.errors import UserError
from kenyon.data.readers.annotations import annotated_labels
from kenyon.data.readers.arrays import samples_from_rows
from kenyon.data.readers.names import split_to_test_on
from kenyon.data.readers.tree import Folder, scan_folder
from kenyon.data.samples import Samples

_LAYOUT = "Keep each class's images in a folder of its own, as cat/1.jpg or train/cat/1.jpg."
# Where several folders could be one split, these names win, in this order.
_PREFERRED = ("train", "training", "test", "testing", "val", "valid", "validation")
_NOT_A_CLASS = "(?i)images?|imgs?|data|all|unknown|unlabell?ed"

Labelled = list[tuple[Path, str]]


@dataclass
class Layout:
    train: Labelled = field(default_factory=list)
    test: Labelled = field(default_factory=list)
    test_origin: str = ""
    left_out: list[str] = field(default_factory=list)

    @property
    def note(self) -> str:
        return f"left out {_listed(self.left_out)}"


def read_image_folder(path: Path) -> Samples:
    layout = layout_of(scan_folder(path))
    samples = samples_from_rows(layout.train, layout.test, layout.test_origin)
    return replace(samples, notes=(*samples.notes, layout.note)) if layout.left_out else samples


def layout_of(root: Folder) -> Layout:
    """Each image with its class, by split. What is left out is said on standard error."""
    while (inner := root.wrapped) and not (inner.is_held_out and not inner.qualifier):
        root = inner
    layout = _split_then_class(root) or _class_then_split(root) or _classes_only(root)
    if not layout.train:
        raise UserError(f"{root.path} has no class folders with training images. {_LAYOUT}")
    if layout.left_out:
        print(f"In {root.path}: {layout.note}.", file=sys.stderr)
    return layout


def _classes_only(root: Folder) -> Layout:
    """cat/1.jpg."""
    _refuse_two_readings(root)
    left_out = [f"{path.name}, which has no images" for path in root.empty]
    if root.images:
        left_out.append(f"{len(root.images):,} images outside any class folder")
    labelled = [(image, child.name) for child in root.children for image in child.all_images()]
    return Layout(labelled, left_out=left_out)


def _split_then_class(root: Folder) -> Layout | None:
    """train/cat/1.jpg. None if the folders in `root` are not splits."""
    if not (train := _training_folder(root)):
        return None
    layout = _classes_only(_unwrapped(train))
    classes = {label for _, label in layout.train}
    others = [folder for folder in root.children if folder is not train]
    held_out = {folder: _test_images(folder, classes) for folder in others if folder.is_held_out}
    labelled = [folder for folder in held_out if held_out[folder]]
    if split := split_to_test_on([folder.split for folder in labelled]):
        test = _one_of([folder for folder in labelled if folder.split == split], "test")
        layout.test, layout.test_origin = held_out[test], f"{test.name}/"
        others.remove(test)
    elif unnamed := [folder for folder in _siblings_like(train, root) if not folder.split]:
        raise UserError(
            f"In {root.path}, {unnamed[0].name}/ has the classes of {train.name}/, so it may be the test "
            f"set or may be something else. Rename it to test, or give {train.path} alone."
        )
    elif len(others) > 1 and not any(folder.split for folder in others):
        raise UserError(
            f"In {root.path}, {train.name}/ may be the training split, or a class beside "
            f"{_listed([folder.name for folder in others])}. If it is the split, give {train.path} alone. "
            "If it is a class, move its images out of their inner folders."
        )
    layout.left_out += [f"{other.name}/" + " (no labels)" * (held_out.get(other) == []) for other in others]
    return layout


def _training_folder(root: Folder) -> Folder | None:
    """A name is not enough, since a class may be called train or bullet_train."""
    named = [folder for folder in root.children if folder.split == "train"]
    held_out = [folder for folder in root.children if folder.is_held_out]
    paired = [folder for folder in named if folder.qualifier in {other.qualifier for other in held_out}]
    with_classes = [
        folder
        for folder in named
        if len(_unwrapped(folder).children) > 1
        and (folder in paired or not folder.qualifier or _siblings_like(folder, root))
    ]
    if with_classes:
        return _one_of(with_classes, "train")
    if paired or (named and len(root.children) == 1):
        raise UserError(f"{(paired or named)[0].path} has no class folders, or only one. {_LAYOUT}")
    if lone := [folder for folder in held_out if len(folder.children) > 1 and not folder.qualifier]:
        raise UserError(f"{root.path} has {lone[0].name}/ but no train/. {_LAYOUT}")
    return None


def _test_images(folder: Folder, classes: Collection[str]) -> Labelled:
    """Empty if the images have no labels."""
    inner = _unwrapped(folder, classes)
    for child in inner.children:
        if child.name in classes or not (child.split or re.fullmatch(_NOT_A_CLASS, child.name)):
            return _classes_only(inner).train
    for file in sorted(folder.path.glob("[!.]*annotations.*")):
        if file.suffix.lower() in (".txt", ".tsv", ".csv"):
            images = folder.all_images()
            return list(zip(images, annotated_labels(file, images, classes), strict=True))
    return []


def _class_then_split(root: Folder) -> Layout | None:
    """cat/train/1.jpg. None if the class folders hold no splits."""
    parts = {top: _splits_inside(top) for top in root.children}
    tested = [inside for inside in parts.values() if any(part.is_held_out for part in inside)]
    if len(tested) < 2 and not any(part.split == "train" for inside in tested for part in inside):
        return None
    images: dict[str | None, Labelled] = {}
    for top, inside in parts.items():
        if sum(part.count for part in inside) < top.count:
            raise UserError(
                f"{tested[0][0].path} may be a split or may be just a part of its class, since {top.path} "
                "has images in no split. Put them in its train/ or test/, or rename the inner folders."
            )
        for part in inside:
            images.setdefault(part.split, []).extend((image, top.name) for image in part.all_images())
    _refuse_two_readings(root)
    split = split_to_test_on(images)
    train, test = images.pop("train", []), images.pop(split)
    return Layout(train, test, f"each class's {split} folder", [f"the {rest} folders" for rest in images])


def _splits_inside(folder: Folder) -> list[Folder]:
    """cat/train, or cat/cat_train beside cat/cat_test, at any depth; but not vehicles/bullet_train."""
    alike = Counter(child.qualifier for child in folder.children if child.split)
    splits = []
    for child in folder.children:
        is_split = child.split and (not child.qualifier or alike[child.qualifier] > 1)
        splits += [child] if is_split else _splits_inside(child)
    return splits


def _refuse_two_readings(folder: Folder) -> None:
    """In photo/{cat,dog} beside sketch/{cat,dog}, either level could be the classes."""
    inner = [_inner_names(top) for top in folder.children]
    owners = Counter(name for sizes in inner for name in sizes)
    shared = sorted(name for name, count in owners.items() if count > 1)
    in_shared = sum(size for sizes in inner for name, size in sizes.items() if owners[name] > 1)
    if len(shared) > 1 and 2 * in_shared > folder.count:
        raise UserError(
            f"{folder.path} can be read in two ways: the classes are "
            f"{_listed([top.name for top in folder.children])}, or they are {_listed(shared)}.\n"
            "For the first, move the images out of the inner folders, or name those apart in each class.\n"
            f"For the second, give one outer folder, such as {folder.children[0].path}, or merge the outer "
            "folders; if they are splits, rename them to train and test.\n"
            "If the outer folders are domains, set scenario=domains (for kenyon embed, give --domains)."
        )


def _inner_names(folder: Folder) -> Counter[str]:
    """The folders that divide `folder`, looking through wrappers and splits, and the images in each."""
    sizes: Counter[str] = Counter()
    folder = _unwrapped(folder)
    splits = _splits_inside(folder)
    for child in folder.children:
        sizes.update(_inner_names(child) if child in splits else {child.name: child.count})
    return sizes


def _siblings_like(folder: Folder, root: Folder) -> list[Folder]:
    """The other folders in `root` that have two or more of the inner folders of `folder`."""
    names = _inner_names(folder).keys()
    others = (other for other in root.children if other is not folder)
    return [other for other in others if len(names & _inner_names(other).keys()) > 1]


def _unwrapped(folder: Folder, classes: Collection[str] = ()) -> Folder:
    """The folder that holds the class folders: seg_train/seg_train/ for seg_train/."""
    while (inner := folder.wrapped) and inner.name not in classes:
        folder = inner
    return folder


def _one_of(folders: list[Folder], split: str) -> Folder:
    preferred = [folder for name in _PREFERRED for folder in folders if folder.name.lower() == name]
    if len(folders) > 1 and not preferred:
        raise UserError(
            f"In {folders[0].path.parent}, either {folders[0].name}/ or {folders[1].name}/ could be the "
            f"{split} split. Merge them, or rename the one to use to {split}."
        )
    return (preferred or folders)[0]


def _listed(names: list[str]) -> str:
    *first, last = names if len(names) < 6 else [*names[:4], f"{len(names) - 4:,} more"]
    return f"{', '.join(first)} and {last}" if first else last
