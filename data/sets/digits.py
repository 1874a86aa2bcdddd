"""The 8 × 8 handwritten digits that ship with scikit-learn, as 64 features in 0..1."""

import numpy as np

from kenyon.data.sets.declaration import DataSet


def _load() -> dict[str, np.ndarray]:
    from sklearn.datasets import load_digits

    x, y = load_digits(return_X_y=True)
    return {"train_x": x / 16, "train_y": y}


DIGITS = DataSet(
    "digits",
    _load,
    source="sklearn.datasets.load_digits",
    checksum="bc7bd524cf895bc5",
    split="none: a fifth of each class is held out",
    bundled=True,
    licence="CC BY 4.0",
    citation="E. Alpaydin and C. Kaynak, Optical Recognition of Handwritten Digits, "
    "UCI Machine Learning Repository, 1998",
)
