"""One way in for every labelled data set."""

import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from kenyon.data import DEFAULT_BACKBONE, DEFAULT_TEXT_BACKBONE
from kenyon.data.backbones.embedding import check_made_by, embedded, embeds, usual_fingerprint, with_backbone
from kenyon.data.backbones.names import is_timm
from kenyon.data.errors import UserError, unknown_name
from kenyon.data.lazy_samples import LazySamples, subset
from kenyon.data.pixels import PIXELS, as_pixels, digests_as_read
from kenyon.data.readers.arrays import samples_from_arrays
from kenyon.data.readers.domains import read_domain_folders
from kenyon.data.readers.folders import read_image_folder
from kenyon.data.readers.npz import read_npz, write_npz
from kenyon.data.readers.tables.recognising import table_kind
from kenyon.data.samples import Samples, fingerprint_of
from kenyon.data.sets import DATA_SETS
from kenyon.data.sets import register_data_set as register_data_set
from kenyon.data.sets.declaration import DataSet
from kenyon.data.splits import hold_out_validation

Source = Any  # a name, a Path, a DataSet, a Dataset, a dict of arrays, or a table of any library


@dataclass(frozen=True)
class Dataset:
    """Samples by class, in an order that depends on their content alone.

    x is float32 (n, features), or uint8 (n, 3, height, width) for pixels, which may be `LazySamples`,
    or float32 (n, time, features) for shots of video. y is int64 and indexes `classes`.
    """

    train_x: Any
    train_y: np.ndarray
    test_x: Any
    test_y: np.ndarray
    classes: tuple[str, ...]
    fingerprint: str
    backbone: str | None = None  # a backbone's full name, or "pixels"; None for features of unknown origin
    name: str | None = None  # the declared data set that these samples are; None for other data
    train_domain: np.ndarray | None = None  # int64 (n,), indexes `domains`
    test_domain: np.ndarray | None = None
    domains: tuple[str, ...] = ()
    train_group: np.ndarray | None = None  # int64 (n,); a group stays on one side of every split
    notes: tuple[str, ...] = ()  # where the test set came from, and how the files were read
    revision: str | None = None  # of the backbone's weights, where that is known
    backbone_bytes: int = 0  # of those weights, where that is known
    seal: str = field(default="", repr=False)  # tells whether the arrays are still those that were loaded

    @property
    def has_other_recipe(self) -> bool:
        """Whether these are a declared data set's features, but not as their backbone would make them."""
        declared = DATA_SETS.get(self.name or "")
        if not (declared and declared.checksum and self.backbone) or self.train_x.ndim > 2:
            return False
        return self.fingerprint != usual_fingerprint(declared.checksum, self.backbone)

    @cached_property
    def overlap(self) -> int:
        """How many test samples have an exact copy in the training set."""
        train, test = np.split(self._digests, [len(self.train_y)])
        return int(np.isin(test, train).sum())

    @property
    def description(self) -> str:
        """One line that says what was read."""
        shape = " × ".join(f"{side:,}" for side in self.train_x.shape[1:])
        inputs = f"{shape} pixels" if self.train_x.ndim > 3 else f"{shape} features"
        if self.backbone not in (None, PIXELS):
            inputs += f" from {self.backbone}"
        examples = ", ".join(self.classes[:3]) + ", ..." * (len(self.classes) > 3)
        domains = f" in {len(self.domains):,} domains" if self.domains else ""
        parts = [
            f"{len(self.train_y):,} training and {len(self.test_y):,} test samples, "
            f"{len(self.classes):,} classes ({examples}){domains}, {inputs}",
            *self.notes,
        ]
        if self.overlap:
            parts.append(f"the training set has a copy of {self.overlap:,} of the test samples")
        return " ".join((f"{self.name}: " * bool(self.name) + "; ".join(parts)).splitlines())

    @cached_property
    def _digests(self) -> np.ndarray:
        return np.concatenate([digests_as_read(self.train_x), digests_as_read(self.test_x)])

    @cached_property
    def _validation_split(self) -> tuple[np.ndarray, np.ndarray]:
        return hold_out_validation(self.train_y, self.test_y, self._digests, self.train_group)


