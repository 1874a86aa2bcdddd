"""The table and figures that `kenyon compare` saves."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator, NullFormatter

from kenyon.leaderboard.comparison import HEADER, Difference
from kenyon.leaderboard.labels import labels
from kenyon.leaderboard.reports.curves import Plot, mean_matrix, plots
from kenyon.leaderboard.reports.figures import COLOURS, GREY, new_figure, plain, save_figure
from kenyon.leaderboard.reports.tables import save_table
from kenyon.leaderboard.schema import Entry


def save_comparison(entries: Sequence[Entry], differences: Sequence[Difference], folder: Path) -> None:
    names = [plain(name) for name in labels(entries)]
    save_table(pd.DataFrame([d.cells for d in differences], columns=HEADER), folder / "differences")
    headlines = [difference for difference in differences if difference.column.metric == entries[0].headline]
    save_figure(_differences(headlines, names), folder / "differences")
    for same_plot in zip(*map(plots, entries), strict=True):
        save_figure(_curves(same_plot, names), folder / same_plot[0].name)
    if entries[0].task == "classes":
        save_figure(_matrices(entries, names), folder / "matrices")


def _differences(differences: Sequence[Difference], names: list[str]) -> Figure:
    figure, axes = new_figure(size=(7.0, 1.3 + 0.5 * len(differences)))
    axes.axvline(0, color=GREY, lw=1)
    for row, difference in enumerate(differences, 1):
        paired, colour = difference.paired, COLOURS[row]
        axes.plot(paired.values, [row + 0.22] * len(paired.values), ".", color=colour, alpha=0.45)
        axes.errorbar(paired.mean, row, xerr=paired.margin, fmt="o", color=colour, capsize=3)
    axes.set_yticks(range(1, len(names)), names[1:])
    axes.set(
        ylim=(len(names) - 0.4, 0.5), xlabel=f"{differences[0].column.heading}, minus that of {names[0]}"
    )
    axes.set_title("Mean, 95 % interval and each seed", loc="left", size=10, color=GREY)
    axes.grid(True, axis="x")
    return figure


def _curves(same_plot: Sequence[Plot], names: list[str]) -> Figure:
    figure, axes = new_figure(size=(7.0, 4.2 + 0.2 * len(names)))
    for plot, colour in zip(same_plot, COLOURS, strict=False):
        for curve in plot.curves:
            axes.plot(curve.x, curve.y, ".-", color=colour, lw=1.6 if len(plot.curves) == 1 else 0.9, ms=4)
            if curve.band:
                axes.fill(*zip(*curve.band, strict=True), color=colour, alpha=0.15, lw=0)
    first = same_plot[0]
    axes.set(xlabel=first.x_label, ylabel=first.y_label)
    axes.set_title(first.title, loc="left")
    if first.log_x:
        axes.set_xscale("symlog", base=2, linthresh=1)
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.grid(True)
    handles = [Line2D([], [], color=colour) for colour in COLOURS[: len(names)]]
    columns = max(1, min(len(names), 80 // (max(map(len, names)) + 8)))
    figure.legend(handles, names, loc="outside lower center", ncols=columns, frameon=False)
    return figure


def _matrices(entries: Sequence[Entry], names: list[str]) -> Figure:
    columns = min(len(entries), 4)
    rows = math.ceil(len(entries) / columns)
    figure, grid = new_figure(rows, columns, size=(3.0 * columns + 0.9, 3.2 * rows), squeeze=False)
    for axes, entry, name in zip(grid.flat, entries, names, strict=False):
        triangle = mean_matrix(entry)
        count = len(triangle)
        matrix = np.array([row + [np.nan] * (count - len(row)) for row in triangle])
        image = axes.imshow(matrix, vmin=0, vmax=1, extent=(0.5, count + 0.5, count + 0.5, 0.5))
        axes.set(xlabel="Tested on experience", ylabel="After experience")
        axes.set_title(name.replace(" (", "\n(", 1), size=9)
        axes.locator_params(integer=True, nbins=5, min_n_ticks=1)
    for axes in grid.flat[len(entries) :]:
        axes.set_axis_off()
    figure.colorbar(image, ax=grid, label="Accuracy", shrink=0.8)
    return figure
