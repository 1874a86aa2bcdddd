"""One way in for the connectome's three sources."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from kenyon.data.connectome.csv_files import read_folder
from kenyon.data.connectome.export import cached_export, unpack
from kenyon.data.connectome.neuprint_server import query_connectome
from kenyon.data.connectome.service import NeuPrint
from kenyon.data.connectome.tables import Connectome, mushroom_body
from kenyon.data.errors import UserError


def load_connectome(source: Path | str | NeuPrint | None = None, needs: Sequence[str] = ()) -> Connectome:
    """Load a folder of the tables, their .tar.gz, a neuPrint server, or by default the public export.

    `needs` lists the instances without which the tables are of no use to the caller.
    """
    if isinstance(source, NeuPrint):
        return query_connectome(source, needs)
    if source is None:
        return mushroom_body(*read_folder(cached_export()), "the public export of hemibrain v1.2", needs)
    path = Path(source).expanduser()
    if not path.is_file():
        return mushroom_body(*read_folder(path), "local tables", needs)
    if path.suffix.lower() == ".csv":
        raise UserError(f"{path} is one table of two. Give the folder that holds both.")
    with tempfile.TemporaryDirectory() as unpacked:
        unpack(path, Path(unpacked))
        return mushroom_body(*read_folder(Path(unpacked)), "local tables", needs)