def load_dataset(
    source: Source,
    *,
    backbone: str | None = None,
    default_backbone: str = DEFAULT_BACKBONE,
    device: str = "cpu",
    by_domain: bool = False,
    image_size: int | None = None,
    **columns: Any,
) -> Dataset:
    """Load a registered name, the `Path` of a folder or file, a `DataSet`, a dict of arrays, or a table.

    Images and text go through `backbone`, or else `default_backbone`, on `device`. Features are used as they
    are, and refuse a `backbone` that did not make them. With `by_domain`, folders are read as DOMAIN/CLASS/.
    `columns` name a table's columns, as label_column="species" does. `image_size` is the side of pixels.
    """
    if isinstance(source, Dataset) and not (columns or image_size) and source.seal == _seal(source):
        if backbone in (None, source.backbone):
            return source
        if source.backbone and source.backbone != PIXELS:
            check_made_by(source.backbone, str(backbone))
            return source
    samples = read_samples(source, by_domain, **columns)
    if image_size and not (samples.are_images and (backbone or default_backbone) == PIXELS):
        raise UserError("image_size applies to images with backbone=pixels. A backbone sets its own size.")
    if samples.kind == "features":
        return as_dataset(samples if backbone is None else with_backbone(samples, backbone))
    backbone = backbone or _default_for(samples, default_backbone)
    if backbone == PIXELS and samples.are_images:
        return as_dataset(as_pixels(samples, image_size))
    return as_dataset(embedded(samples, backbone, device))


