"""The export's two CSV files, as published or after a trip through a spreadsheet."""

import csv
import itertools
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from kenyon.data.connectome.tables import CONNECTION_COLUMNS, NEURON_COLUMNS
from kenyon.data.errors import UserError

NEURONS = "traced-neurons.csv"
CONNECTIONS = "traced-total-connections.csv"
MAX_BYTES = 2**30  # the export's larger file is under a tenth of this
SPREADSHEET_ROWS = 2**20
_TITLE_ROWS = 20
_TEXT_COLUMNS = ("type", "instance")
_AUTOCORRECTED = str.maketrans("‘’′–—", "'''--")  # a spreadsheet curls the primes of KCa'b'-m


def read_folder(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The neurons and the connections, from `folder` or from the one folder inside it that has them."""
    if not (folder / NEURONS).exists() and len(inner := list(folder.glob(f"*/{NEURONS}"))) == 1:
        folder = inner[0].parent
    return _read(folder / NEURONS, NEURON_COLUMNS), _read(folder / CONNECTIONS, CONNECTION_COLUMNS)


def _read(path: Path, columns: Sequence[str]) -> pd.DataFrame:
    if not path.is_file():
        raise UserError(f"{path} does not exist. The folder needs {NEURONS} and {CONNECTIONS}.")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over {MAX_BYTES >> 30} GiB. Keep only the mushroom body's rows.")
    try:
        header_line, separator, header = _header(path, columns)
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):  # checked below
            table = pd.read_csv(
                path,
                sep=separator,
                skiprows=header_line - 1,
                encoding="utf-8-sig",
                dtype={header.index(name): str for name in columns if name in _TEXT_COLUMNS},
                skip_blank_lines=False,  # so that a row's index gives its line
                skipinitialspace=True,
            )
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except (pd.errors.ParserError, csv.Error) as error:
        raise UserError(f"{path} is not a whole CSV table: {str(error).strip()}") from error
    if not isinstance(table.index, pd.RangeIndex):  # pandas takes surplus cells for an index
        raise UserError(f"The rows of {path} have more cells than its header has names.")
    if header_line + len(table) == SPREADSHEET_ROWS:
        raise UserError(f"{path} ends at row 1,048,576, where a spreadsheet cuts it off. Use the original.")
    table = table.iloc[:, [header.index(name) for name in columns]].set_axis(columns, axis=1)
    table = table.set_axis(table.index + header_line + 1).dropna(how="all")
    if table.empty:
        raise UserError(f"{path} has a header but no rows.")
    for name in columns:
        if name in _TEXT_COLUMNS:
            table[name] = table[name].str.strip().str.translate(_AUTOCORRECTED)
        else:
            table[name] = _whole_numbers(table[name], path)
    return table


def _header(path: Path, columns: Sequence[str]) -> tuple[int, str, list[str]]:
    """The header's line number, its separator, and its names as we spell them ("" for the others)."""
    spelling = {_normalised(name): name for name in columns}
    with path.open(encoding="utf-8-sig") as file:
        lines = list(itertools.islice(file, _TITLE_ROWS))
    if not lines:
        raise UserError(f"{path} is empty.")
    readings = [
        (number, separator, [spelling.get(_normalised(cell), "") for cell in cells])
        for number, line in enumerate(lines, 1)
        for separator in ",;\t|"
        for cells in csv.reader([line], delimiter=separator, skipinitialspace=True)
    ]
    number, separator, header = max(readings, key=lambda reading: sum(map(bool, reading[2])))
    if missing := [name for name in columns if name not in header]:
        raise UserError(f"{path} has no column {', '.join(missing)}. It needs {', '.join(columns)}.")
    if repeated := [name for name in columns if header.count(name) > 1]:
        raise UserError(f"{path} has two columns named {repeated[0]}. Remove one.")
    return number, separator, header


def _normalised(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()


def _whole_numbers(cells: pd.Series, path: Path) -> pd.Series:
    if cells.dtype == np.int64 and cells.min() >= 0:
        return cells
    numbers = pd.to_numeric(cells, errors="coerce")
    if not (whole := numbers.between(0, 2**53) & (numbers == np.rint(numbers))).all():
        line = whole.idxmin()
        found = "empty" if pd.isna(cells[line]) else repr(str(cells[line])[:40])
        raise UserError(f"{path}, line {line}: {cells.name} is {found}. It must be a whole number, as 1234.")
    return numbers.astype(np.int64)
