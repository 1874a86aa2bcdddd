"""The last test, class by class and domain by domain."""

from typing import Any

import numpy as np

from kenyon.envs.classes.scenarios import ClassIncremental
from kenyon.envs.classes.stream import Answers, ClassStream, ClassTask


def breakdown(task: ClassTask, stream: ClassStream, answers: Answers) -> dict[str, Any]:
    """A run's `details`. A class or a domain without test samples has None."""
    right = answers.actions == answers.labels
    details: dict[str, Any] = {"accuracy_by_class": _means(answers.labels, right, len(stream.class_names))}
    sizes = np.unique(answers.labels, return_counts=True)[1]
    # A test set of this size would leave an accuracy as uncertain as the mean over the classes is.
    details["balanced_test_size"] = round(len(sizes) ** 2 / (1 / sizes).sum())
    if stream.test_domains is not None:
        names = task.dataset.domains
        by_domain = _means(stream.test_domains[answers.rows], right, len(names))
        details["accuracy_by_domain"] = dict(zip(names, by_domain, strict=True))
    if stream.domain_order:
        details["domain_order"] = list(stream.domain_order)
    if isinstance(task.scenario, ClassIncremental) and task.scenario.shots:
        details["base_classes"] = len(stream.groups[0])  # the run then has base_accuracy and new_accuracy
    return details


def _means(keys: np.ndarray, values: np.ndarray, count: int) -> list[float | None]:
    sums, sizes = np.bincount(keys, values, count).tolist(), np.bincount(keys, minlength=count).tolist()
    return [total / size if size else None for total, size in zip(sums, sizes, strict=True)]
