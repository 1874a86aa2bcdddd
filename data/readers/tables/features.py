"""Columns of numbers as float32 features, a batch at a time."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kenyon.data.errors import UserError
from kenyon.data.readers.tables.table import Batch

_NUMBER = r"^[-+]?(\d+[{0}]?\d*|[{0}]\d+)([eE][-+]?\d+)?$"
_THOUSANDS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_FEWEST_COUNTED = 4  # rows, for a count to be told from chance
_FEWEST_DISTINCT = 20


class FeatureReader:
    def __init__(self, names: Sequence[str], separator: str) -> None:
        self._names, self._separator = names, separator
        self._widths: list[int] = []  # a column may hold lists
        self._decimal_mark = ""  # until a number has one

    def __call__(self, columns: Batch, rows: np.ndarray) -> np.ndarray:
        """float32 (n, features). `rows` (n,) has the numbers by which the user knows the rows."""
        if not self._decimal_mark and (texts := [c for c in columns if c.type == pa.string()]):
            self._decimal_mark = self._mark_in(pa.concat_arrays(texts))
        self._widths = self._widths or [len(c[0].as_py() or [0]) if _has_lists(c) else 1 for c in columns]
        x = np.empty((len(rows), sum(self._widths)), np.float32)
        with np.errstate(over="ignore"):  # what overflows is reported below
            if len({column.type for column in columns}) == 1 and not _has_lists(columns[0]):
                x.T[:] = self._numbers(pa.concat_arrays(columns)).reshape(-1, len(rows))
            else:
                for column, part in zip(columns, np.hsplit(x, np.cumsum(self._widths)[:-1]), strict=True):
                    part[:] = self._block(column, part.shape[1])
        if not np.isfinite(x).all():
            row, place = np.argwhere(~np.isfinite(x))[0]
            index = int(np.searchsorted(np.cumsum(self._widths), place, side="right"))
            raise UserError(self._fault(index, columns[index][row].as_py(), rows[row]))
        return x

    def notes_on_ids(self, x: np.ndarray) -> list[str]:
        """Refuse a column that counts rows, and name one that could be an id. `x` is the first batch."""
        notes = []
        for name, width, end in zip(self._names, self._widths, np.cumsum(self._widths), strict=True):
            values = x[:, end - 1].astype(float)
            if width > 1 or len(x) < _FEWEST_COUNTED or (values != np.rint(values)).any():
                continue
            steps, are_distinct = np.diff(values), len(np.unique(values)) == len(x)
            is_dense = are_distinct and np.ptp(values) < len(x) * (1 + (len(x) >= _FEWEST_DISTINCT))
            is_sorted = (steps >= 0).all() or (steps <= 0).all()
            is_large = np.abs(values).min() > 2**24  # float32 may have made neighbours equal
            many = len(x) >= _FEWEST_DISTINCT and (are_distinct or (is_large and np.ptp(values) > 0))
            if is_dense or (steps == 1).mean() >= 0.8 or (many and is_sorted):
                raise UserError(
                    f"The column {name!r} looks like a row number or an id, which would give the classes "
                    f"away. Set ignore_columns={name} or, if it is a feature, input_columns=*."
                )
            if many:
                notes.append(f"{name!r} is a feature, but could be an id: if so, set ignore_columns={name}")
        return notes

    def _block(self, column: pa.Array, width: int) -> np.ndarray:
        """(n, width), with NaN for a list of another length."""
        if not _has_lists(column):
            return self._numbers(column)[:, None]
        fits = pc.equal(pc.list_value_length(column), width).fill_null(False)
        block = np.full((len(column), width), np.nan)
        block[np.asarray(fits)] = self._numbers(column.filter(fits).flatten()).reshape(-1, width)
        return block

    def _numbers(self, cells: pa.Array) -> np.ndarray:
        """float64, as NumPy and pandas would hold them before rounding, with NaN for what is no number."""
        if self._decimal_mark == "," and cells.type == pa.string():
            cells = self._cleaned(cells)
        try:
            numbers = cells.cast(pa.float64(), safe=False)
        except pa.ArrowInvalid, pa.ArrowNotImplementedError:
            if cells.type != pa.string():
                return np.full(len(cells), np.nan)
            numbers = self._cleaned(cells).cast(pa.float64())
        return numbers.to_numpy(zero_copy_only=False)

    def _cleaned(self, cells: pa.Array) -> pa.Array:
        cells = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
        for word, number in ("true", "1"), ("false", "0"):
            cells = pc.if_else(pc.equal(cells, word), number, cells)
        is_number = pc.match_substring_regex(cells, _NUMBER.format(self._decimal_mark or "."))
        return pc.replace_substring(pc.if_else(is_number, cells, None), ",", ".")

    def _mark_in(self, cells: pa.Array) -> str:
        for mark in ",.":
            marked = pc.utf8_trim_whitespace(cells.filter(pc.match_substring(cells, mark)))
            if not len(marked := marked.filter(pc.match_substring_regex(marked, _NUMBER.format(mark)))):
                continue
            may_group = mark == "," or self._separator == ";"
            if may_group and pc.all(pc.match_substring_regex(marked, _THOUSANDS)).as_py():
                raise UserError(
                    f"In numbers such as {marked[0].as_py()}, {mark!r} may mark decimals or thousands. "
                    "Save the table with decimal points, no marks for thousands, and commas between cells."
                )
            return mark
        return ""

    def _fault(self, index: int, value: object, row: int) -> str:
        name, width = self._names[index], self._widths[index]
        found = "is empty" if value is None else f"has {value!r:.60}"
        commas = " with a decimal comma, as others have" * (self._decimal_mark == ",")
        wanted = f"{width} finite numbers" if isinstance(value, list) else f"a finite number{commas}"
        as_text = f" If it is the text to classify, set input_columns={name}." * isinstance(value, str)
        return (
            f"Row {row} {found} in the column {name!r}, where a feature needs {wanted}. "
            f"Mend or remove such rows, or set ignore_columns={name}.{as_text}"
        )


def holds_numbers(texts: pa.Array) -> bool:
    """Whether most of these cells are numbers."""
    are_numbers = pc.match_substring_regex(pc.utf8_trim_whitespace(texts), _NUMBER.format(".,"))
    return are_numbers.true_count > are_numbers.false_count


def _has_lists(column: pa.Array) -> bool:
    return isinstance(column, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray)
