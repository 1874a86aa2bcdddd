"""Accuracy with every class counted alike, however many test samples it has."""

import numpy as np

from kenyon.leaderboard.schema import MetricInfo

INFO = MetricInfo(
    name="balanced_accuracy",
    heading="Balanced accuracy",
    meaning="Mean over the classes of final test accuracy",
    format="fraction",
    in_table=False,
)


def balanced_accuracy(labels: np.ndarray, answers: np.ndarray) -> float:
    """From the true `labels` (samples,) and the `answers` (samples,) of the last test."""
    counts, right = np.bincount(labels), np.bincount(labels, labels == answers)
    return float(np.mean(right[counts > 0] / counts[counts > 0]))
