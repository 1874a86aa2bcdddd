"""Top-5 accuracy and calibration error, from an agent's optional `predict_proba`."""

from typing import Any

import numpy as np

from kenyon.envs import UserError
from kenyon.envs.classes.stream import ClassStream

TOP = 5
BINS = 15
SUM_TOLERANCE = 0.01  # a softmax in half precision is this far off


def gives_probabilities(agent: Any) -> bool:
    return callable(getattr(agent, "predict_proba", None))


def probability_metrics(agent: Any, stream: ClassStream) -> dict[str, float]:
    """On the samples of the last test. Empty for an agent without the method."""
    if not gives_probabilities(agent):
        return {}
    parts = []
    for _, batch, labels in stream.test_batches(len(stream.groups)):
        given = probabilities_of(agent, batch, len(stream.class_names))
        parts.append((in_top(given, labels), given.max(1), given.argmax(1) == labels))
    credit, confidence, right = map(np.concatenate, zip(*parts, strict=True))
    return {"top5_accuracy": float(credit.mean()), "calibration_error": calibration_error(confidence, right)}


def probabilities_of(agent: Any, batch: np.ndarray, classes: int) -> np.ndarray:
    """The agent's checked probabilities (samples, classes)."""
    returned, shape = agent.predict_proba(batch), (len(batch), classes)
    try:
        given = np.asarray(returned, np.float64)
    except (ValueError, TypeError, RuntimeError) as error:
        raise UserError(f"predict_proba returned no array of numbers ({error}). Return one.") from error
    if given.shape != shape:
        raise UserError(
            f"predict_proba returned shape {given.shape}, but {shape} is needed: a row for each observation, "
            "with a column for every class of the action space, seen or not."
        )
    if not ((given >= 0).all() and (abs(given.sum(1) - 1) <= SUM_TOLERANCE).all()):
        raise UserError(
            "predict_proba must return probabilities: no NaN, none below 0, and each row adding up to 1. "
            "If these are scores, take their softmax."
        )
    return given


def in_top(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each sample, 1 if its class is among the likeliest five. Tied classes share the places left."""
    own = np.take_along_axis(probabilities, labels[:, None], axis=1)
    return ((TOP - (probabilities > own).sum(1)) / (probabilities == own).sum(1)).clip(0, 1)


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The gap between confidence and accuracy in equally wide bins, averaged over the samples."""
    bins = np.digitize(confidence, np.linspace(0, 1, BINS + 1)[1:-1], right=True)
    return float(abs(np.bincount(bins, confidence.clip(max=1) - right)).sum() / len(right))
