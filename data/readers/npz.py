"""Reading .npz files of samples, and writing those of `kenyon embed`."""

import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError

import numpy as np

from kenyon.data.errors import UserError
from kenyon.data.files import replacing
from kenyon.data.readers.arrays import samples_from_arrays
from kenyon.data.samples import Samples, fingerprint_of

MAX_BYTES = 32 * 2**30
_SAMPLES = ("train_x", "train_y", "test_x", "test_y")
_KEYS = (*_SAMPLES, "classes", "fingerprint", "backbone", "checksum")


def read_npz(path: Path) -> Samples:
    arrays = _arrays(path)
    if arrays.keys() == set(_KEYS) and str(arrays["checksum"]) == _checksum(arrays):
        # Untouched since `kenyon embed` wrote it, so it keeps its images' order and its recipe's fingerprint.
        x, y = (np.concatenate([arrays[f"train_{axis}"], arrays[f"test_{axis}"]]) for axis in "xy")
        classes = tuple(arrays["classes"].tolist())
        return Samples(
            x, y, len(arrays["train_y"]), classes, str(arrays["fingerprint"]), str(arrays["backbone"])
        )
    try:
        return samples_from_arrays(arrays)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def write_npz(samples: Samples, path: Path) -> None:
    train, test = slice(samples.train_count), slice(samples.train_count, None)
    values = samples.x[train], samples.y[train], samples.x[test], samples.y[test]
    arrays = dict(zip(_SAMPLES, values, strict=True))
    arrays |= {key: np.array(getattr(samples, key)) for key in ("classes", "fingerprint", "backbone")}
    with replacing(path) as file:
        np.savez(file, checksum=_checksum(arrays), **arrays)  # type: ignore[arg-type]


def _checksum(arrays: dict[str, np.ndarray]) -> str:
    layout = str([(arrays[key].shape, arrays[key].dtype.str) for key in (*_SAMPLES, "classes")])
    return fingerprint_of(layout, str(arrays["fingerprint"]), *(arrays[key] for key in _SAMPLES))


def _arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
            if not members.keys() & set(_SAMPLES):
                raise UserError(f"{path} holds {list(members)[:8]}. Save {', '.join(_SAMPLES)}.")
            wanted = {key: members[key] for key in _KEYS if key in members}
            if sum(member.file_size for member in wanted.values()) > MAX_BYTES:
                raise UserError(f"{path} unpacks to over {MAX_BYTES >> 30} GiB. Use a folder of images.")
            return {key: np.lib.format.read_array(archive.open(member)) for key, member in wanted.items()}
    except UserError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        TokenError,
        EOFError,
        ValueError,
        RuntimeError,
        MemoryError,
    ) as error:
        if "allow_pickle" in str(error):
            raise UserError(
                f"{path} holds Python objects, which are unsafe to load. Save text with .astype(str), "
                "and keep images of different sizes in class folders."
            ) from error
        raise UserError(f"{path} is not a whole .npz file ({error}). Write it with numpy.savez.") from error
