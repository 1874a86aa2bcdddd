"""Means, intervals and paired differences over seeds."""

from collections.abc import Iterable

from kenyon.leaderboard.schema import Entry, Metric
from kenyon.leaderboard.student import mean_and_margin


def summarise(values: Iterable[float]) -> Metric:
    numbers = [float(value) for value in values]
    mean, margin = mean_and_margin(numbers)
    return Metric(mean=mean, ci95=None if margin is None else (mean - margin, mean + margin), values=numbers)


def paired_difference(entry: Entry, reference: Entry, metric: str) -> Metric | None:
    """`entry` minus `reference` on each seed that both ran, or None when they share no seed."""
    theirs = dict(zip(reference.seeds, reference.metrics[metric].values, strict=True))
    ours = zip(entry.seeds, entry.metrics[metric].values, strict=True)
    differences = [value - theirs[seed] for seed, value in ours if seed in theirs]
    return summarise(differences) if differences else None


def excludes_zero(difference: Metric) -> bool:
    return difference.ci95 is not None and not difference.ci95[0] <= 0 <= difference.ci95[1]
