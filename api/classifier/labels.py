"""Class names as people give them, and the numbers by which an agent knows them."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from kenyon.data.errors import UserError


def checked_labels(y: Any, samples: int) -> np.ndarray:
    """One array (samples,) of texts, or of whole numbers, or of truth values."""
    if y is None:
        raise UserError("A classifier requires y to be passed, but the target y is None.")
    if isinstance(y, str):
        raise UserError(f"y needs a label for each sample. For one class, give [{y!r}] * len(x).")
    given = np.array(y, object) if isinstance(y, list | tuple) else np.asarray(y)  # lest None become "None"
    if given.dtype.hasobject and pd.isna(given).any():
        raise UserError(f"The label of sample {pd.isna(given).argmax()} is missing. Drop it, or label it.")
    if given.dtype.hasobject:
        if len({isinstance(label, str) for label in given.flat}) > 1:
            raise UserError("The labels mix texts and numbers. Make them all texts.")
        given = np.array(given.tolist())
    labels = column_or_1d(given, warn=True)
    if len(labels) != samples:
        raise UserError(
            f"There are inconsistent numbers of samples, {samples:,}, and labels, {len(labels):,}."
        )
    kind = labels.dtype.kind
    if kind == "U" and (blank := np.strings.strip(labels) == "").any():
        raise UserError(f"The label of sample {blank.argmax()} is empty. Drop it, or label it.")
    if kind == "f" and not np.isfinite(labels).all():
        raise UserError(f"The label of sample {np.isfinite(labels).argmin()} is NaN or infinity.")
    if kind not in "Ubiuf" or (kind == "f" and (labels != np.rint(labels)).any()):
        raise UserError("Unknown label type: continuous or other values. Give texts or whole numbers.")
    return labels


def numbered(labels: np.ndarray, known: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The number of each label, and all the classes in order of arrival: the `known`, then the new ones."""
    known = labels[:0] if known is None else known
    if (known.dtype.kind == "U") != (labels.dtype.kind == "U"):
        raise UserError(
            f"The model's classes are such as {known[0].item()!r}, and these labels such as "
            f"{labels[0].item()!r}. Give either texts or numbers throughout."
        )
    classes = np.concatenate([known, np.setdiff1d(labels, known)])
    order = np.argsort(classes)
    return order[np.searchsorted(classes, labels, sorter=order)], classes
