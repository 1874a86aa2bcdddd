"""Samples from named arrays: train_x, train_y, test_x, test_y and the optional ones."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kenyon.data.errors import UserError
from kenyon.data.readers.blocks import Array, StoredArray, joined
from kenyon.data.readers.image_arrays import as_rgb
from kenyon.data.readers.image_files import scan_images
from kenyon.data.readers.images import ImageBytes
from kenyon.data.readers.keys import divided_by_split, standard_keys
from kenyon.data.samples import Samples, arrange, digests_of, held_out_note, in_class_order


def samples_from_arrays(given: Mapping[str, Any], test_note: str = "") -> Samples:
    """`given` is left as it is. `test_note` says where its test set came from, if the keys do not."""
    arrays = divided_by_split({str(key): _as_array(value, key) for key, value in given.items()})
    keys, unused = standard_keys(arrays)
    splits = ["train", "test"] if {"test_x", "test_y"} & keys.keys() else ["train"]
    roles = ["x", "y", "domain"] if {"train_domain", "test_domain"} & keys.keys() else ["x", "y"]
    if missing := [key for split in splits for role in roles if (key := f"{split}_{role}") not in keys]:
        raise UserError(f"Missing {', '.join(missing)}, among {list(arrays)[:8]}. Save it under that name.")
    inputs = {keys[f"{split}_x"]: arrays[keys[f"{split}_x"]] for split in splits}
    x, digests, notes = read_inputs(inputs)
    counts = dict(zip(splits, (array.shape[0] for array in inputs.values()), strict=True))

    def column(role: str, splits: list[str]) -> np.ndarray:
        parts = [_labels(arrays[keys[f"{split}_{role}"]], keys[f"{split}_{role}"]) for split in splits]
        for split, part in zip(splits, parts, strict=True):
            if len(part) != counts[split]:
                raise UserError(
                    f"{keys[f'{split}_x']} has {counts[split]:,} samples "
                    f"but {keys[f'{split}_{role}']} has {len(part):,} labels."
                )
        return np.concatenate(parts)

    def names(key: str) -> np.ndarray | None:
        return _labels(arrays[keys[key]], keys[key]) if key in keys else None

    y, classes = _numbered(column("y", splits), names("classes"), "classes")
    domain, domains, group = None, tuple[str, ...](), None
    if "domain" in roles:
        domain, domains = _numbered(column("domain", splits), names("domains"), "domains")
    if "train_group" in keys:  # only the training set is ever split, so the test's groups do not matter
        group = np.unique(column("group", ["train"]), return_inverse=True)[1]
        group = np.pad(group, (0, len(y) - len(group)))
        with suppress(KeyError, UserError):  # the test set's groups may be left out, or be of any form
            if cut := set(column("group", ["train"]).tolist()) & set(column("group", ["test"]).tolist()):
                notes.append(f"the test set shares {len(cut):,} of its groups with the training set")
    has_test = "test" in splits
    notes.insert(
        0, f"test set from {test_note or keys['test_x']}" if has_test else held_out_note(group is not None)
    )
    if unused:
        notes.append(f"not used: {', '.join(unused[:5])}")
    samples = arrange(x, digests, y, np.arange(len(y)) >= counts["train"], classes, domain, group)
    return replace(samples, domains=domains, notes=tuple(notes))


def samples_from_rows(train: Sequence[tuple], test: Sequence[tuple], test_note: str) -> Samples:
    """From a row for each sample: its image's path, its class and, if the data has domains, its domain."""
    arrays = {
        f"{split}_{role}": column
        for split, rows in {"train": train, "test": test}.items()
        for role, column in zip(("x", "y", "domain"), zip(*rows, strict=True), strict=False)
    }
    return samples_from_arrays(arrays, test_note)


def _as_array(value: Any, key: str) -> Array:
    try:
        return value if isinstance(value, StoredArray) else np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise UserError(f"{key} cannot be made a NumPy array: {error}") from error


