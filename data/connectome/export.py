"""Janelia's public export of the hemibrain, downloaded once."""

import gzip
import hashlib
import shutil
import tarfile
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path, PurePosixPath

from kenyon.data.cache import cache_dir, made_once
from kenyon.data.connectome.csv_files import CONNECTIONS, MAX_BYTES, NEURONS
from kenyon.data.download import download
from kenyon.data.errors import UserError

URL = "https://storage.googleapis.com/hemibrain/v1.2/exported-traced-adjacencies-v1.2.tar.gz"
SIZE = 45_872_577
_TABLES = (NEURONS, CONNECTIONS)


def cached_export() -> Path:
    """The folder of the export's tables. It is fetched again if they have been damaged."""
    folder = cache_dir() / "hemibrain-v1.2"

    def load() -> Path | None:
        with suppress(OSError):
            return folder if (folder / "checksum").read_bytes() == _checksum(folder) else None
        return None

    def make() -> Path:
        with tempfile.TemporaryDirectory(dir=folder.parent) as name:
            archive, tables = Path(name, "export.tar.gz"), Path(name, "tables")
            download(URL, SIZE, archive)
            tables.mkdir()
            unpack(archive, tables)
            (tables / "checksum").write_bytes(_checksum(tables))
            shutil.rmtree(folder, ignore_errors=True)
            return tables.rename(folder)

    return made_once(folder, load, make)


def _checksum(folder: Path) -> bytes:
    return b"".join(hashlib.sha256((folder / name).read_bytes()).digest() for name in _TABLES)


def unpack(archive: Path, folder: Path) -> None:
    """Copy out the two tables. No path or link in the archive is ever followed."""
    try:
        with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as members:
            for member in members:
                name = PurePosixPath(member.name).name
                if member.offset_data + member.size > 3 * MAX_BYTES:
                    raise UserError(f"{archive.name} unpacks to over {3 * MAX_BYTES >> 30} GiB.")
                if name in _TABLES and member.isfile() and (source := members.extractfile(member)):
                    with (folder / name).open("wb") as table:
                        shutil.copyfileobj(source, table)
            stream.read(2**20)  # gzip checks its CRC only at the end, past the archive's padding
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise UserError(
            f"{archive.name} is not a whole .tar.gz file ({error}). Download it again."
        ) from error
    if missing := [name for name in _TABLES if not (folder / name).exists()]:
        raise UserError(f"{archive.name} does not hold {' or '.join(missing)}.")
