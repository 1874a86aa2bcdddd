"""What identifies a run: labels for people, and a key that stays on this machine."""

import hashlib
import importlib
import math
import os
import platform
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from enum import Enum
from functools import cache
from importlib.metadata import version
from pathlib import Path, PurePath
from typing import Any

import cloudpickle
import numpy as np

from kenyon.agents.loading import names_code

LONGEST_DESCRIPTION = 500
_PACKAGES = ("kenyon", "gymnasium", "numpy", "scipy", "numba", "torch")
_FOLDERS = ("data", "envs", "agents", "baselines", "evaluation", "leaderboard")


def as_json(value: Any) -> Any:
    """A setting as an entry shows it: no folder, and no address in memory. A file is `name@digest`."""
    if isinstance(value, np.generic | np.ndarray):
        return as_json(value.tolist())
    if isinstance(value, Enum):
        return as_json(value.value)
    if isinstance(value, set | frozenset):
        return sorted(map(as_json, value), key=repr)
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [as_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if (path := _path_in(value)) is not None:
        return f"{Path(value).name}@{(file_digest(path) or digest_of(str(path)))[:8]}"
    if isinstance(value, None | bool | int | float | str):
        return value
    return getattr(value, "__qualname__", None) or re.sub(r" at 0x\w+", "", repr(value))[:LONGEST_DESCRIPTION]


def without_digest(label: Any) -> Any:
    return re.sub(r"@[0-9a-f]{8}$", "", label) if isinstance(label, str) else label


def in_full(value: Any) -> Any:
    """A value with nothing left out, for the run key: whole paths, and the content of the files they name."""
    if isinstance(value, Mapping):
        return [(in_full(key), in_full(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return type(value).__name__, [in_full(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(repr(in_full(item)) for item in value)
    if isinstance(value, str | PurePath):
        path = _path_in(value) or Path(value)
        return (str(path.absolute()), content) if (content := file_digest(path)) else str(value)
    if isinstance(value, None | bool | int | float):
        return value
    try:
        return digest_of(cloudpickle.dumps(value))
    except Exception:  # an object that cannot be described is the same only as itself
        return os.getpid(), id(value)


def files_named(values: Iterable[Any]) -> dict[str, str | None]:
    """The digest of each file that one of these settings names."""
    paths = [Path(value).absolute() for value in values if isinstance(value, str | PurePath)]
    return {os.path.normpath(path): digest for path in paths if (digest := file_digest(path))}


def digest_of(content: str | bytes) -> str:
    return hashlib.sha256(
        content.encode(errors="surrogatepass") if isinstance(content, str) else content
    ).hexdigest()


def file_digest(path: Path) -> str | None:
    """None for what is no readable file."""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


def hardware(device: str) -> str:
    return f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, device {device}"


@cache
def installation() -> str:
    """kenyon's own code and every library's version, as they were when this process first asked."""
    folders = [Path(importlib.import_module(f"kenyon.{name}").__path__[0]) for name in _FOLDERS]
    own = sorted(file for folder in folders for file in folder.rglob("*.py"))
    libraries = {
        record.name
        for folder in sys.path
        if Path(folder).name.endswith("-packages")  # not the copies that importing setuptools adds
        for record in Path(folder).glob("*.*-info")
    }
    return digest_of(repr((versions(), sorted(libraries), [file_digest(file) for file in own])))


def code_label(texts: Iterable[bytes]) -> str | None:
    """Tells versions of outside code apart on a board. It proves nothing: code can depend on anything."""
    digests = sorted(map(digest_of, texts))
    return digest_of("".join(digests))[:16] if digests else None


def _path_in(value: Any) -> Path | None:
    """The file or folder that a setting names, where it plainly names one."""
    if names_code(value):
        place = value.rpartition(":")[0]
        return Path(place).expanduser().absolute() if place.endswith(".py") else None
    if isinstance(value, PurePath) or (isinstance(value, str) and _looks_like_path(value)):
        return Path(os.path.expanduser(value)).absolute()  # noqa: PTH111
    return None


def _looks_like_path(text: str) -> bool:
    rooted = Path(text).is_absolute() or text.startswith(("~/", "./", "../"))
    return rooted or (text != Path(text).stem and os.path.exists(text))  # noqa: PTH110