def validation_split(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the training set to train on, and those to validate on: sorted, and alike for every seed.

    The validation set is about a tenth, has the test's class balance, and holds no copy of a test sample.
    Copies and groups stay on one side, and every class keeps a sample to train on.
    """
    train_rows, validation_rows = dataset._validation_split
    return train_rows.copy(), validation_rows.copy()


def embed_to_file(
    source: Source,
    out: Path,
    *,
    backbone: str | None,
    device: str,
    interpolation: str | None = None,
    by_domain: bool = False,
    **columns: Any,
) -> Dataset:
    """Write the features of images or text, with the fingerprint that a run on those would have."""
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
    samples = read_samples(source, by_domain, **columns)
    if samples.kind == "features":
        raise UserError("The data already holds features. Give it as --data.")
    features = embedded(samples, backbone or _default_for(samples, DEFAULT_BACKBONE), device, interpolation)
    write_npz(features, out)
    return as_dataset(features)


def read_samples(source: Source, by_domain: bool = False, **columns: Any) -> Samples:
    """The samples as they are stored, before any backbone, with the name of the data set that they are."""
    if isinstance(source, str):
        if source not in DATA_SETS:
            raise unknown_name("data set", source, DATA_SETS)
        source = DATA_SETS[source]
    if isinstance(source, DataSet):
        return _named(_read(source.load(), by_domain, **columns), source)
    if isinstance(source, os.PathLike):
        source = Path(source).expanduser()
        readers = [(declared, declared.read_official) for declared in DATA_SETS.values()]
        found = [(copy, declared) for declared, read in readers if read and (copy := read(source))]
        if len(found) > 1:
            names = " and ".join(declared.name for _, declared in found)
            raise UserError(f"{source} holds {names}. Give the folder of one of them.")
        if found:
            return _named(_read(found[0][0], **columns), found[0][1])
    samples = _read(source, by_domain, **columns)
    copied = (declared for declared in DATA_SETS.values() if _is_copy(samples, declared))
    return next((replace(samples, name=declared.name) for declared in copied), samples)


def _default_for(samples: Samples, default: str) -> str:
    """An environment's default is meant for images, unless it may be a model for text."""
    return DEFAULT_TEXT_BACKBONE if samples.kind == "text" and is_timm(default) else default


def _read(contents: Any, by_domain: bool = False, **columns: Any) -> Samples:
    if isinstance(contents, Path) and not contents.exists():
        raise UserError(
            f"{contents} does not exist. Give a folder of class folders, a table or an .npz file."
        )
    if table_kind(contents):
        from kenyon.data.readers.tables.reading import samples_from_table  # Arrow is slow to import

        return samples_from_table(contents, columns)
    for name in (name for name, value in columns.items() if value is not None):
        raise UserError(f"The data is not a table, so {name} cannot apply. Leave it out.")
    if isinstance(contents, Samples):
        return contents
    if isinstance(contents, Dataset):  # edited since it was loaded, or pixels that are now to be embedded
        names = {"classes": contents.classes} | ({"domains": contents.domains} if contents.domains else {})
        return samples_from_arrays({k: np.asarray(x) for k, x in _arrays_of(contents).items()} | names)
    if isinstance(contents, Mapping):
        return samples_from_arrays(contents)
    if not isinstance(contents, Path):
        raise UserError(
            "Data must be a path, a pandas frame, a data set of torch, Hugging Face or kenyon, or a dict of "
            f"arrays such as {{'train_x': x, 'train_y': y}}, not a {type(contents).__name__}."
        )
    if contents.is_dir():
        return read_domain_folders(contents) if by_domain else read_image_folder(contents)
    if contents.name.lower().endswith((".tar.gz", ".tgz", ".tar")):
        raise UserError(
            f"{contents} is not a whole copy of an official archive that kenyon knows. "
            "Download it again or, if it holds your own images, unpack it and give the folder."
        )
    if contents.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise UserError(f"{contents} is a spreadsheet. Save its sheet as CSV UTF-8.")
    return read_npz(contents)


def _named(samples: Samples, declared: DataSet) -> Samples:
    if declared.images not in (None, len(samples.y)):
        note = f"not {declared.name}, which has {declared.images:,} images"
        return replace(samples, name="", notes=(*samples.notes, note))
    if not declared.checksum or _is_copy(samples, declared):
        return replace(samples, name=declared.name)
    note = f"not {declared.name}, whose checksum is {declared.checksum} and not {samples.fingerprint}"
    return replace(samples, name="", notes=(*samples.notes, note))


def _is_copy(samples: Samples, declared: DataSet) -> bool:
    return samples.fingerprint == declared.checksum or embeds(samples, declared.checksum)


def as_dataset(samples: Samples) -> Dataset:
    train, test = slice(samples.train_count), slice(samples.train_count, None)
    x, y, domain = samples.x, samples.y, samples.domain
    dataset = Dataset(
        *(subset(x, train), y[train], subset(x, test), y[test]),
        classes=samples.classes,
        fingerprint=samples.fingerprint,
        backbone=samples.backbone or None,
        name=samples.name or None,
        train_domain=None if domain is None else domain[train],
        test_domain=None if domain is None else domain[test],
        domains=samples.domains,
        train_group=samples.train_group,
        notes=samples.notes,
        revision=samples.revision or None,
        backbone_bytes=samples.backbone_bytes,
    )
    return replace(dataset, seal=_seal(dataset))


def _arrays_of(dataset: Dataset) -> dict[str, Any]:
    names = ("train_x", "train_y", "test_x", "test_y", "train_domain", "test_domain", "train_group")
    return {name: array for name in names if (array := getattr(dataset, name)) is not None}


def _seal(dataset: Dataset) -> str:
    """A hash of each row's sum, which notices an edit at a small part of the cost of hashing it all."""
    parts: list[str | np.ndarray] = []
    for name, array in _arrays_of(dataset).items():
        array = array.digests if isinstance(array, LazySamples) else array  # which cannot be edited
        rows = np.ascontiguousarray(array).reshape(len(array), -1)
        bits = rows.view(f"u{rows.itemsize}") if rows.dtype.kind == "f" else rows
        parts += [f"{name} {rows.shape} {rows.dtype}", bits.sum(1, bits.dtype) if name[-1] == "x" else bits]
    return fingerprint_of(*parts)
