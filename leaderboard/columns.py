"""The metrics that a table shows for each task, and how each is written."""

from collections.abc import Callable
from dataclasses import dataclass

from kenyon.leaderboard.schema import Entry, Metric
from kenyon.leaderboard.text import (
    MISSING,
    format_bytes,
    format_count,
    format_number,
    format_score,
    format_seconds,
    printable,
)


@dataclass(frozen=True)
class Column:
    metric: str
    heading: str
    meaning: str
    write: Callable[[float], str] = format_number
    lower_is_better: bool = False

    def mean(self, entry: Entry) -> float | None:
        return entry.metrics[self.metric].mean if self.metric in entry.metrics else None

    def cell(self, entry: Entry) -> str:
        """The headline figure with its interval; any other as a mean."""
        if self.metric == entry.headline:
            return format_score(entry)
        mean = self.mean(entry)
        return MISSING if mean is None else self.write(mean)

    def with_interval(self, metric: Metric, *, signed: bool = False) -> str:
        sign = "−" if metric.mean < 0 else "+" if signed and metric.mean > 0 else ""
        margin = f" ± {self.write(metric.margin)}" if metric.margin else ""
        return sign + self.write(abs(metric.mean)) + margin


def _one_decimal(value: float) -> str:
    return format_number(value, 1)


_SECONDS = Column("seconds", "Time", "For one seed, on the submitter's machine", format_seconds, True)

# The first column of each task ranks it.
COLUMNS = {
    "classes": [
        Column("final_accuracy", "Final accuracy", "Test accuracy on all classes, after the last experience"),
        Column("average_accuracy", "Average", "Mean over the experiences of accuracy on the classes seen"),
        Column(
            "forgetting", "Forgetting", "Mean drop from an experience's best accuracy", lower_is_better=True
        ),
        Column("memory_bytes", "Memory", "Peak size of everything the agent holds", format_bytes, True),
        Column("passes", "Passes", "Training samples drawn, over samples offered", _one_decimal, True),
        _SECONDS,
    ],
    "scenes": [
        Column("r_max", "R max", "The longest repeat interval passed, in scenes", _one_decimal),
        Column("accuracy_at_r_max", "Accuracy", "At that interval, on episodes that decided nothing"),
        Column(
            "memory_bytes", "Memory", "Peak size of one stream's state at that interval", format_bytes, True
        ),
        Column("frames_trained", "Frames", "Frames of training", format_count, True),
        _SECONDS,
    ],
}


def all_columns(entry: Entry) -> list[Column]:
    """A column for each metric that the entry holds, those of its task's table first."""
    shown = {column.metric: column for column in COLUMNS[entry.task] if column.metric in entry.metrics}
    others = [name for name in entry.metrics if name not in shown]
    return [
        *shown.values(),
        *(Column(name, printable(name).replace("_", " ").capitalize(), "") for name in others),
    ]
