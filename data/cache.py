"""The cache folder, and writing into it safely."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import platformdirs

from kenyon.data.errors import UserError
from kenyon.data.files import replacing
from kenyon.data.samples import fingerprint_of


def cache_dir() -> Path:
    """The folder named by KENYON_CACHE, or else the user's cache folder. It may not exist yet."""
    return Path(os.environ.get("KENYON_CACHE") or platformdirs.user_cache_dir("kenyon")).expanduser()


@contextmanager
def locked(path: Path, remedy: str = "Set KENYON_CACHE to a folder that you can write to.") -> Iterator[None]:
    """Let one process at a time fill `path`. `remedy` is for a folder that cannot be written to."""
    from filelock import FileLock, Timeout

    lock = FileLock(path.with_name(f"{path.name}.lock"))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        print(f"Waiting for another process to finish {path}", file=sys.stderr)
        lock.acquire()
    except OSError as error:
        raise UserError(f"Cannot write in {path.parent} ({error.strerror}). {remedy}") from error
    try:
        yield
    finally:
        lock.release()


def made_once[Item](path: Path, load: Callable[[], Item | None], make: Callable[[], Item]) -> Item:
    """What `load` finds at `path`. If that is None, one process calls `make` while any others wait."""
    if (item := load()) is None:
        with locked(path):
            if (item := load()) is None:
                item = make()
    return item


def save_array(path: Path, array: np.ndarray) -> None:
    """An .npy file, followed by its checksum."""
    with replacing(path) as file:
        np.save(file, array)
        file.write(_checksum(array))


def load_array(path: Path) -> np.ndarray | None:
    """None when the file is missing or damaged: either way it is made again."""
    try:
        with path.open("rb") as file:
            array = np.lib.format.read_array(file)
            return array if file.read() == _checksum(array) else None
    except Exception:  # NumPy parses the header as Python, so a damaged one can raise nearly anything
        return None


def _checksum(array: np.ndarray) -> bytes:
    return fingerprint_of(f"{array.shape} {array.dtype}", array).encode()
