"""Samples from arrays named train_x, train_y, test_x, test_y and, optionally, classes."""

from collections.abc import Mapping

import numpy as np

from kenyon.data.errors import UserError
from kenyon.data.readers.images import over_white
from kenyon.data.samples import Samples, arrange, digests_of, in_class_order


def samples_from_arrays(arrays: Mapping[str, np.ndarray]) -> Samples:
    splits = ["train", "test"] if {"test_x", "test_y"} & arrays.keys() else ["train"]
    if missing := [key for split in splits for key in (f"{split}_x", f"{split}_y") if key not in arrays]:
        raise UserError(f"Missing {', '.join(missing)}. Save train_x, train_y, test_x and test_y.")
    xs = [_inputs(arrays[f"{split}_x"], f"{split}_x") for split in splits]
    ys = [_labels(arrays[f"{split}_y"], f"{split}_y") for split in splits]
    for split, x, y in zip(splits, xs, ys, strict=True):
        if len(x) != len(y):
            raise UserError(f"{split}_x has {len(x):,} samples but {split}_y has {len(y):,} labels.")
    if xs[0].shape[1:] != xs[-1].shape[1:]:
        raise UserError(f"A sample has shape {xs[0].shape[1:]} in train_x but {xs[-1].shape[1:]} in test_x.")
    with np.errstate(over="ignore"):  # what overflows is reported below
        x = np.concatenate(xs, dtype=np.float32 if xs[0].ndim == 2 else np.uint8)
    is_test = np.arange(len(x)) >= len(xs[0])
    if not (finite := np.isfinite(x).all(axis=1) if x.ndim == 2 else np.True_).all():
        row = int(finite.argmin())
        name, row = ("test_x", row - len(xs[0])) if is_test[row] else ("train_x", row)
        raise UserError(f"{name} has a NaN or infinite value in row {row}. Drop or fill such rows.")
    y, classes = _numbered(np.concatenate(ys), arrays.get("classes"))
    return arrange(x, digests_of(x), y, is_test, classes)


def _inputs(x: np.ndarray, name: str) -> np.ndarray:
    if x.dtype.kind not in "buif" or x.ndim not in (2, 3, 4) or x.size == 0:
        raise UserError(
            f"{name} is {x.dtype} with shape {x.shape}. It must hold numbers: "
            "features (samples, features) or images (samples, height, width, channels)."
        )
    return x if x.ndim == 2 else _rgb(_eight_bit(x, name), name)


def _eight_bit(images: np.ndarray, name: str) -> np.ndarray:
    if images.dtype == np.uint8:
        return images
    low, high = images.min(), images.max()
    if low >= 0 and high <= 1 and images.dtype.kind in "bf":
        return np.rint(images * np.float32(255)).astype(np.uint8)
    if low >= 0 and high <= 255:
        return np.rint(images).astype(np.uint8)
    raise UserError(
        f"The images in {name} run from {low:g} to {high:g}. Save them unnormalised, in 0..255 or 0..1."
    )


def _rgb(images: np.ndarray, name: str) -> np.ndarray:
    if images.ndim == 3:
        images = images[..., None]
    if images.shape[3] not in (1, 3, 4):
        if images.shape[1] not in (1, 3, 4):
            raise UserError(f"{name} has shape {images.shape}, but images have 1, 3 or 4 channels.")
        images = np.moveaxis(images, 1, 3)
    return over_white(images) if images.shape[3] == 4 else np.broadcast_to(images, (*images.shape[:3], 3))


def _labels(y: np.ndarray, name: str) -> np.ndarray:
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    if y.ndim != 1:
        raise UserError(f"{name} has shape {y.shape}. Save one label a sample (argmax of one-hot rows).")
    if y.dtype.kind in "SU":
        return np.strings.decode(y, "utf-8", "replace") if y.dtype.kind == "S" else y
    if y.dtype.kind in "bui" or (y.dtype.kind == "f" and np.isfinite(y).all() and (y == np.rint(y)).all()):
        return y.astype(np.int64)
    raise UserError(f"The labels in {name} must be whole numbers or strings.")


def _numbered(labels: np.ndarray, names: np.ndarray | None) -> tuple[np.ndarray, tuple[str, ...]]:
    """Labels as 0, 1, 2... without gaps, and the name of each."""
    values, y = np.unique(labels, return_inverse=True)
    if labels.dtype.kind == "U":
        classes = in_class_order(values.tolist())
        number = {name: label for label, name in enumerate(classes)}
        return np.array([number[value] for value in values])[y], classes
    if names is not None:
        names = _labels(names, "classes")
        if values[0] >= 0 and values[-1] < len(names):
            values = names[values]
        elif len(names) == len(values):
            values = names
        else:
            raise UserError(f"classes has {len(names)} names, but the labels run {values[0]}..{values[-1]}.")
    return y, tuple(map(str, values))
