"""The cache folder, and writing into it safely."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import platformdirs

from kenyon.data.errors import UserError
from kenyon.data.files import replacing


def cache_dir() -> Path:
    """The folder named by KENYON_CACHE, or else the user's cache folder. It may not exist yet."""
    return Path(os.environ.get("KENYON_CACHE") or platformdirs.user_cache_dir("kenyon")).expanduser()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Let one process at a time fill `path`. Whoever waited should look again before doing the work."""
    from filelock import FileLock, Timeout

    lock = FileLock(path.with_name(f"{path.name}.lock"))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        print(f"Waiting for another process to finish {path}", file=sys.stderr)
        lock.acquire()
    except OSError as error:
        raise UserError(
            f"Cannot write to the cache in {path.parent} ({error.strerror}). "
            "Set KENYON_CACHE to a folder that you can write to."
        ) from error
    try:
        yield
    finally:
        lock.release()


def save_array(path: Path, array: np.ndarray) -> None:
    with replacing(path) as file:
        np.save(file, array)


def load_array(path: Path) -> np.ndarray | None:
    """None when the file is missing or damaged: either way it is made again."""
    try:
        return np.load(path)
    except (OSError, ValueError, EOFError):
        return None
