"""An entry's curves as plain numbers, for both the comparison's figures and the site's charts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from kenyon.leaderboard.schema import ClassRun, Entry, SceneRun
from kenyon.leaderboard.student import mean_and_margin


@dataclass(frozen=True)
class Curve:
    x: Sequence[float]
    y: Sequence[float]
    margins: Sequence[float] = ()  # of the 95 % interval, where the curve is a mean over several seeds

    @property
    def band(self) -> list[tuple[float, float]]:
        """The outline of the interval around a curve of accuracies."""
        points = list(zip(self.x, self.y, self.margins, strict=False))
        return [(x, min(y + m, 1)) for x, y, m in points] + [(x, max(y - m, 0)) for x, y, m in points[::-1]]


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    x_label: str
    y_label: str
    curves: list[Curve]
    log_x: bool = False


def plots(entry: Entry) -> list[Plot]:
    """For classes, means over the seeds. For scenes, a curve a seed, since seeds stop at different levels."""
    if class_runs := [run for run in entry.runs if isinstance(run, ClassRun)]:
        learning = [_mean_curve(point for run in class_runs for point in _seen_accuracy(run))]
        retention = [_mean_curve(point for run in class_runs for point in _final_accuracy(run))]
        return [
            Plot("learning", "Learning curve", "Experiences learned", "Accuracy on classes seen", learning),
            Plot("retention", "What is left at the end", "Experience", "Final accuracy", retention),
        ]
    runs = [run for run in entry.runs if isinstance(run, SceneRun)]
    levels = [_curve((level.frames_trained, level.interval) for level in run.levels) for run in runs]
    accuracy = [_curve(point for point in run.accuracy_by_interval if point[0] > 0) for run in runs]
    return [
        Plot("learning", "Learning curve", "Frames trained", "Interval passed", levels),
        Plot("intervals", "Accuracy by interval", "Interval", "Accuracy", accuracy, log_x=True),
    ]


def mean_matrix(entry: Entry) -> list[list[float]]:
    """The accuracy matrix, averaged over the seeds; empty for a scene entry."""
    matrices = [run.accuracy_matrix for run in entry.runs if isinstance(run, ClassRun)]
    return [[fmean(cell) for cell in zip(*rows, strict=True)] for rows in zip(*matrices, strict=True)]


def _seen_accuracy(run: ClassRun) -> Iterator[tuple[int, float]]:
    """After each experience, the accuracy over all test samples of the classes seen."""
    for stage, row in enumerate(run.accuracy_matrix, 1):
        if any(sizes := run.test_sizes[:stage]):
            yield stage, fmean(row, weights=sizes)


def _final_accuracy(run: ClassRun) -> Iterator[tuple[int, float]]:
    return ((j + 1, accuracy) for j, accuracy in enumerate(run.accuracy_matrix[-1]) if run.test_sizes[j])


def _mean_curve(points: Iterable[tuple[int, float]]) -> Curve:
    by_stage = defaultdict(list)
    for stage, accuracy in sorted(points):
        by_stage[stage].append(accuracy)
    stages = [mean_and_margin(values) for values in by_stage.values()]
    return Curve(list(by_stage), [mean for mean, _ in stages], [margin or 0 for _, margin in stages])


def _curve(points: Iterable[tuple[float, float]]) -> Curve:
    ordered = sorted(points)
    return Curve([x for x, _ in ordered], [y for _, y in ordered])
