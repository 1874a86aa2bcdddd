"""An entry's curves and accuracy matrix, and how Matplotlib draws them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.ticker import EngFormatter, MaxNLocator, NullLocator

from kenyon.leaderboard.schema import ClassRun, Entry, SceneRun
from kenyon.leaderboard.statistics import student_quantile

_MAX_CURVES = 20
_MAX_MARKERS = 50


@dataclass(frozen=True)
class Curve:
    x: Sequence[float]
    y: Sequence[float]
    margins: Sequence[float] = ()  # of the 95 % interval over seeds, where the curve is their mean


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    x_label: str
    y_label: str
    log_x: bool = False

    def label(self, axes: Axes) -> None:
        axes.set(xlabel=self.x_label, ylabel=self.y_label)
        if self.log_x:
            axes.set_xscale("log", base=2)
            axes.xaxis.set_minor_locator(NullLocator())
        else:
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
        axes.xaxis.set_major_formatter("{x:,.0f}" if self.log_x else EngFormatter())
        axes.grid(True)


_LEARNING = Plot("learning", "Learning curve", "Experiences learned", "Accuracy on classes seen")
_RETENTION = Plot("retention", "What is left at the end", "Experience", "Final accuracy")
_LEVELS = Plot("learning", "Learning curve", "Frames trained", "Interval passed")
_INTERVALS = Plot("intervals", "Accuracy by interval", "Interval", "Accuracy", log_x=True)
_HITS = Plot("hits", "Hits by lag", "Lag", "Repeats called familiar", log_x=True)
_FALSE_ALARMS = Plot("false-alarms", "False alarms by lag", "Lag", "Novel scenes called familiar", log_x=True)


def plots(entry: Entry) -> dict[Plot, list[Curve]]:
    """For classes, means over the seeds. For scenes, a curve a seed, since seeds stop at different levels."""
    if class_runs := [run for run in entry.runs if isinstance(run, ClassRun)]:
        summaries = [run.curves for run in class_runs]
        is_tested = np.array([run.test_sizes for run in class_runs]) > 0
        return {
            _LEARNING: [_mean_curve(np.array([summary.stage_accuracies for summary in summaries], float))],
            _RETENTION: [_mean_curve(np.where(is_tested, [s.last_row for s in summaries], np.nan))],
        }
    if runs := [run for run in entry.runs if isinstance(run, SceneRun)][:_MAX_CURVES]:
        found = {
            _LEVELS: [_curve((level.frames_trained, level.interval) for level in run.levels) for run in runs],
            _INTERVALS: [_curve(point for point in run.accuracy_by_interval if point[0] > 0) for run in runs],
        }
        for column, plot in enumerate((_HITS, _FALSE_ALARMS) if runs[0].rates_by_lag else (), 1):
            found[plot] = [_curve((rates[0], rates[column]) for rates in run.rates_by_lag) for run in runs]
        return found
    return {}


def mean_matrix(entry: Entry) -> np.ndarray | None:
    """The accuracy matrix averaged over the seeds, with NaN above the diagonal; None where none is kept."""
    runs = [run for run in entry.runs if isinstance(run, ClassRun)]
    if not (matrices := [run.accuracy_matrix for run in runs if run.accuracy_matrix]):
        return None
    mean = np.full((len(matrices[0]),) * 2, np.nan)
    for index, rows in enumerate(zip(*matrices, strict=True)):
        mean[index, : index + 1] = np.mean(rows, axis=0)
    return mean


def draw_curves(axes: Axes, curves: Sequence[Curve], colour: str) -> None:
    for curve in curves:
        marker = "." if len(curve.x) <= _MAX_MARKERS else ""
        axes.plot(curve.x, curve.y, marker=marker, color=colour, lw=1.4 if len(curves) == 1 else 0.9, ms=4)
        if any(curve.margins):
            low, high = np.clip([np.subtract(curve.y, curve.margins), np.add(curve.y, curve.margins)], 0, 1)
            axes.fill_between(curve.x, low, high, color=colour, alpha=0.15, lw=0)


def draw_matrix(axes: Axes, matrix: np.ndarray, **style: Any) -> AxesImage:
    """`matrix` is (experiences, experiences), as `mean_matrix` gives it. `style` goes to `imshow`."""
    end = len(matrix) + 0.5
    axes.set(xlabel="Tested on experience", ylabel="After experience")
    axes.locator_params(integer=True, nbins=5, min_n_ticks=1)
    return axes.imshow(matrix, vmin=0, vmax=1, extent=(0.5, end, end, 0.5), interpolation="none", **style)


def _mean_curve(accuracies: np.ndarray) -> Curve:
    """From shape (seeds, experiences), with NaN where there was nothing to test."""
    (numbers,) = np.nonzero(~np.isnan(accuracies).all(0))
    tested = np.ma.masked_invalid(accuracies[:, numbers])
    counts = tested.count(0)
    margins = student_quantile(counts.clip(2)) * (tested.std(0) / np.sqrt((counts - 1).clip(1))).filled(0)
    return Curve((numbers + 1).tolist(), tested.mean(0).tolist(), margins.tolist())


def _curve(points: Iterable[tuple[float, float]]) -> Curve:
    ordered = sorted(points)
    return Curve([x for x, _ in ordered], [y for _, y in ordered])
