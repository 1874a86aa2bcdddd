"""One way in for every labelled data set."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kenyon.data import DEFAULT_BACKBONE
from kenyon.data.backbones.embedding import embedded
from kenyon.data.errors import UserError, unknown_name
from kenyon.data.readers.arrays import samples_from_arrays
from kenyon.data.readers.folders import read_image_folder
from kenyon.data.readers.images import PIXELS, as_pixels
from kenyon.data.readers.npz import read_npz, write_npz
from kenyon.data.samples import Samples
from kenyon.data.sets.cifar import CIFAR_MARKERS, downloaded_cifar, local_cifar


@dataclass(frozen=True)
class Dataset:
    """Samples by class, in an order that depends on their content alone.

    x is float32 (n, features), or uint8 (n, 3, height, width) for pixels. y is int64 and indexes `classes`.
    """

    train_x: np.ndarray
    train_y: np.ndarray
    test_x: np.ndarray
    test_y: np.ndarray
    classes: tuple[str, ...]
    fingerprint: str
    backbone: str | None = None  # a full timm name or "pixels"; None for features of unknown origin


def load_dataset(source: Path | str, *, backbone: str = DEFAULT_BACKBONE, device: str = "cpu") -> Dataset:
    """Load a folder or file, or one of "cifar100", "cifar10" and "digits". Images go through `backbone`."""
    samples = read_samples(source)
    if samples.are_images:
        samples = as_pixels(samples) if backbone == PIXELS else embedded(samples, backbone, device)
    elif backbone not in (DEFAULT_BACKBONE, samples.backbone, samples.backbone.partition(".")[0]):
        raise UserError(f"{source} holds features, so backbone={backbone!r} cannot apply. Give the images.")
    train, test = slice(samples.train_count), slice(samples.train_count, None)
    x, y = samples.x, samples.y
    about = samples.classes, samples.fingerprint, samples.backbone or None
    return Dataset(x[train], y[train], x[test], y[test], *about)


def embed_to_file(source: Path | str, out: Path, *, backbone: str, device: str) -> Samples:
    """Write the images' features with the fingerprint that a run on the images themselves would have."""
    if out.suffix != ".npz" or out.is_dir():
        raise UserError(f"The output must be a file whose name ends in .npz, not {out}.")
    if isinstance(source, Path) and source.exists() and out.exists() and out.samefile(source):
        raise UserError(f"{out} holds the images. Write the features to another file.")
    if backbone == PIXELS:
        raise UserError(f"{PIXELS!r} needs no embedding: give the images as --data.")
    try:  # find out now, and not after the embedding
        out.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out.parent).close()
    except OSError as error:
        raise UserError(f"Cannot write into {out.parent}: {error.strerror}.") from error
    images = read_samples(source)
    if not images.are_images:
        raise UserError(f"{source} already holds features. Give it as --data.")
    features = embedded(images, backbone, device)
    write_npz(features, out)
    return features


def read_samples(source: Path | str) -> Samples:
    if source == "digits":
        return _digits()
    if isinstance(source, str):
        if source not in CIFAR_MARKERS:
            raise unknown_name("data set", source, [*CIFAR_MARKERS, "digits"])
        return downloaded_cifar(source)
    source = source.expanduser()
    if not source.exists():
        raise UserError(f"{source} does not exist. Give a folder of class folders, or an .npz file.")
    return local_cifar(source) or (read_image_folder(source) if source.is_dir() else read_npz(source))


def _digits() -> Samples:
    from sklearn.datasets import load_digits

    x, y = load_digits(return_X_y=True)
    return samples_from_arrays({"train_x": x / 16, "train_y": y})
