"""CUB-200-2011: photographs of 200 species of bird."""

from pathlib import Path

from kenyon.data.errors import UserError
from kenyon.data.readers.arrays import samples_from_arrays
from kenyon.data.samples import Samples
from kenyon.data.sets.archives import Archive
from kenyon.data.sets.declaration import DataSet

ARCHIVE = Archive(
    "cub200",
    "https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz",
    md5="97eceeb196236b17998738112f37df78",
)
_LISTS = "images.txt", "train_test_split.txt"  # each line has an image's number, and its file or its split


def _downloaded() -> Samples | Path:
    folder = ARCHIVE.downloaded()
    return _read_official(folder) or folder


def _read_official(path: Path) -> Samples | None:
    """The official archive, its unpacked folder, or the folder that holds that. None for anything else."""
    path = ARCHIVE.unpacked_copy(path) or path
    for folder in path, path / "CUB_200_2011":
        if all((folder / name).is_file() for name in _LISTS):
            return _read(folder)
    return None


def _read(folder: Path) -> Samples:
    arrays: dict[str, list[Path | str]] = {}
    try:
        files, sides = (
            dict(line.split(maxsplit=1) for line in (folder / name).read_text("utf-8").strip().splitlines())
            for name in _LISTS
        )
        for number in files | sides:
            split, image = {"1": "train", "0": "test"}[sides[number]], folder / "images" / files[number]
            arrays.setdefault(f"{split}_x", []).append(image)
            arrays.setdefault(f"{split}_y", []).append(image.parent.name)
    except (OSError, ValueError, KeyError) as error:
        raise UserError(
            f"{' and '.join(_LISTS)} in {folder} do not give each image a split. Unpack them again."
        ) from error
    return samples_from_arrays(arrays, _LISTS[1])


CUB200 = DataSet(
    "cub200",
    _downloaded,
    source=ARCHIVE.url,
    images=11_788,
    split="5,994 training and 5,794 test images",
    licence="non-commercial research and education only; the images belong to their makers",
    citation="C. Wah, S. Branson, P. Welinder, P. Perona and S. Belongie, The Caltech-UCSD Birds-200-2011 "
    "Dataset, Caltech technical report CNS-TR-2011-001, 2011",
    read_official=_read_official,
)
