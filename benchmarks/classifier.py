"""`kenyon.Classifier` against scikit-learn's, on CIFAR-100's ResNet-18 features, and on images.

Run as a script, it prints the calibration errors.
"""

import copy
import itertools
import os
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from embedding import write_folder
from generated import cifar_features
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from timing import Comparison, best_seconds

from kenyon import Classifier
from kenyon.data import DEFAULT_BACKBONE
from kenyon.data.datasets import embed_to_file
from kenyon.evaluation.protocols.classes.probabilities import calibration_error


def measure() -> Iterator[Comparison]:
    warnings.simplefilter("ignore", ConvergenceWarning)
    data = cifar_features("cifar100-resnet18.npz")
    rows = np.random.default_rng(0).permutation(len(data.train_y))
    x, y, test = data.train_x[rows], data.train_y[rows], (data.test_x, data.test_y)
    logistic, models = LogisticRegression(), {}
    refitting = best_seconds(partial(logistic.fit, x, y), repeat=1)
    peer = f"refitting LogisticRegression: accuracy {logistic.score(*test):.3f}"
    for agent in ("mb-plus", "slda"):
        of_99, last = Classifier(agent).fit(x[y < 99], y[y < 99]), (x[y == 99], y[y == 99])
        seconds = best_seconds(lambda model=of_99, last=last: copy.copy(model).partial_fit(*last))
        models[agent] = of_99.partial_fit(*last)
        job = f"{agent} adds the 100th class: accuracy {models[agent].score(*test):.3f}"
        yield Comparison(job, peer, seconds, refitting)

    for agent, rival in (("slda", logistic), ("mb-plus", KNeighborsClassifier().fit(x, y))):
        for samples in (data.test_x[:1], data.test_x):
            repeat = 1 if agent == "mb-plus" and len(samples) > 1 else 20
            times = (
                best_seconds(partial(model.predict, samples), repeat) for model in (models[agent], rival)
            )
            yield Comparison(f"{agent} predicts {len(samples):,} sample(s)", type(rival).__name__, *times)

    with tempfile.TemporaryDirectory() as scratch, mock.patch.dict(os.environ, KENYON_CACHE=scratch):
        write_folder(root := Path(scratch, "photos"), 500, (500, 375), "jpg")
        paths = sorted(root.glob("*/*"))
        model = Classifier().fit(paths[::50], [path.parent.name for path in paths[::50]])
        embed = partial(
            embed_to_file, root, Path(scratch, "out.npz"), backbone=DEFAULT_BACKBONE, device="cpu"
        )
        times = (best_seconds(job, repeat=1) for job in (partial(model.predict, paths), embed))
        yield Comparison("mb-plus predicts 500 JPG files of 500 × 375", "kenyon embed", *times)


def print_calibration_errors() -> None:
    """On the test set, after ten lessons of ten classes."""
    data, rng = cifar_features("cifar100-resnet18.npz"), np.random.default_rng(0)
    by_class = [rng.permutation(np.flatnonzero(data.train_y == label)) for label in range(100)]
    for agent, each in itertools.product(("mb-plus", "slda", "ncm"), (500, 40, 5)):
        model = Classifier(agent)
        for start in range(0, 100, 10):
            rows = rng.permutation(np.concatenate([own[:each] for own in by_class[start : start + 10]]))
            model.partial_fit(data.train_x[rows], data.train_y[rows])
        given = model.predict_proba(data.test_x)
        error = calibration_error(given.max(1), given.argmax(1) == data.test_y)
        print(f"{agent}, {each} samples a class: {error:.3f}")


if __name__ == "__main__":
    print_calibration_errors()
