"""Any kind of table as plain rows, or as samples that are split and sorted."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kenyon.data.errors import UserError, import_extra, unknown_name
from kenyon.data.readers.arrays import read_inputs
from kenyon.data.readers.names import sides_of
from kenyon.data.readers.tables.columns import SETTINGS, listed
from kenyon.data.readers.tables.csv_files import csv_table
from kenyon.data.readers.tables.recognising import table_kind
from kenyon.data.readers.tables.rows import Rows, rows_of_table
from kenyon.data.readers.tables.table import frame_table, hugging_face_table, parquet_table
from kenyon.data.samples import Samples, arrange, digests_of, held_out_note

_WHOLE_NUMBER = r"^-?\d+(\.0*)?$"
_BLOCK_ROWS = 4096


def read_rows(source: Any, **columns: Any) -> Rows:
    """Every row of a table in its own order, whatever its split. `x` is as `Samples.x` holds it.

    `columns` are settings such as label_column.
    """
    rows = _rows(source, columns)
    x, _, notes = _read_inputs(rows.x)
    return replace(rows, x=x, notes=rows.notes + notes)


def samples_from_table(source: Any, columns: Mapping[str, Any]) -> Samples:
    rows = _rows(source, columns)
    x, notes = rows.x, rows.notes
    numbered = {role: _numbered(rows.texts.pop(role)) for role in list(rows.texts)}
    is_test = np.zeros(len(x), bool)
    origin = held_out_note("group" in numbered)
    if "split" in numbered:
        split, names = numbered.pop("split")
        train, test, left_out = sides_of(names.to_pylist())
        is_test, kept = np.isin(split, test), np.isin(split, train + test)
        origin = f"test set from the {names[test[0]]} split" if test else origin
        if left_out:
            notes.append(f"left out the {' and '.join(left_out)} rows")
            x, is_test = _compacted(x, kept), is_test[kept]
            numbered = {
                role: _numbered(values.take(codes[kept])) for role, (codes, values) in numbered.items()
            }
    (y, classes), (domain, domains), (group, groups) = (
        numbered.get(role, (None, pa.array([]))) for role in ("label", "domain", "group")
    )
    if group is not None and len(cut := np.intersect1d(group[is_test], group[~is_test])):
        raise UserError(
            f"The group {groups[cut[0]].as_py()!r} is in both the training and the test split ({len(cut):,} "
            "groups are), so the test would flatter. Mend the split; or ignore the split column, to have "
            "whole groups held out, or the group column, with ignore_columns=NAME."
        )
    notes += _notes_on_lookalikes(classes.to_pylist())
    if notes:
        print(f"In {_title(source)}: {'; '.join(notes)}.", file=sys.stderr)
    x, digests, read_as = _read_inputs(x)
    samples = arrange(x, digests, y, is_test, classes.to_pylist(), domain, group)
    return replace(samples, domains=tuple(domains.to_pylist()), notes=(origin, *read_as, *notes))


def _rows(source: Any, columns: Mapping[str, Any], title: str = "") -> Rows:
    for name in columns.keys() - set(SETTINGS):
        raise unknown_name("setting of a table", name, SETTINGS)
    columns = {name: value for name, value in columns.items() if value is not None}
    kind, title = table_kind(source), title or _title(source)
    if kind == "splits":
        return _joined(source, columns)
    if kind == "saved":
        return _rows(_saved(Path(source).expanduser()), columns, title)
    try:
        if kind == "torch":
            from kenyon.data.readers.tables.torch_sets import rows_of_torch_set

            return rows_of_torch_set(source, columns)
        return rows_of_table(_table(source, kind, columns), columns)
    except UserError as error:
        raise UserError(f"In {title}: {error}") from None
    except MemoryError as error:
        raise UserError(f"There is not enough memory for {title}. Use a part of it.") from error
    except (OSError, pa.ArrowException) as error:
        raise UserError(f"Cannot read {title} as a table ({error}). Check it, or save it again.") from error


def _table(source: Any, kind: str, columns: Mapping[str, Any]) -> Any:
    if kind == "csv":
        return csv_table(Path(source).expanduser(), str(columns.get("label_column", "label")).lower())
    if kind == "parquet":
        return parquet_table(Path(source).expanduser())
    if kind == "hugging face":
        return hugging_face_table(source)
    if kind == "columns":
        import pandas as pd

        if len({len(values) for values in source.values()}) > 1:
            raise UserError(f"{listed(list(source))} differ in length. Give each a value for every sample.")
        return frame_table(pd.DataFrame({name: list(values) for name, values in source.items()}))
    if kind == "frame":
        return frame_table(source)
    raise UserError("It is not a table. Give a .csv, .tsv or .parquet file, a frame, or a data set.")


def _saved(folder: Path) -> Any:
    datasets = import_extra("datasets", "datasets")
    try:
        return datasets.load_from_disk(str(folder))
    except (OSError, ValueError, KeyError) as error:
        raise UserError(f"{folder} is not a whole Hugging Face data set ({error}). Save it again.") from error


def _title(source: Any) -> str:
    return str(source) if isinstance(source, str | Path) else f"the {type(source).__name__}"


def _joined(splits: Mapping[str, Any], columns: Mapping[str, Any]) -> Rows:
    """One table, with the keys as its split column. A split that would be left out is not read."""
    names = list(splits)
    train, test, left_out = sides_of(names, strict=False)
    parts: list[Rows] = []
    for name in (names[index] for index in train + test):
        part = _rows(splits[name], columns, f"the {name} split")
        first = parts[0] if parts else part
        if part.inputs != first.inputs and sorted(part.inputs) == sorted(first.inputs):
            part = _rows(splits[name], {**columns, "input_columns": first.inputs})
        part.texts["split"] = pa.chunked_array([pa.repeat(name, len(part.x))])
        if len({(*one.inputs, *sorted(one.texts), one.x.shape[1:]) for one in (first, part)}) > 1:
            raise UserError(
                f"The {name} split differs from the training split in its columns or its samples' shape."
            )
        parts.append(part)
    if len(kinds := {part.x.dtype.kind for part in parts}) > 1 and parts[0].x.ndim != 2:
        raise UserError(
            f"The splits hold images of different types ({sorted(kinds)}). Give both one transform."
        )
    texts = {role: pa.chunked_array([c for p in parts for c in p.texts[role].chunks]) for role in first.texts}
    notes = [note for part in parts for note in part.notes] + [f"left out {listed(left_out)}"] * bool(
        left_out
    )
    return Rows(np.concatenate([part.x for part in parts]), texts, first.inputs, list(dict.fromkeys(notes)))


def _read_inputs(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[str]]:
    if x.ndim == 1 and isinstance(x[0], str):
        return x, digests_of(np.frombuffer(text.encode(), np.uint8) for text in x), []
    return read_inputs({"the data": x}, copy=False)


def _numbered(texts: pa.Array | pa.ChunkedArray) -> tuple[Any, pa.Array]:
    """A number for each text, and the text of each number. Whole numbers go by value, as in an array."""
    values = texts.unique().sort()
    if pc.all(pc.match_substring_regex(values, _WHOLE_NUMBER)).as_py():
        values = values.take(pc.sort_indices(values.cast(pa.float64())))
    return np.asarray(pc.index_in(texts, values)), values


def _compacted(x: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """x[kept], in the memory of `x`."""
    rows = np.flatnonzero(kept)
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = rows[start : start + _BLOCK_ROWS]
        x[start : start + len(block)] = x[block]
    return x[: len(rows)]


def _notes_on_lookalikes(classes: list[str]) -> list[str]:
    seen: dict[str, str] = {}
    for name in classes:
        if (other := seen.setdefault(name.casefold().removesuffix(".0").lstrip("0"), name)) != name:
            return [f"{other!r} and {name!r} are read as two classes"]
    return []
