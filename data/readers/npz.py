"""Reading .npz files of samples, and writing those of `kenyon embed`."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError

import numpy as np

from kenyon.data.errors import UserError
from kenyon.data.files import replacing
from kenyon.data.readers.arrays import samples_from_arrays
from kenyon.data.readers.blocks import StoredArray, joined
from kenyon.data.samples import Samples, fingerprint_of

MAX_BYTES = 32 * 2**30
_SAMPLES = ("train_x", "train_y", "test_x", "test_y")
_ALWAYS = (*_SAMPLES, "classes", "fingerprint", "backbone", "checksum")
_OPTIONAL = (
    "train_domain",
    "test_domain",
    "domains",
    "train_group",
    "data_set",
    "notes",
    "revision",
    "backbone_bytes",
)
_BAD_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError)
_BAD_HEADER = (TokenError, SyntaxError, ValueError)  # NumPy parses an array's header as Python


def read_npz(path: Path) -> Samples:
    with arrays_in(path) as arrays:
        return _as_written(arrays) or samples_from_arrays(arrays)


@contextmanager
def arrays_in(path: Path) -> Iterator[dict[str, StoredArray]]:
    """The file's arrays, not yet read. An error within names the file."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise UserError(f"It unpacks to over {MAX_BYTES >> 30} GiB. Use a folder of images.")
            arrays = {
                member.filename.removesuffix(".npy"): StoredArray(archive, member)
                for member in archive.infolist()
                if member.filename.endswith(".npy")
            }
            if not arrays:
                raise UserError("It holds no arrays. If it is an archive of images, unpack it.")
            yield arrays
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    except MemoryError as error:
        raise UserError(f"{path} does not fit in memory. Use a part of it.") from error
    except PermissionError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except _BAD_ZIP + _BAD_HEADER as error:
        raise UserError(f"{path} is not a whole .npz file ({error}). Write it with numpy.savez.") from error


def write_npz(samples: Samples, path: Path) -> None:
    """The samples under the standard keys, with where they came from and a checksum of it all."""
    columns = {"x": samples.x, "y": samples.y, "domain": samples.domain}
    arrays = {
        f"{split}_{role}": part
        for role, column in columns.items()
        if column is not None
        for split, part in zip(("train", "test"), np.split(column, [samples.train_count]), strict=True)
    }
    arrays |= {key: np.array(getattr(samples, key)) for key in ("classes", "fingerprint", "backbone")}
    arrays |= {"data_set": np.array(samples.name), "notes": np.array(samples.notes, str)}
    known = {key: getattr(samples, key) for key in ("revision", "backbone_bytes")}
    arrays |= {key: np.array(value) for key, value in known.items() if value}
    if samples.domains:
        arrays["domains"] = np.array(samples.domains)
    if samples.train_group is not None:
        arrays["train_group"] = samples.train_group
    with replacing(path) as file:
        np.savez(file, checksum=_checksum(arrays), **arrays)  # type: ignore[arg-type]


def _as_written(stored: Mapping[str, StoredArray]) -> Samples | None:
    """A file untouched since `write_npz` keeps its images' order and its recipe's fingerprint."""
    if not stored.keys() >= set(_ALWAYS):
        return None
    train, test = stored["train_x"], stored["test_x"]
    alike = (train.dtype, train.shape[1:]) == (test.dtype, test.shape[1:])
    if train.dtype.hasobject or not train.shape or not alike:
        return None
    x = joined([train, test])
    arrays = dict(zip(("train_x", "test_x"), np.split(x, [train.shape[0]]), strict=True))
    arrays |= {key: np.asarray(stored[key]) for key in {*_ALWAYS, *_OPTIONAL} & stored.keys() - arrays.keys()}
    if str(arrays["checksum"]) != _checksum(arrays):
        return None
    domain = np.concatenate([arrays["train_domain"], arrays["test_domain"]]) if "domains" in arrays else None
    return Samples(
        x,
        np.concatenate([arrays["train_y"], arrays["test_y"]]),
        train.shape[0],
        tuple(arrays["classes"].tolist()),
        str(arrays["fingerprint"]),
        str(arrays["backbone"]),
        name=str(arrays.get("data_set", "")),
        notes=tuple(map(str, arrays.get("notes", ["test set from test_x"]))),
        domain=domain,
        domains=tuple(map(str, arrays.get("domains", []))),
        train_group=arrays.get("train_group"),
        revision=str(arrays.get("revision", "")),
        backbone_bytes=int(arrays.get("backbone_bytes", 0)),
    )


def _checksum(arrays: Mapping[str, np.ndarray]) -> str:
    layout = str([(arrays[key].shape, arrays[key].dtype.str) for key in (*_SAMPLES, "classes")])
    covered = (arrays[key] for key in (*_SAMPLES, *_OPTIONAL) if key in arrays)
    return fingerprint_of(layout, str(arrays["fingerprint"]), *covered)
