"""A table as Markdown, CSV and LaTeX, in each of which a cell's text stays text."""

import html
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from kenyon.data.files import write_atomically
from kenyon.leaderboard.text import MISSING, printable

_LATEX = str.maketrans(
    {c: "\\" + c for c in "&%$#_{}"}
    # After a row's closing \\, a bare [ or * would be read as its argument.
    | {c: "{" + c + "}" for c in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "–": "--"}
    | {c: f"${c}$" for c in "<>|"}
    | {"−": "$-$", "±": r"$\pm$", "≥": r"$\geq$", "≤": r"$\leq$", "×": r"$\times$", "→": r"$\to$"}
    | {"α": r"$\alpha$", "β": r"$\beta$", "γ": r"$\gamma$", "η": r"$\eta$", "λ": r"$\lambda$"}
    | {"†": r"$\dagger$", "′": "$'$", "…": r"\ldots{}"}
)
# Digits, signs and ± alone can call nothing, so a figure such as "+0.02 ± 0.01" needs no guard.
_FIGURE = re.compile(r"[+-]?[\d.,]+( ± [\d.,]+)?")


def save_table(table: pd.DataFrame, stem: Path) -> None:
    """Writes stem.md, stem.csv and stem.tex. The index becomes a column when it has a name."""
    for suffix, render in {"md": to_markdown, "csv": to_csv, "tex": to_latex}.items():
        write_atomically(Path(f"{stem}.{suffix}"), render(table).encode())


def without_empty_columns(table: pd.DataFrame) -> pd.DataFrame:
    return table.loc[:, (table != "").any().to_numpy()]


def to_markdown(table: pd.DataFrame, bold: Iterable[tuple[int, int]] = ()) -> str:
    """By hand, since `DataFrame.to_markdown` needs another package and escapes nothing."""
    cells = _escaped(table, lambda cell: _markdown_cell(_shown(cell)))
    for place in bold:
        cells.iat[place] = f"**{cells.iat[place]}**"
    rows = [cells.columns, ["---"] * cells.shape[1], *cells.to_numpy()]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def to_csv(table: pd.DataFrame) -> str:
    return _escaped(table, _csv_cell).to_csv(index=False, lineterminator="\n")


def to_latex(table: pd.DataFrame) -> str:
    """A `tabular` for the booktabs package."""
    cells = _escaped(table, latex_text)
    return cells.to_latex(index=False, escape=False)


def latex_text(cell: object) -> str:
    return _shown(cell).translate(_LATEX)


def _escaped(table: pd.DataFrame, escape: Callable[[Any], object]) -> pd.DataFrame:
    """The header and the cells after `escape`, which gets None for each that is missing."""
    cells = (table.reset_index() if any(table.index.names) else table).astype(object)
    rows = [list(map(escape, row)) for row in cells.where(cells.notna(), None).to_numpy()]
    return pd.DataFrame(rows, columns=list(map(escape, cells.columns)), dtype=object)


def _shown(cell: object) -> str:
    if cell is None:
        return MISSING
    if isinstance(cell, float):
        return f"{cell:.0f}" if abs(cell) >= 1000 else f"{cell:.4g}"
    return printable(str(cell))


def _markdown_cell(text: str) -> str:
    # An underscore inside a word is never emphasis, so names such as r_max stay readable.
    return html.escape(re.sub(r"[\\|*`\[\]]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text), quote=False)


def _csv_cell(cell: object) -> object:
    """Puts an apostrophe before whatever a spreadsheet would run, also one that splits at semicolons."""
    if cell is None or pd.api.types.is_number(cell):
        return cell
    text = printable(str(cell))
    return text if _FIGURE.fullmatch(text) else re.sub(r'(^|;)(?=[ "]*[=+\-@])', r"\1'", text)
