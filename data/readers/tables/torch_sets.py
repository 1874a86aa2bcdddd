"""The rows of a torch Dataset, whose items are pairs of a sample and a label, or dicts."""

import sys
from collections.abc import Iterator, Mapping, Sized
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from PIL import Image

from kenyon.data.errors import UserError
from kenyon.data.readers.images import ImageBytes
from kenyon.data.readers.tables.columns import find_columns, listed
from kenyon.data.readers.tables.rows import Rows, check_size, names_an_image, names_in

_READ_TWICE = 32  # items, which a random flip all leaves alike once in billions of times


def rows_of_torch_set(dataset: Any, settings: Mapping[str, Any]) -> Rows:
    length = len(dataset) if isinstance(dataset, Sized) else 0
    check_size(length, 0)
    is_indexed = length and not isinstance(dataset, torch.utils.data.IterableDataset)
    samples, size, cells = list[Any](), 0, dict[str, list[Any]]()
    for row, item in enumerate(_items(dataset, is_indexed)):
        if not row:
            columns = find_columns(list(item), settings)
            if len(columns.others) > 1:
                raise UserError(f"Its items have {listed(columns.others)}. Set input_columns to one of them.")
            (name,), cells = columns.others, {role: [] for role in columns.roles}
        samples.append(sample := _sample(item[name], row))
        if is_indexed and row < _READ_TWICE and not _is_image_folder(dataset):
            _refuse_random(sample, _sample(_fields(dataset[row])[name], row))
        for role, values in cells.items():
            value = item[columns.roles[role]]
            values.append(value.squeeze().tolist() if hasattr(value, "squeeze") else value)
        size += len(sample.data) if isinstance(sample, ImageBytes) else getattr(sample, "nbytes", 0)
        check_size(row + 1, size)
    if not samples:
        raise UserError("It has no items.")
    rows, class_names = np.arange(len(samples)), {"label": _class_names(dataset, cells.get("label", []))}
    texts = {
        role: pa.chunked_array([names_in(pa.array(values), columns.roles[role], rows, class_names.get(role))])
        for role, values in cells.items()
    }
    return Rows(_stacked(samples), texts, [name], [])


def _items(dataset: Any, is_indexed: object) -> Iterator[Mapping[str, Any]]:
    if _is_image_folder(dataset):  # its files are then read as a folder's are, and stay out of memory
        return (_fields((Path(path), label)) for path, label in dataset.samples)
    return map(_fields, (dataset[row] for row in range(len(dataset))) if is_indexed else dataset)


def _is_image_folder(dataset: Any) -> bool:
    vision = sys.modules.get("torchvision.datasets")
    if vision is None or type(dataset) is not vision.ImageFolder:
        return False
    return (
        not (dataset.transform or dataset.target_transform) and dataset.loader is vision.folder.default_loader
    )


def _fields(item: Any) -> Mapping[str, Any]:
    if isinstance(item, Mapping):
        return {str(key): value for key, value in item.items()}
    return dict(zip(("x", "label"), item, strict=False)) if isinstance(item, tuple | list) else {"x": item}


def _sample(value: Any, row: int) -> Any:
    if isinstance(value, Image.Image):
        return ImageBytes.of(value, f"of item {row}")
    if isinstance(value, str | Path):
        return Path(value) if names_an_image(str(value)) else value
    if isinstance(value, torch.Tensor):
        value = value.detach().to("cpu", torch.float32 if value.dtype == torch.bfloat16 else None).numpy()
    return np.array(value)


def _refuse_random(sample: Any, again: Any) -> None:
    if not (sample.tobytes() == again.tobytes() if isinstance(sample, np.ndarray) else sample == again):
        raise UserError("Reading an item twice gives two samples. Take the random transforms out.")


def _stacked(samples: list[Any]) -> np.ndarray:
    if not any(isinstance(sample, np.ndarray) for sample in samples):
        return np.array(samples, object)
    if len(shapes := {np.shape(sample) for sample in samples}) > 1:
        raise UserError(
            f"Its samples have several shapes, such as {shapes.pop()} and {shapes.pop()}. "
            "Give images of mixed sizes as PIL images, with no transform."
        )
    return np.stack(samples)


def _class_names(dataset: Any, labels: list[Any]) -> list[str] | None:
    """torchvision's names for the labels, if they still apply and no two are the same."""
    while isinstance(dataset, torch.utils.data.Subset):
        dataset = dataset.dataset
    names = getattr(dataset, "classes", None)
    if not isinstance(names, list | tuple) or getattr(dataset, "target_transform", None):
        return None
    if not all(label in range(len(names)) for label in labels if isinstance(label, int) and label >= 0):
        return None
    return list(names) if all(isinstance(n, str) for n in names) and len(set(names)) == len(names) else None
