"""The class-incremental metrics, from the accuracy matrix."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np


def matrix_metrics(matrix: Sequence[Sequence[float]], test_sizes: Sequence[int]) -> dict[str, float]:
    """`matrix[i][j]` is the accuracy on experience j after learning experience i, for j up to i.

    Accuracies count every test sample alike. An experience with no test sample is left out.
    """
    count = len(test_sizes)
    if [len(row) for row in matrix] != list(range(1, count + 1)):
        raise ValueError(f"The accuracy matrix needs {count} rows, and i + 1 cells in row i.")
    stages = [
        float(np.average(row, weights=test_sizes[: len(row)]))
        for row in matrix
        if any(test_sizes[: len(row)])
    ]
    earlier = [j for j in range(count - 1) if test_sizes[j]]
    drops = [max(row[j] for row in matrix[j:-1]) - matrix[-1][j] for j in earlier]
    changes = [matrix[-1][j] - matrix[j][j] for j in earlier]
    return {
        "final_accuracy": stages[-1],
        "average_accuracy": fmean(stages),
        "forgetting": fmean(drops or [0.0]),
        "backward_transfer": fmean(changes or [0.0]),
    }
