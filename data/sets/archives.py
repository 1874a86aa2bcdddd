"""Downloading a published data set once, into the cache."""

import socket
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path

from kenyon.data.cache import cache_dir, made_once
from kenyon.data.download import TIMEOUT
from kenyon.data.errors import DownloadError, UserError, import_extra
from kenyon.data.readers.npz import read_npz, write_npz
from kenyon.data.samples import Samples


@dataclass(frozen=True)
class Archive:
    """A tar archive of images."""

    name: str  # of its folder in the cache
    url: str
    md5: str | None  # None where the host packs it anew, so that only its content is fixed

    def downloaded(self) -> Path:
        """The folder that it unpacks to."""

        def fetch(scratch: Path) -> None:
            utils = import_extra("torchvision.datasets.utils", "vision")
            with downloading(self.name, self.url, f", or unpack it into {cache_dir() / self.name}"):
                utils.download_url(self.url, scratch, "archive", self.md5)
                _unpack(scratch / "archive", scratch)

        return self._folder(fetch)

    def unpacked_copy(self, path: Path) -> Path | None:
        """The same folder, if `path` is this very archive."""
        if not (self.md5 and path.is_file() and path.name.lower().endswith((".tar", ".tgz", ".tar.gz"))):
            return None
        if not import_extra("torchvision.datasets.utils", "vision").check_md5(path, self.md5):
            return None
        return self._folder(lambda scratch: _unpack(path, scratch))

    def _folder(self, fill: Callable[[Path], None]) -> Path:
        folder = cache_dir() / self.name

        def make() -> Path:
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                fill(Path(scratch))
                Path(scratch, "unpacked").rename(folder)  # so that it appears whole or not at all
            return folder

        return made_once(folder, lambda: folder if folder.is_dir() else None, make)


def kept_as_npz(name: str, download: Callable[[str], Samples]) -> Samples:
    """`download` gets a scratch folder. Later runs need neither the network nor torchvision."""
    path = cache_dir() / f"{name}.npz"

    def load() -> Samples | None:
        with suppress(UserError):  # missing or damaged
            return read_npz(path)
        return None

    def make() -> Samples:
        with tempfile.TemporaryDirectory(dir=path.parent) as root:
            samples = download(root)
        write_npz(samples, path)
        return samples

    return made_once(path, load, make)


@contextmanager
def downloading(name: str, url: str, other_remedy: str = "") -> Iterator[None]:
    """Around a download by torchvision, which sets no timeout and prints to standard output."""
    timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(TIMEOUT)
    try:
        with redirect_stdout(sys.stderr):
            yield
    except Exception as error:  # the network, a wrong MD5 and a broken archive share no base class
        raise DownloadError(
            f"The download of {name} failed: {error}\n"
            f"Try again, or fetch {url} another way and give it as --data{other_remedy}."
        ) from error
    finally:
        socket.setdefaulttimeout(timeout)


def _unpack(file: Path, scratch: Path) -> None:
    with tarfile.open(file) as archive:
        archive.extractall(scratch / "unpacked", filter(tarfile.TarInfo.isfile, archive), filter="data")
