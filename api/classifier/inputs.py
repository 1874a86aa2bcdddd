"""Photos and texts: telling them apart, turning them into features, and counting each only once."""

import functools
import os
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL.Image import Image

from kenyon.data import DEFAULT_BACKBONE, DEFAULT_TEXT_BACKBONE
from kenyon.data.errors import UserError
from kenyon.data.progress import with_progress
from kenyon.data.readers.image_arrays import as_rgb
from kenyon.data.readers.image_files import scan_images
from kenyon.data.readers.images import EIGHT_BITS, ImageBytes, ImageFile, Window, pixels_of
from kenyon.data.readers.tree import SUFFIXES
from kenyon.data.samples import digests_of

if TYPE_CHECKING:
    from kenyon.data.backbones.encoder import Encoder

_ONE_SAMPLE = str | os.PathLike | Image | ImageFile
_CHUNK = 256  # samples between two steps of the progress bar
_SAME_WEIGHTS = 0.99  # the least cosine. Other hardware, or bfloat16, stays above it
_WITNESSES = {
    "images": (np.indices((64, 64, 3)) + 1).prod(axis=0)[None].astype(np.uint8),
    "text": np.array(["A fly learns a new odour, and keeps the old ones."], object),
}


def raw_samples(x: Any) -> np.ndarray | None:
    """`x` as an array of images, or of paths, pictures or texts. None if it can only be features."""
    if isinstance(x, _ONE_SAMPLE):
        x = [x]
    if isinstance(x, list | tuple) and x and isinstance(x[0], _ONE_SAMPLE):
        return np.fromiter(x, object)
    try:
        array = np.asarray(x)
    except ValueError:  # rows of unequal length
        return None
    if array.dtype.kind in "buif":
        return array if array.ndim > 2 and array.size else None
    is_column = array.ndim > 0 and array.size == len(array) > 0
    if is_column and any(isinstance(item, _ONE_SAMPLE) for item in array.flat):
        return array.ravel().astype(object)
    return None


@dataclass
class Recipe:
    """How a model's images or texts become its features. It is fixed by the first that it sees."""

    backbone: str = ""
    takes: str = ""  # "images" or "text"
    revision: str = ""
    window: Window | None = None  # black and white, for image files of more than 8 bits
    witness: list[float] | None = None  # the features of one fixed sample, which stand for the weights
    taught: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.uint64))  # digests and labels

    def read(self, raw: np.ndarray, device: str) -> tuple[np.ndarray, np.ndarray]:
        """The samples as a backbone takes them, and a digest of each one's content."""
        if not self.takes:
            guess = DEFAULT_BACKBONE if _are_images(raw) else DEFAULT_TEXT_BACKBONE
            encoder = _encoder(self.backbone or guess, device)
            self.backbone, self.takes, self.revision = encoder.name, encoder.takes, encoder.revision
        if self.takes == "text":
            return _texts(raw, self.backbone)
        if raw.ndim == 1:
            return self._files(raw)
        images = as_rgb({"x": raw})[0]
        return images, digests_of(images)

    def features(self, samples: np.ndarray, device: str) -> np.ndarray:
        encoder = _encoder(self.backbone, device)
        encoder.prepare(samples)
        if self.witness is None or not self.revision or encoder.revision != self.revision:
            self._check_weights(encoder)
        chunks = [samples[start : start + _CHUNK] for start in range(0, len(samples), _CHUNK)]
        if len(chunks) == 1:
            return encoder(samples)
        description = f"Embedding {len(samples):,} samples with {self.backbone}"
        return np.concatenate(list(with_progress(map(encoder, chunks), description, len(chunks))))

    def untaught(self, digests: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The rows that bring something new, which from now on count as taught."""
        before, offered = len(self.taught), np.column_stack([digests, y.astype(np.uint64)])
        self.taught, first = np.unique(np.concatenate([self.taught, offered]), axis=0, return_index=True)
        rows = np.sort(first[first >= before]) - before
        twice = self.taught[1:, 0][np.diff(self.taught[:, 0]) == 0]
        if clashes := np.isin(digests[rows], twice).sum():
            warnings.warn(
                f"{clashes:,} of these samples were also taught under another label, and now count for both. "
                "To take a label back, teach a new model.",
                stacklevel=2,
            )
        return rows

    def _files(self, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        paths = np.fromiter((_file_of(item, row) for row, item in enumerate(raw)), object)
        files, digests, _ = scan_images(paths, remember=False)
        # Deep images are scaled as the first ones were, so that no answer depends on the rest of its batch.
        for row in (row for row, file in enumerate(files) if file.window != EIGHT_BITS):
            self.window = self.window or files[row].window
            files[row] = replace(files[row], window=self.window)
            digests[row] = digests_of([pixels_of(files[row])])[0]
        return files, digests

    def _check_weights(self, encoder: Encoder) -> None:
        """A new revision may only have a new README, so what counts is whether it gives the same features."""
        now = encoder(_WITNESSES[encoder.takes])[0]
        then = np.array(self.witness or now)
        if now.shape != then.shape or now @ then < _SAME_WEIGHTS * np.linalg.norm(now) * np.linalg.norm(then):
            raise UserError(
                f"{self.backbone} no longer gives the features that this model learned from, at revision "
                f"{self.revision or 'unknown'}. Restore those weights, or teach a new model."
            )
        self.witness = then.tolist()


def _are_images(raw: np.ndarray) -> bool:
    """By most of them, so that one missing file is reported as that, and one text may end in .png."""
    named = [not isinstance(item, str) or item.lower().endswith(SUFFIXES) for item in raw]
    return 2 * sum(named) > len(named)


def _file_of(item: object, row: int) -> Path | ImageBytes:
    if isinstance(item, Image):
        return ImageBytes.of(item, f"of sample {row}")
    if isinstance(item, ImageFile):
        return item.path
    if not isinstance(item, str | os.PathLike) or not str(item):
        raise UserError(f"Sample {row} is {item!r}, and not an image or its path.")
    return Path(item).expanduser()


def _texts(raw: np.ndarray, backbone: str) -> tuple[np.ndarray, np.ndarray]:
    for row, item in enumerate(raw):
        if not isinstance(item, str) or not item.strip():
            found = "empty" if isinstance(item, str) else f"a {type(item).__name__}"
            raise UserError(f"{backbone} takes texts, and sample {row} is {found}.")
    return raw, digests_of(np.frombuffer(text.encode(errors="replace"), np.uint8) for text in raw)


@functools.lru_cache(maxsize=2)
def _encoder(backbone: str, device: str) -> Encoder:
    """Kept outside the model, which can then be copied and pickled without it."""
    from kenyon.data.backbones.encoder import Encoder

    return Encoder(backbone, device)
