"""Large arrays a block of rows at a time, so that converting one never holds it twice."""

import math
import zipfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib import format as npy

from kenyon.data.errors import UserError

_BLOCK_VALUES = 2**20


class StoredArray:
    """An array of an open .npz file. Only its header is read until its values are asked for."""

    def __init__(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> None:
        self._archive, self._member = archive, member
        with self._archive.open(self._member) as file:
            read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            self.shape, self._by_column, self.dtype = read(file)
            self._start = file.tell()
        expected = self._start + math.prod(self.shape) * self.dtype.itemsize
        if not self.dtype.hasobject and expected != member.file_size:
            raise zipfile.BadZipFile(f"{member.filename} is not of the size that its header gives")

    def refuse_objects(self) -> None:
        if self.dtype.hasobject:
            raise UserError(
                f"{self._member.filename.removesuffix('.npy')} holds Python objects, which are unsafe to "
                "load. Save text with .astype(str), and keep images of different sizes in class folders."
            )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        self.refuse_objects()
        with self._archive.open(self._member) as file:
            return npy.read_array(file)

    def blocks(self) -> Iterator[np.ndarray]:
        if self._by_column:  # its rows are scattered over the file
            yield from blocks_of(np.asarray(self))
            return
        with self._archive.open(self._member) as file:
            file.read(self._start)
            size = _block_rows(self.shape) * math.prod(self.shape[1:]) * self.dtype.itemsize
            while data := file.read(size):
                yield np.frombuffer(data, self.dtype).reshape(-1, *self.shape[1:])


Array = np.ndarray | StoredArray


def blocks_of(array: Array) -> Iterator[np.ndarray]:
    if isinstance(array, StoredArray):
        return array.blocks()
    rows = _block_rows(array.shape)
    return (array[start : start + rows] for start in range(0, len(array), rows))


def joined(parts: Sequence[Array], convert: Callable[[np.ndarray], np.ndarray] = np.asarray) -> np.ndarray:
    """A new array of the rows of all `parts`, each block of which has gone through `convert`."""
    whole, start = np.empty(0), 0
    for block in (convert(block) for part in parts for block in blocks_of(part)):
        if not start:
            whole = np.empty((sum(part.shape[0] for part in parts), *block.shape[1:]), block.dtype)
        whole[start : start + len(block)] = block
        start += len(block)
    return whole


def _block_rows(shape: tuple[int, ...]) -> int:
    return max(1, _BLOCK_VALUES // max(1, math.prod(shape[1:])))
