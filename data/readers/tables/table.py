"""A table as batches of Arrow columns, from a frame, a Parquet file or a Hugging Face data set."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

Batch = list[pa.Array]

_BATCH_CELLS = 2**17
_FEWEST_ROWS = 256


@dataclass(frozen=True)
class Table:
    names: list[str]
    batches: Iterable[Batch]
    length: int = 0  # where it is known before reading
    folder: Path = Path()  # what the paths of images are relative to
    first_row: int = 0  # the number by which its user knows the first row of data
    separator: str = ""  # of a CSV file
    class_names: dict[str, list[str]] = field(default_factory=dict)  # for each column that numbers them


def frame_table(frame: Any) -> Table:
    """The frame's index is not read."""
    step = _batch_rows(frame.shape[1])
    slices = (frame.iloc[start : start + step] for start in range(0, len(frame), step))
    batches = ([_arrow(column) for _, column in rows.items()] for rows in slices)
    return Table([str(name).strip() for name in frame.columns], batches, len(frame))


def parquet_table(path: Path) -> Table:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        schema, length = file.schema_arrow, file.metadata.num_rows
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    names = [name for name in schema.names if name not in index]

    def batches() -> Iterator[pa.RecordBatch]:
        with parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
            yield from file.iter_batches(_batch_rows_of(schema), columns=names, use_threads=False)

    return _arrow_table(names, schema, batches(), length, path.parent)


def hugging_face_table(dataset: Any) -> Table:
    """Its images are read as they are stored, without its transforms."""
    schema = dataset.features.arrow_schema
    tables = dataset.with_format("arrow").iter(_batch_rows_of(schema))
    batches = (
        batch for table in tables for batch in table.select(schema.names).combine_chunks().to_batches()
    )
    return _arrow_table(schema.names, schema, batches, len(dataset), Path())


def _arrow_table(
    names: list[str], schema: pa.Schema, batches: Iterable[pa.RecordBatch], length: int, folder: Path
) -> Table:
    described = (
        json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    )
    class_names = {
        name: kind["names"] for name, kind in described.items() if "names" in kind and name in names
    }
    columns = ([_plain(column) for column in batch.columns] for batch in batches)
    return Table([name.strip() for name in names], columns, length, folder, class_names=class_names)


def _batch_rows(columns: int) -> int:
    return max(_FEWEST_ROWS, _BATCH_CELLS // max(1, columns))


def _batch_rows_of(schema: pa.Schema) -> int:
    """A cell that holds an image or a list may be large."""
    return _FEWEST_ROWS if any(map(pa.types.is_nested, schema.types)) else _batch_rows(len(schema))


def _arrow(series: Any) -> pa.Array:
    try:
        column = pa.array(series)
    except pa.ArrowException:  # paths, or numbers among text
        column = pa.array(series.map(str, na_action="ignore"))
    return _plain(column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column)


def _plain(column: pa.Array) -> pa.Array:
    """With categories as their values, and one type for text."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    return column.cast(pa.string()) if column.type in (pa.large_string(), pa.string_view()) else column
