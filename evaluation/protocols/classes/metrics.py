"""The metrics of the class protocol."""

from collections.abc import Callable
from functools import partial

import numpy as np

from kenyon.evaluation.protocols.classes import balanced_accuracy
from kenyon.evaluation.protocols.protocol import MEMORY, SECONDS
from kenyon.leaderboard.schema import MetricInfo

# A metric of the last test: what it is called, and its function of (labels, answers).
AnswerMetric = tuple[MetricInfo, Callable[[np.ndarray, np.ndarray], float]]

_fraction = partial(MetricInfo, format="fraction")

# An entry derives the first four from its accuracy matrix, so that they cannot disagree with it.
STREAM_METRICS = (
    _fraction(
        name="final_accuracy",
        heading="Final accuracy",
        meaning="Test accuracy on all classes, after the last experience",
    ),
    _fraction(
        name="average_accuracy",
        heading="Average",
        meaning="Mean over the experiences of accuracy on the classes seen",
    ),
    _fraction(
        name="forgetting",
        heading="Forgetting",
        meaning="Mean drop from an experience's best accuracy",
        lower_is_better=True,
    ),
    _fraction(
        name="backward_transfer",
        heading="Backward transfer",
        meaning="Mean change in an experience's accuracy since it was learned",
        in_table=False,
    ),
    MEMORY,
    MetricInfo(
        name="passes",
        heading="Passes",
        meaning="Training samples drawn, over samples offered",
        format="decimal",
        lower_is_better=True,
    ),
    SECONDS,
)

OPTIONAL_METRICS = (
    MetricInfo(
        name="frozen_bytes",
        heading="Frozen",
        meaning="Pretrained weights that never change, the backbone's or the agent's. They are not in Memory",
        format="bytes",
        lower_is_better=True,
    ),
    _fraction(
        name="base_accuracy",
        heading="Base classes",
        meaning="With shots: final test accuracy on the first experience's classes",
    ),
    _fraction(
        name="new_accuracy",
        heading="New classes",
        meaning="With shots: final test accuracy on the later classes",
    ),
    _fraction(
        name="top5_accuracy",
        heading="Top-5 accuracy",
        meaning="From predict_proba: how often the true class is among the five likeliest, at the end",
        in_table=False,
    ),
    _fraction(
        name="calibration_error",
        heading="Calibration error",
        meaning="From predict_proba: expected gap between confidence and accuracy, in 15 bins, at the end",
        lower_is_better=True,
        in_table=False,
    ),
)

ANSWER_METRICS: tuple[AnswerMetric, ...] = ((balanced_accuracy.INFO, balanced_accuracy.balanced_accuracy),)
