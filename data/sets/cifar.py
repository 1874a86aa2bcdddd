"""CIFAR-10 and CIFAR-100 through torchvision, which checks each file's MD5 before it unpickles one."""

import shutil
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from kenyon.data.errors import UserError, import_extra
from kenyon.data.readers.arrays import samples_from_arrays
from kenyon.data.samples import Samples
from kenyon.data.sets.archives import downloading, kept_as_npz
from kenyon.data.sets.declaration import DataSet

# The archive's folder, and the files by which it is known under another name.
_FILES = {
    "cifar100": ("cifar-100-python", "meta", "train"),
    "cifar10": ("cifar-10-batches-py", "batches.meta", "data_batch_1"),
}


def _download(name: str, root: str) -> Samples:
    reader = _reader(name)
    with downloading(name, reader.url):
        reader(root, download=True)
    return _read(name, Path(root, _FILES[name][0]))


def _read_official(name: str, path: Path) -> Samples | None:
    """The official archive, its unpacked folder, or the folder that holds that. None for anything else."""
    folder_name, *files = _FILES[name]
    if path.is_file():
        if not path.name.lower().endswith((".tar.gz", ".tgz")):
            return None
        if not import_extra("torchvision.datasets.utils", "vision").check_md5(path, _reader(name).tgz_md5):
            return None
        with tempfile.TemporaryDirectory() as root:
            shutil.unpack_archive(path, root, "gztar")
            return _read(name, Path(root, folder_name))
    found = (folder for folder in (path, path / folder_name) if all((folder / f).is_file() for f in files))
    return next((_read(name, folder) for folder in found), None)


def _reader(name: str) -> Any:
    return getattr(import_extra("torchvision.datasets", "vision"), name.upper())


def _read(name: str, folder: Path) -> Samples:
    reader = type(name, (_reader(name),), {"base_folder": ""})  # the folder may have been renamed
    try:
        train, test = reader(folder, train=True), reader(folder, train=False)
    except RuntimeError as error:
        raise UserError(
            f"The files in {folder} differ from {name}'s official ones. Unpack them again."
        ) from error
    arrays = {"train_x": train.data, "train_y": train.targets, "test_x": test.data, "test_y": test.targets}
    return samples_from_arrays(arrays | {"classes": train.classes}, "the official split")


def _declared(name: str, archive: str, checksum: str) -> DataSet:
    return DataSet(
        name,
        partial(kept_as_npz, name, partial(_download, name)),
        source=f"https://www.cs.toronto.edu/~kriz/{archive}",
        checksum=checksum,
        split="50,000 training and 10,000 test images",
        licence="none stated; its authors ask to be cited",
        citation="Alex Krizhevsky, Learning Multiple Layers of Features from Tiny Images, 2009",
        read_official=partial(_read_official, name),
    )


CIFAR100 = _declared("cifar100", "cifar-100-python.tar.gz", checksum="937fd9640ec9f7df")
CIFAR10 = _declared("cifar10", "cifar-10-python.tar.gz", checksum="f8b92863add41860")
