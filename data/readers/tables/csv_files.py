"""A table from a CSV or TSV file. Every cell stays text until its column's role is known."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from pyarrow import csv as arrow_csv

from kenyon.data.errors import UserError
from kenyon.data.readers.tables.table import Batch, Table

MAX_FILE_BYTES = 16 * 2**30
MAX_ROW_BYTES = 2**20
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30  # lines
_NOT_UTF8 = "It is not UTF-8 text. Save it with that encoding, which a spreadsheet calls CSV UTF-8."


def csv_table(path: Path, label: str) -> Table:
    """The header is the first line that names the `label` column, or else the first that is not empty."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"It is larger than {MAX_FILE_BYTES >> 30} GiB. Use a part of it.")
    with pa.input_stream(path) as file:
        lines = file.read(MAX_ROW_BYTES).splitlines(keepends=True)[:_HEADER_WITHIN]
    number, separator, names = _header(lines, label)
    if any(mark in name for name in names for mark in "\0\ufffd"):
        raise UserError(_NOT_UTF8)
    start = sum(map(len, lines[: number + 1]))
    batches = _batches(path, start, separator, len(names), number + 1)
    return Table(names, batches, folder=path.parent, first_row=number + 2, separator=separator)


def _header(lines: list[bytes], label: str) -> tuple[int, str, list[str]]:
    """Its line's index, its separator and its cells."""
    first = None
    for number, line in enumerate(lines):
        text = line.decode("utf-8-sig", "replace")
        readings = [(number, separator, _cells(text, separator)) for separator in _SEPARATORS]
        readings.sort(key=lambda reading: -len(reading[2]))
        for reading in readings:
            names = {name.lower() for name in reading[2] if name}
            if len(names) > 1 and names & {label, f"{label}s"}:
                return reading
        first = first or (readings[0] if any(readings[0][2]) else None)
    if not first:
        raise UserError("It is empty. Give it a row of column names, and then a row for each sample.")
    return first


def _cells(line: str, separator: str) -> list[str]:
    try:
        return [
            cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        ]
    except csv.Error:  # a wide header is one overlong cell to the wrong separator
        return []


def _batches(path: Path, start: int, separator: str, width: int, lines_above: int) -> Iterator[Batch]:
    numbered = list(map(str, range(width)))
    with pa.input_stream(path) as file:
        file.read(start)
        try:
            reader = arrow_csv.open_csv(
                file,
                arrow_csv.ReadOptions(column_names=numbered, block_size=MAX_ROW_BYTES, use_threads=False),
                arrow_csv.ParseOptions(
                    delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(numbered, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
            with reader:
                yield from (batch.columns for batch in reader)
        except pa.ArrowInvalid as error:
            if "Empty CSV file" not in str(error):
                raise UserError(_explained(str(error), separator, lines_above)) from error


def _explained(fault: str, separator: str, lines_above: int) -> str:
    if ragged := re.search(r"Row #(\d+): Expected (\d+) columns, got (\d+)", fault):
        row, wanted, found = map(int, ragged.groups())
        return (
            f"Row {row + lines_above} has {found} cells, and the header in row {lines_above} has {wanted}. "
            f"Mend or remove that row, and put quotes around a cell that holds {separator!r}."
        )
    if "straddl" in fault:
        return (
            f"A row is over {MAX_ROW_BYTES >> 20} MiB, or a quote is never closed. Mend it, or use Parquet."
        )
    return _NOT_UTF8 if "UTF8" in fault else f"It is not a CSV file ({fault[:200]})."
