"""What a data set says about itself."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Contents = Any  # a dict of arrays, a Path, a table, or Samples


@dataclass(frozen=True)
class DataSet:
    """A named data set.

    `load()` returns arrays under the keys of an .npz file (`train_x` may be a list of `Path`s of images),
    a table, or the `Path` of a folder or file. The test set among them is the official split.
    """

    name: str
    load: Callable[[], Contents]
    source: str = ""  # where it is published
    checksum: str = ""  # `read_samples(...).fingerprint`, by which a copy in any form is recognised
    images: int | None = None  # how many it has, which tells a part from the whole where no checksum is known
    split: str = ""  # the official split, in words
    licence: str = ""
    citation: str = ""
    bundled: bool = False  # it needs no download, so a suite's --data is not meant for it
    # Reads a user's copy in the publisher's own format, and returns None for any other path.
    read_official: Callable[[Path], Contents | None] | None = None
