"""Means, paired differences and their 95 % intervals, which count the seeds and the sampling of the test set.

Each source of error gives a distance below the mean and one above it. Independent sources are combined by
squaring and adding these, side by side.
"""

import math
from collections.abc import Iterable, Sequence
from statistics import NormalDist, fmean
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from kenyon.leaderboard.runs import MAX_SEEDS, ClassRun, Figure, Record, Run

if TYPE_CHECKING:
    from kenyon.leaderboard.schema import Entry, ProtocolInfo

Errors = tuple[float, float]  # below the mean, and above it

_Z = NormalDist().inv_cdf(0.975)
# Imagined test samples, so that a set on which nothing varied is not taken for proof that nothing can:
# two wrong and two right for an accuracy, and one won by each side for a difference.
_ACCURACY_PRIOR = (0, 0, 1, 1)
_DIFFERENCE_PRIOR = (-1, 1)


class Metric(Record):
    mean: float
    ci95: tuple[float, float] | None = Field(description="The 95 % interval; null where there is none.")
    values: list[Figure] = Field(min_length=1, max_length=MAX_SEEDS)

    @property
    def margin(self) -> float | None:
        """The distance from the mean to the farther end of the interval."""
        return None if self.ci95 is None else max(self.mean - self.ci95[0], self.ci95[1] - self.mean)


def student_quantile(seeds: Any) -> Any:
    """How many standard errors a 95 % interval over that many seeds reaches to each side."""
    from scipy.special import stdtrit  # slow to import, and a worker that only makes runs never needs it

    return stdtrit(seeds - 1, 0.975)


def summarise(values: Iterable[float], test_errors: Errors | None = None) -> Metric:
    """The mean of one value a seed, with Student's interval, widened by `test_errors` where given."""
    numbers = [float(value) for value in values]
    count = len(numbers)
    # Summing equal values would round the mean away from the only value there is.
    mean = numbers[0] if min(numbers) == max(numbers) else fmean(numbers)
    if count == 1 and test_errors is None:
        return Metric(mean=mean, ci95=None, values=numbers)
    margin = 0.0
    if count > 1:
        margin = student_quantile(count) * math.dist(numbers, [mean] * count) / (count * (count - 1)) ** 0.5
    below, above = (math.hypot(margin, error) for error in test_errors or (0, 0))
    return Metric(mean=mean, ci95=(mean - below, mean + above), values=numbers)


def estimate(
    protocol: ProtocolInfo, runs: Sequence[Run], values: dict[str, Sequence[float]]
) -> dict[str, Metric]:
    """Each metric's mean and interval. `values` holds, for each metric, one value for each of `runs`."""
    errors, metrics = _test_errors(protocol, runs, values), {}
    for name, numbers in values.items():
        metrics[name] = metric = summarise(numbers, errors.get(name))
        if name in errors and metric.ci95:
            least = -1.0 if name in ("forgetting", "backward_transfer") else 0.0
            ci95 = max(metric.ci95[0], least), min(metric.ci95[1], 1.0)
            metrics[name] = metric.model_copy(update={"ci95": ci95})
    return metrics


def paired_difference(entry: Entry, reference: Entry, metric: str) -> Metric | None:
    """`entry` minus `reference` on each seed that both ran, or None when they share no seed.

    Test samples are paired too where both entries say which were right. Otherwise the two test errors count
    as independent, which overstates them, since agents tend to miss the same samples.
    """
    seeds = [seed for seed in entry.seeds if seed in reference.seeds]
    if not seeds:
        return None
    (ours, our_values), (theirs, their_values) = (on_seeds(e, metric, seeds) for e in (entry, reference))
    differences, protocol = np.subtract(our_values, their_values), entry.protocol
    if (
        metric == protocol.share_metric(ours[0])
        and ours[0].correct
        and theirs[0].correct
        and (entry.env.data, ours[0].tested) == (reference.env.data, theirs[0].tested)
    ):
        variance = _sample_variance(_correct(ours) - _correct(theirs))
        size = ours[0].test_size or 0
        return summarise(differences, _errors(differences.mean(), variance, size, _DIFFERENCE_PRIOR))
    our_errors = _test_errors(protocol, ours, {metric: our_values}).get(metric)
    their_errors = _test_errors(reference.protocol, theirs, {metric: their_values}).get(metric)
    if not (our_errors or their_errors):
        return summarise(differences)
    return summarise(differences, _subtracted(our_errors or (0, 0), their_errors or (0, 0)))