def read_inputs(parts: dict[str, Array], copy: bool = True) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The samples of every split in one new array, their digests, and notes on how they were read.

    Without `copy`, one array of float32 features is returned as it is.
    """
    if all(_are_paths(x) for x in parts.values()):
        return scan_images(np.concatenate([np.asarray(x) for x in parts.values()]))
    for name, x in parts.items():
        if isinstance(x, StoredArray):
            x.refuse_objects()
        if x.dtype.kind not in "buif" or len(x.shape) < 2 or not math.prod(x.shape):
            raise UserError(
                f"{name} is {x.dtype} with shape {x.shape}. It must hold numbers: "
                "features (samples, features) or images (samples, height, width, channels). "
                "Give images' files as Path objects, and text under the key text."
            )
    (train_name, train), (test_name, test) = next(iter(parts.items())), next(reversed(parts.items()))
    shape, test_shape = ([side for side in x.shape[1:] if side > 1] for x in (train, test))
    if sorted(shape) != sorted(test_shape):
        raise UserError(
            f"A sample has shape {train.shape[1:]} in {train_name} but {test.shape[1:]} in {test_name}."
        )
    x, notes = as_rgb(parts) if len(shape) > 1 else _features(parts, copy)
    return x, digests_of(x), notes


def _are_paths(x: Array) -> bool:
    is_list = isinstance(x, np.ndarray) and x.ndim == 1 and x.size > 0
    return is_list and all(isinstance(path, Path | ImageBytes) for path in np.asarray(x))


def _features(parts: dict[str, Array], copy: bool) -> tuple[np.ndarray, list[str]]:
    (train_name, train), *_ = parts.items()
    if not copy and train.dtype == np.float32 and len(train.shape) == 2:
        x = np.asarray(train)
    else:
        with np.errstate(over="ignore"):  # what overflows is reported below
            x = joined([*parts.values()], lambda block: block.reshape(len(block), -1).astype(np.float32))
    if not np.isfinite([x.min(), x.max()]).all():
        row = int((np.isfinite(x.min(axis=1)) & np.isfinite(x.max(axis=1))).argmin())
        name, row = (train_name, row) if row < train.shape[0] else ([*parts][-1], row - train.shape[0])
        raise UserError(f"{name} has a NaN or infinite value in row {row}. Drop or fill such rows.")
    return x, [f"samples of shape {train.shape[1:]} read as features"] if len(train.shape) > 2 else []


def _labels(array: Array, name: str) -> np.ndarray:
    y = np.asarray(array)
    if y.dtype.hasobject:  # as pandas holds text
        y = np.array(y.tolist()) if len({type(label) for label in y.flat}) == 1 else y
    if y.ndim == 2 and 1 in y.shape:
        y = y.ravel()
    if y.ndim != 1:
        raise UserError(f"{name} has shape {y.shape}. Save one label a sample (argmax of one-hot rows).")
    if y.dtype.kind in "SU":
        return np.strings.decode(y, "utf-8", "backslashreplace") if y.dtype.kind == "S" else y
    if y.dtype.kind in "bui" or (y.dtype.kind == "f" and np.isfinite(y).all() and (y == np.rint(y)).all()):
        return y.astype(np.int64)
    raise UserError(f"The labels in {name} must be whole numbers or strings, with none missing.")


def _numbered(labels: np.ndarray, names: np.ndarray | None, key: str) -> tuple[np.ndarray, tuple[str, ...]]:
    """Labels as 0, 1, 2... without gaps, and the name of each. `names` is the array called `key`."""
    values, y = np.unique(labels, return_inverse=True)
    if labels.dtype.kind == "U":
        classes = in_class_order(values.tolist())
        number = {name: label for label, name in enumerate(classes)}
        return np.array([number[value] for value in values])[y], classes
    if names is not None:
        if values[0] >= 0 and values[-1] < len(names):
            values = names[values]
        elif len(names) == len(values):
            values = names
        else:
            raise UserError(f"{key} has {len(names)} names, but the labels run {values[0]}..{values[-1]}.")
    return y, tuple(map(str, values))
