"""Downloading a file of known size."""

import http.client
import urllib.request
from pathlib import Path

from kenyon.data.errors import UserError
from kenyon.data.files import replacing
from kenyon.data.progress import with_progress

TIMEOUT = 60  # seconds of silence
_BLOCK = 2**18


def download(url: str, size: int, path: Path) -> None:
    """`path` appears only if exactly `size` bytes arrive."""
    blocks = range(size // _BLOCK + 1)
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT) as response, replacing(path) as file:
            for _ in with_progress(blocks, f"Downloading {url}", len(blocks)):
                file.write(response.read(_BLOCK))
            if file.tell() < size:
                raise OSError(f"it was cut off after {file.tell():,} of {size:,} bytes")
            if file.tell() > size:
                raise OSError(f"it is longer than the expected {size:,} bytes")
    except (OSError, http.client.HTTPException) as error:
        raise UserError(
            f"The download of {url} failed: {error}.\nTry again, or fetch it yourself and give it as --data."
        ) from error
