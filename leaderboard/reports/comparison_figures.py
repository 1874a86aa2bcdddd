"""The table and figures that `kenyon compare` saves."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from kenyon.leaderboard.comparison import HEADER, Difference
from kenyon.leaderboard.labels import labels
from kenyon.leaderboard.reports.curves import Curve, Plot, draw_curves, draw_matrix, mean_matrix, plots
from kenyon.leaderboard.reports.figures import COLOURS, GREY, as_label, new_figure, save_figure
from kenyon.leaderboard.reports.tables import save_table
from kenyon.leaderboard.schema import Entry


def save_comparison(entries: Sequence[Entry], differences: Sequence[Difference], folder: Path) -> None:
    """Writes the table of `differences` and the figures of `entries`, whose first is the reference."""
    names = [as_label(name) for name in labels(entries)]
    table = pd.DataFrame([difference.cells for difference in differences], columns=HEADER)
    if size := entries[0].test_size:
        table["Test samples"] = f"{size:,}"
    save_table(table, folder / "differences")
    headlines = [difference for difference in differences if difference.metric.name == entries[0].headline]
    save_figure(_differences(headlines, names), folder / "differences")
    curves = [plots(entry) for entry in entries]
    for plot in curves[0]:
        save_figure(_curves(plot, [own.get(plot, []) for own in curves], names), folder / plot.name)
    matrices = zip(names, map(mean_matrix, entries), strict=True)
    if kept := [(name, matrix) for name, matrix in matrices if matrix is not None]:
        save_figure(_matrices(kept), folder / "matrices")


def _differences(differences: Sequence[Difference], names: list[str]) -> Figure:
    figure, axes = new_figure(size=(7.0, 1.3 + 0.5 * len(differences)))
    axes.axvline(0, color=GREY, lw=1)
    for row, difference in enumerate(differences, 1):
        paired, colour = difference.paired, COLOURS[row]
        axes.plot(paired.values, [row + 0.22] * len(paired.values), ".", color=colour, alpha=0.45)
        axes.plot(paired.ci95 or [], [row] * len(paired.ci95 or []), "|-", color=colour)
        axes.plot(paired.mean, row, "o", color=colour)
    axes.set_yticks(range(1, len(names)), names[1:])
    axes.set_ylim(len(names) - 0.4, 0.5)
    axes.set_xlabel(f"{as_label(differences[0].metric.heading)}, minus that of {names[0]}")
    axes.set_title("Mean, 95 % interval and each seed", loc="left", size=10, color=GREY)
    axes.grid(True, axis="x")
    return figure


def _curves(plot: Plot, curves: Sequence[list[Curve]], names: list[str]) -> Figure:
    figure, axes = new_figure(size=(7.0, 4.2 + 0.2 * len(names)))
    for of_entry, colour in zip(curves, COLOURS, strict=False):
        draw_curves(axes, of_entry, colour)
    plot.label(axes)
    axes.set_title(plot.title, loc="left")
    handles = [Line2D([], [], color=colour) for colour in COLOURS[: len(names)]]
    columns = max(1, min(len(names), 80 // (max(map(len, names)) + 8)))
    figure.legend(handles, names, loc="outside lower center", ncols=columns, frameon=False)
    return figure


def _matrices(matrices: Sequence[tuple[str, np.ndarray]]) -> Figure:
    columns = min(len(matrices), 4)
    rows = math.ceil(len(matrices) / columns)
    figure, grid = new_figure(rows, columns, size=(3.0 * columns + 0.9, 3.2 * rows), squeeze=False)
    for axes, (name, matrix) in zip(grid.flat, matrices, strict=False):
        image = draw_matrix(axes, matrix)
        axes.set_title(name.replace(" (", "\n(", 1), size=9)
    for axes in grid.flat[len(matrices) :]:
        axes.set_axis_off()
    figure.colorbar(image, ax=grid, label="Accuracy", shrink=0.8)
    return figure
