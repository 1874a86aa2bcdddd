"""What the reports of the scene suites share."""

from collections.abc import Mapping
from statistics import fmean

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from kenyon.leaderboard.reports.figures import GREY
from kenyon.leaderboard.schema import Entry, SceneRun
from kenyon.leaderboard.text import (
    CUT_SHORT,
    MISSING,
    format_bytes,
    format_count,
    format_score,
    format_seconds,
)


def scene_runs(entry: Entry) -> list[SceneRun]:
    return [run for run in entry.runs if isinstance(run, SceneRun)]


def format_r_max(run: SceneRun) -> str:
    """R max, or a dash where not even the first level was passed."""
    level = str(run.levels[-1].interval) if run.levels else MISSING
    return level + CUT_SHORT * (run.ended_by == "budget")


def by_seed(entry: Entry) -> str:
    return ", ".join(map(format_r_max, scene_runs(entry)))


def result_cells(entry: Entry) -> dict[str, str]:
    return {
        "R max": format_score(entry),
        "By seed": by_seed(entry),
        "Accuracy": f"{entry.metrics['accuracy_at_r_max'].mean:.3f}",
        "State": format_bytes(entry.memory_bytes),
        "Frames": format_count(entry.metrics["frames_trained"].mean),
        "CPU time": format_seconds(fmean(run.cpu_seconds for run in entry.runs)),
    }


def plot_accuracy_by_interval(panel: Axes, runs: Mapping[str, SceneRun]) -> None:
    """Each network's weights from its R max, which is ringed, tested at shorter and longer intervals."""
    for name, run in runs.items():
        (line,) = panel.plot(*zip(*run.accuracy_by_interval, strict=True), ".-", lw=1.2, label=name)
        for level in run.levels[-1:]:
            accuracy = dict(run.accuracy_by_interval)[level.interval]
            panel.plot(level.interval, accuracy, "o", ms=9, mfc="none", color=line.get_color())
    panel.axhline(2 / 3, color=GREY, lw=1, ls=":", label='Always "novel"')
    panel.set(xlabel="Interval R", ylabel="Accuracy")
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    panel.legend(frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