def headline_errors(entry: Entry) -> Errors | None:
    """The test set's part in the interval of the ranking metric, if there is a fixed test set."""
    values: dict[str, Sequence[float]] = {entry.headline: entry.score.values}
    return _test_errors(entry.protocol, entry.runs, values).get(entry.headline)


def excludes_zero(difference: Metric) -> bool:
    return difference.ci95 is not None and not difference.ci95[0] <= 0 <= difference.ci95[1]


def on_seeds(entry: Entry, metric: str, seeds: list[int]) -> tuple[list[Run], list[float]]:
    """The entry's runs of these seeds, and the metric's value in each."""
    places = [entry.seeds.index(seed) for seed in seeds]
    return [entry.runs[i] for i in places], [entry.metrics[metric].values[i] for i in places]


def _test_errors(
    protocol: ProtocolInfo, runs: Sequence[Run], values: dict[str, Sequence[float]]
) -> dict[str, Errors]:
    """How far another test set of the same size could move each metric that rests on one."""
    errors, share = {}, protocol.share_metric(runs[0])
    if values.keys() - {share}:
        terms = [run.metric_terms() for run in runs if isinstance(run, ClassRun)]
        for name in set().union(*terms):
            added, subtracted, sizes = zip(*(term[name] for term in terms if name in term), strict=True)
            errors[name] = _accuracy_errors(fmean(added), fmean(sizes))
            if subtracted[0] is not None:
                errors[name] = _subtracted(errors[name], _accuracy_errors(fmean(subtracted), fmean(sizes)))
    if isinstance(runs[0], ClassRun):
        for name in values.keys() - errors.keys() - {share, "forgetting", "backward_transfer"}:
            if protocol.describe(name).format == "fraction" and 0 <= (mean := fmean(values[name])) <= 1:
                # What is no accuracy gets the most that scores in 0..1 can vary.
                variance = None if name.endswith("accuracy") else 0.25
                errors[name] = _accuracy_errors(mean, _samples_behind(name, runs[0]), variance)
    if share and share in values:
        variance = _sample_variance(_correct(runs)) if runs[0].correct else None
        errors[share] = _accuracy_errors(fmean(values[share]), runs[0].test_size or 0, variance)
    return errors


def _samples_behind(metric: str, run: ClassRun) -> float:
    size = run.details.get("balanced_test_size") if metric == "balanced_accuracy" else None
    return size if isinstance(size, int) and 0 < size < run.test_size else run.test_size


def _correct(runs: Sequence[Run]) -> np.ndarray:
    return np.stack([run.correct_samples() for run in runs])


def _sample_variance(scores: np.ndarray) -> float:
    """The variance among test samples that all seeds share, from scores of shape (seeds, samples).

    This is the samples' component in a two-way analysis of variance. The rest is already in the spread of
    the seeds, and would otherwise count twice.
    """
    seeds, of_means = len(scores), scores.mean(0).var()
    if seeds == 1:
        return of_means
    within_a_seed = fmean(row.var() for row in scores)
    return max(0.0, (seeds * of_means - within_a_seed) / (seeds - 1))


def _accuracy_errors(accuracy: float, size: float, variance: float | None = None) -> Errors:
    """With no `variance`, the largest that this accuracy allows: every seed misses the same samples."""
    if variance is None:
        variance = accuracy * (1 - accuracy)
    return _errors(accuracy, variance, size, _ACCURACY_PRIOR)


def _errors(mean: float, variance: float, size: float, prior: tuple[int, ...]) -> Errors:
    """The normal interval of `size` samples' scores with the prior's added, as distances from `mean`."""
    total = size + len(prior)
    centre = (size * mean + sum(prior)) / total
    squares = size * (variance + (mean - centre) ** 2) + sum((score - centre) ** 2 for score in prior)
    half = _Z * math.sqrt(squares) / total
    return max(0.0, mean - centre + half), max(0.0, centre + half - mean)


def _subtracted(first: Errors, second: Errors) -> Errors:
    return math.hypot(first[0], second[1]), math.hypot(first[1], second[0])
