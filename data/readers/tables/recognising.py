"""Telling what is a table, without importing a library that the user has not."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kenyon.data.readers.keys import standard_key

_CLASSES = {
    "frame": ("pandas", "DataFrame"),
    "hugging face": ("datasets", "Dataset"),
    "torch": ("torch.utils.data", "Dataset"),
}
_SUFFIXES = {"csv": (".csv", ".tsv", ".tab", ".txt"), "parquet": (".parquet", ".pq")}
_SAVED_BY_DATASETS = ("dataset_dict.json",), ("dataset_info.json", "state.json")


def table_kind(source: Any) -> str:
    """A key of _CLASSES or _SUFFIXES, "saved" for a Hugging Face folder, "splits" or "columns" for a dict.

    It is "" for anything else.
    """
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if path.is_dir():
            return "saved" * any(
                all((path / file).is_file() for file in files) for files in _SAVED_BY_DATASETS
            )
        name = path.name.lower().removesuffix(".gz")
        return next((kind for kind, suffixes in _SUFFIXES.items() if name.endswith(suffixes)), "")
    if isinstance(source, Mapping):
        meanings = {standard_key(str(key)) or "" for key in source}
        if meanings == {""} and all(map(table_kind, source.values())):
            return "splits"
        has_arrays = any(meaning.endswith("x") for meaning in meanings)
        return "columns" * (not has_arrays and "text" in (str(key).lower() for key in source))
    found = (
        k
        for k, (module, name) in _CLASSES.items()
        if isinstance(source, getattr(sys.modules.get(module), name, ()))
    )
    return next(found, "")
