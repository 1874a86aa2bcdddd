"""The rows of one table, in its own order."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kenyon.data.errors import UserError
from kenyon.data.readers.images import ImageBytes
from kenyon.data.readers.tables.columns import Columns, find_columns, listed
from kenyon.data.readers.tables.features import FeatureReader, holds_numbers
from kenyon.data.readers.tables.table import Batch, Table
from kenyon.data.readers.tree import SUFFIXES

MAX_ROWS = 20_000_000
MAX_INPUT_BYTES = 16 * 2**30


@dataclass(frozen=True)
class Rows:
    x: np.ndarray  # features (n, features), images (n, ...), or an object for each text or image
    texts: dict[str, pa.ChunkedArray]  # each row's label, split, domain and group, where there are any
    inputs: list[str]  # the columns that `x` was made of
    notes: list[str]

    @property
    def labels(self) -> np.ndarray:
        """(n,) str objects, as they were written."""
        return self.texts["label"].to_numpy()


def rows_of_table(table: Table, settings: Mapping[str, Any]) -> Rows:
    columns, place = find_columns(table.names, settings), {n: i for i, n in enumerate(table.names)}
    batches = _without_empty_rows(table)
    if (first := next(batches, None)) is None:
        raise UserError("It has no rows of data. Add a row for each sample.")
    start = {name: first[0][index] for name, index in place.items()}
    kind, inputs = _inputs(columns, start, table.folder)
    notes = _notes_on_unread(columns, inputs, list(zip(table.names, first[0], strict=True)))
    features, texts = FeatureReader(inputs, table.separator), {role: list[Any]() for role in columns.roles}
    numbers, objects, count, size = bytearray(), list[Any](), 0, 0  # a bytearray grows without a copy
    quotes: list[str] = []
    for batch, rows in chain([first], batches):
        for role, name in columns.roles.items():
            texts[role].append(names_in(batch[place[name]], name, rows, table.class_names.get(name)))
        cells = [batch[place[name]] for name in inputs]
        if kind == "features":
            block = features(cells, rows)
            notes += [] if count or columns.are_chosen else features.notes_on_ids(block)
            numbers += block.data.cast("B")
        else:
            objects += _objects(cells[0], inputs[0], rows, table.folder if kind == "images" else None)
        count, size = count + len(rows), len(numbers) or size + cells[0].nbytes
        check_size(max(count, table.length), size * max(count, table.length) // count)
        if table.separator and not quotes:
            read = [*columns.roles.values(), *(inputs if kind == "text" else ())]
            quotes = _notes_on_quotes([batch[place[name]] for name in read], rows, table.separator)
    pa.default_memory_pool().release_unused()
    x = np.array(objects, object) if objects else np.frombuffer(numbers, np.float32).reshape(count, -1)
    return Rows(x, {role: pa.chunked_array(parts) for role, parts in texts.items()}, inputs, notes + quotes)


def check_size(rows: int, input_bytes: int) -> None:
    if rows > MAX_ROWS or input_bytes > MAX_INPUT_BYTES:
        raise UserError(
            f"It has over {MAX_ROWS:,} rows, or over {MAX_INPUT_BYTES >> 30} GiB of inputs. Use a part of it."
        )


def names_in(column: pa.Array, name: str, rows: np.ndarray, class_names: Sequence[str] | None) -> pa.Array:
    """Labels and the like as text, less the spaces around it. `class_names` has the text for each number."""
    if class_names is not None and pa.types.is_integer(column.type):
        is_named = pc.and_(pc.greater_equal(column, 0), pc.less(column, len(class_names)))
        column = pa.array(class_names).take(pc.if_else(is_named, column, None))  # -1 stands for no label
    if pa.types.is_nested(column.type):
        raise UserError(f"The column {name!r} holds lists. It needs one number or name a row.")
    texts = pc.utf8_trim_whitespace(column.cast(pa.string()))
    _refuse_empty(pc.or_kleene(column.is_null(nan_is_null=True), pc.equal(texts, "")), name, rows)
    return texts


def names_an_image(text: str) -> bool:
    return text.strip().lower().endswith(SUFFIXES)


def _refuse_empty(is_empty: pa.Array, name: str, rows: np.ndarray) -> None:
    if is_empty.true_count:
        row = rows[pc.index(is_empty, True).as_py()]
        raise UserError(f"Row {row} is empty in the column {name!r}. Fill or remove such rows.")


def _without_empty_rows(table: Table) -> Iterator[tuple[Batch, np.ndarray]]:
    """Each batch with the numbers of its rows."""
    start = table.first_row
    for batch in table.batches:
        rows = np.arange(start, start + len(batch[0]))
        start += len(rows)
        if all(column.null_count for column in batch):
            is_filled = reduce(pc.or_, (column.is_valid() for column in batch))
            batch, rows = [column.filter(is_filled) for column in batch], rows[np.asarray(is_filled)]
        if len(rows):
            yield batch, rows


def _inputs(columns: Columns, start: Mapping[str, pa.Array], folder: Path) -> tuple[str, list[str]]:
    """Whether the samples are features, images or text, and the columns that hold them."""
    others = columns.others
    images = [name for name in others if name.lower() != "text" and _holds_images(start[name])]
    texts = [name for name in others if name.lower() == "text"]
    if columns.are_chosen and len(others) == 1 and not images and start[others[0]].type == pa.string():
        texts = texts or [name for name in others if not holds_numbers(start[name])]
    if not (found := images + texts):
        return "features", others
    if len(found) > 1 or (columns.are_chosen and len(others) > 1):
        raise UserError(
            f"The samples could be any of {listed(others if columns.are_chosen else found)}. "
            "Set input_columns to one column of images or text, or to columns of numbers."
        )
    example = start[found[0]][0].as_py()
    if images and len(others) > 1 and isinstance(example, str) and not _path(example, folder).exists():
        raise UserError(
            f"The column {found[0]!r} names images such as {_path(example, folder)}, which does not exist. "
            f"Mend the paths or, if the other columns are the features, set ignore_columns={found[0]}."
        )
    return "images" if images else "text", found


def _holds_images(column: pa.Array) -> bool:
    if column.type == pa.string():
        return any(map(names_an_image, column.drop_null()[:1].to_pylist()))
    if pa.types.is_struct(column.type):  # as Hugging Face stores one
        return {"bytes", "path"} <= {part.name for part in column.type}
    return column.type in (pa.binary(), pa.large_binary())


def _notes_on_unread(columns: Columns, inputs: list[str], start: list[tuple[str, pa.Array]]) -> list[str]:
    notes = []
    for name, column in start:
        if name in columns.ids and column.null_count < len(column):
            note = f"the id column {name!r} is left out" if name else "a column with no name is left out"
            repeats = name and not pa.types.is_nested(column.type) and len(column.unique()) < len(column)
            if repeats and "group" not in columns.roles:
                note += f" (to keep rows that share one on one side of a split, set group_column={name})"
            notes.append(note)
    read = set(inputs)
    unused = [name for name in columns.others if name not in read]
    return list(dict.fromkeys(notes)) + [f"not used: {listed(unused)}"] * bool(unused)


def _notes_on_quotes(columns: Batch, rows: np.ndarray, separator: str) -> list[str]:
    """A quote that is never closed makes one cell of the rows that follow it."""
    for column in columns:
        if (swallows := pc.match_substring(column, "\n")).true_count:
            swallows = pc.match_substring_regex(column, f"\\n.*[{separator}]")
        if swallows.true_count:
            return [
                f"row {rows[pc.index(swallows, True).as_py()]} has a cell of several lines: check its quotes"
            ]
    return []


def _objects(column: pa.Array, name: str, rows: np.ndarray, folder: Path | None) -> list[Any]:
    """Images, if there is a `folder` for them, or else texts."""
    _refuse_empty(column.is_null(), name, rows)
    if folder is None:
        texts = column.cast(pa.string())
        _refuse_empty(pc.equal(texts, ""), name, rows)
        return texts.to_pylist()
    return [_image(cell, f"in row {row}", folder) for cell, row in zip(column.to_pylist(), rows, strict=True)]


def _image(cell: Any, place: str, folder: Path) -> Path | ImageBytes:
    if isinstance(cell, dict):
        cell = cell["bytes"] or cell["path"] or b""
    return ImageBytes(place, cell) if isinstance(cell, bytes) else _path(cell, folder)


def _path(cell: str, folder: Path) -> Path:
    return folder / os.path.expanduser(cell.strip().replace("\\", "/"))  # noqa: PTH111
