"""CIFAR-10 and CIFAR-100 through torchvision, which checks each file's MD5 before it unpickles one."""

import shutil
import socket
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from kenyon.data.cache import cache_dir, locked
from kenyon.data.download import TIMEOUT
from kenyon.data.errors import UserError, import_extra
from kenyon.data.readers.arrays import samples_from_arrays
from kenyon.data.readers.npz import read_npz, write_npz
from kenyon.data.samples import Samples

# The file of class names, by which an unpacked archive is known.
CIFAR_MARKERS = {"cifar100": "meta", "cifar10": "batches.meta"}


def downloaded_cifar(name: str) -> Samples:
    """The images are kept as an .npz, so that later runs need neither the network nor torchvision."""
    path = cache_dir() / f"{name}.npz"
    if not path.exists():
        with locked(path), tempfile.TemporaryDirectory(dir=path.parent) as root:
            if not path.exists():
                _download(name, root)
                write_npz(_read(name, Path(root, _reader(name).base_folder)), path)
    return read_npz(path)


def local_cifar(path: Path) -> Samples | None:
    """An official archive, its unpacked folder, or the folder that holds that. None for anything else."""
    if path.is_file():
        return _read_archive(path) if path.name.lower().endswith((".tar.gz", ".tgz")) else None
    found = [
        (name, folder)
        for folder in (path, path / "cifar-100-python", path / "cifar-10-batches-py")
        for name, marker in CIFAR_MARKERS.items()
        if (folder / marker).is_file() and _has_batches(folder)
    ]
    if len(found) > 1:
        raise UserError(f"{path} holds both CIFAR-10 and CIFAR-100. Give the folder of one of them.")
    return _read(*found[0]) if found else None


def _has_batches(folder: Path) -> bool:
    return (folder / "train").is_file() or (folder / "data_batch_1").is_file()


def _reader(name: str) -> Any:
    return getattr(import_extra("torchvision.datasets", "vision"), name.upper())


def _download(name: str, root: str) -> None:
    reader = _reader(name)
    timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(TIMEOUT)  # torchvision sets none
    try:
        with redirect_stdout(sys.stderr):
            reader(root, download=True)
    except Exception as error:  # the network, a wrong MD5 and a broken archive share no base class
        raise UserError(
            f"The download of {name} failed: {error}\n"
            f"Try again, or fetch {reader.url} another way and give it as --data."
        ) from error
    finally:
        socket.setdefaulttimeout(timeout)


def _read_archive(archive: Path) -> Samples:
    utils = import_extra("torchvision.datasets.utils", "vision")
    names = {_reader(name).tgz_md5: name for name in CIFAR_MARKERS}
    if (name := names.get(utils.calculate_md5(archive))) is None:
        raise UserError(
            f"{archive} is not a whole copy of CIFAR's official archive for Python. "
            "Download it again or, if it holds your own images, unpack it and give the folder."
        )
    with tempfile.TemporaryDirectory() as root:
        shutil.unpack_archive(archive, root, "gztar")
        return _read(name, Path(root, _reader(name).base_folder))


def _read(name: str, folder: Path) -> Samples:
    reader = type(name, (_reader(name),), {"base_folder": ""})  # the folder may have been renamed
    try:
        train, test = reader(folder, train=True), reader(folder, train=False)
    except RuntimeError as error:
        raise UserError(
            f"The files in {folder} differ from {name}'s official ones. Unpack them again."
        ) from error
    arrays = {"train_x": train.data, "train_y": train.targets, "test_x": test.data, "test_y": test.targets}
    return samples_from_arrays(
        {key: np.asarray(x) for key, x in (arrays | {"classes": train.classes}).items()}
    )
