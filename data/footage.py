"""Embedded shots: the user's footage or arrays, or a simulated camera's over a data set's pictures."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np

from kenyon.data import QUICKEST_BACKBONE, camera
from kenyon.data.backbones.embedding import recipe_of
from kenyon.data.cache import cache_dir, load_array, made_once, save_array
from kenyon.data.datasets import Dataset, as_dataset, read_samples
from kenyon.data.errors import UserError
from kenyon.data.progress import with_progress
from kenyon.data.readers import clips
from kenyon.data.readers.images import pixels_of
from kenyon.data.readers.npz import arrays_in
from kenyon.data.samples import Samples, digests_of, fingerprint_of
from kenyon.data.splits import TEST_ONE_IN

FILMED = 3000  # pictures of each split
SHOTS_AT_ONCE = 16
SHOTS_A_FILE = 250  # in the cache, and so the most that an interruption loses

# A text that stands for some shots' content, and how to get their frames.
Reel = tuple[str, Callable[[], Iterable[np.ndarray]]]


def load_shots(
    source: Any,
    length: int,
    backbone: str | None = None,
    default_backbone: str | None = None,
    device: str = "cpu",
) -> Dataset:
    """x is float32 (shots, time, features), with `length` frames or more. No shot is in both splits."""
    if isinstance(source, Path) and not source.exists():
        raise UserError(
            f"{source} does not exist. Give a folder of videos or of frame folders, or an .npz file."
        )
    source = {"x": source} if isinstance(source, np.ndarray) else source
    is_npz = isinstance(source, Path) and source.suffix.lower() == ".npz"
    with arrays_in(source) if is_npz else nullcontext(source) as arrays:
        if isinstance(arrays, Mapping) and not any(len(np.shape(array)) == 4 for array in arrays.values()):
            if backbone:
                raise UserError(
                    f"The data holds features, so backbone={backbone!r} cannot apply. Leave it out."
                )
            return as_dataset(_from_arrays(arrays, length))
    name = backbone or default_backbone or QUICKEST_BACKBONE
    is_footage = isinstance(source, Path) and (
        source.is_dir() or source.suffix.lower() in clips.VIDEO_SUFFIXES
    )
    read = _from_footage if is_footage else _filmed
    samples = read(source, length, partial(_embedded, length=length, backbone=name, device=device))
    recipe = recipe_of(name)
    return as_dataset(
        replace(samples, backbone=recipe[0], fingerprint=fingerprint_of(samples.fingerprint, *recipe))
    )


def _from_arrays(arrays: Mapping[str, Any], length: int) -> Samples:
    """One array of shots, or train_x and test_x."""
    names = [name for name, array in arrays.items() if len(np.shape(array)) == 3]
    if len(names) == 1:
        x, count = _checked_shots(arrays, names[0], length), np.shape(arrays[names[0]])[0]
        labels = [np.asarray(array) for array in arrays.values() if np.shape(array) == (count,)]
        if len(labels) > 1:
            raise UserError(
                "Several arrays have a value for each shot. Keep only the one with their classes."
            )
        return _split(x, labels[0] if labels else np.zeros(count, int), digests_of(x))
    if sorted(names) != ["test_x", "train_x"] or len({np.shape(arrays[name])[1:] for name in names}) > 1:
        raise UserError(
            "Give one array of shape (shots, time, features), or a train_x and a test_x of one such shape."
        )
    train, test = (_checked_shots(arrays, name, length) for name in ("train_x", "test_x"))
    x, is_test = np.concatenate([train, test]), np.arange(len(train) + len(test)) >= len(train)
    given = [np.ravel(arrays[name]) for name in ("train_y", "test_y") if name in arrays]
    if given and list(map(len, given)) != [len(train), len(test)]:
        raise UserError("train_y and test_y must each have one class for each shot.")
    return _split(x, np.concatenate(given) if given else np.zeros(len(x), int), digests_of(x), is_test)


def _checked_shots(arrays: Mapping[str, Any], name: str, length: int) -> np.ndarray:
    x = np.asarray(arrays[name])
    if x.dtype.kind not in "fiub" or not x.size or not np.isfinite(x := x.astype(np.float32)).all():
        raise UserError(f"{name} must hold finite numbers.")
    if x.shape[1] < length:
        raise UserError(f"The shots have {x.shape[1]} frames, and two scenes need {length}. Lower frames.")
    return x


def _from_footage(path: Path, length: int, embed: Callable[[list[Reel]], list[np.ndarray]]) -> Samples:
    found = clips.clips_in(path)
    recipe = f"{clips.SIDE} {clips.SECONDS_APART} {clips.CUT_SCORE} {length}"
    keys = [fingerprint_of(recipe, *(_digest(file) for file in clip.files[:length])) for clip in found]
    parts = embed([(key, partial(clip.shots, length)) for key, clip in zip(keys, found, strict=True)])
    counts = list(map(len, parts))
    if not any(counts):
        raise UserError(f"{path} has no shot of {length} frames, as two scenes need. Lower frames.")
    # Shots go by their files and not by their features, whose last bits differ between machines.
    digests = [
        int(fingerprint_of(key, str(n)), 16)
        for key, count in zip(keys, counts, strict=True)
        for n in range(count)
    ]
    x, labels = np.concatenate([part for part in parts if len(part)]), [clip.label for clip in found]
    samples = _split(x.astype(np.float32), np.repeat(labels, counts), np.array(digests, np.uint64))
    short = [f"{counts.count(0):,} clip(s) with no shot of {length} frames left out"] * (0 in counts)
    return replace(samples, notes=(*samples.notes, *short))


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error


def _split(
    x: np.ndarray, labels: np.ndarray, digests: np.ndarray, is_test: np.ndarray | None = None
) -> Samples:
    """Later copies of a shot are left out, since they would be repeats that are labelled novel."""
    rows = np.unique(digests, return_index=True)[1]
    if is_test is None:
        test_count, note = len(rows) // TEST_ONE_IN, "a fifth are held out"
    else:
        rows = rows[np.argsort(is_test[rows], kind="stable")]
        test_count, note = int(is_test[rows].sum()), "test_x is for testing"
    if not test_count:
        raise UserError(
            f"Too few shots: the data has {len(rows):,}, which leaves none for testing. Add footage."
        )
    # Classes are numbered by their shots' content, so that renaming a file changes nothing.
    names, first, inverse = np.unique(labels[rows], return_index=True, return_inverse=True)
    y, classes = (
        np.argsort(np.argsort(first))[inverse].astype("<i8"),
        tuple(map(str, names[np.argsort(first)])),
    )
    copies = [f"{len(x) - len(rows):,} copies left out"] * (len(rows) < len(x))
    fingerprint = fingerprint_of(digests[rows], y, str(test_count))
    return Samples(
        x[rows],
        y,
        len(rows) - test_count,
        classes,
        fingerprint,
        notes=(f"each sample is a shot, and {note}", *copies),
    )


def _filmed(data_set: Any, length: int, embed: Callable[[list[Reel]], list[np.ndarray]]) -> Samples:
    pictures = read_samples(data_set)
    if not pictures.are_images:
        raise UserError(
            "Give a folder of videos or of frame folders, or an array of (shots, time, features)."
        )
    splits = np.split(np.arange(len(pictures.y)), [pictures.train_count])
    train, test = (rows[np.linspace(0, len(rows) - 1, min(FILMED, len(rows))).astype(int)] for rows in splits)
    rows = np.concatenate([train, test])

    def film(part: tuple[int, ...]) -> Iterator[np.ndarray]:
        return (camera.filmed(pixels_of(pictures.x[row]), length, np.random.default_rng(row)) for row in part)

    lens = f"{camera.SIDE} {camera.WIDEST} {camera.NARROWEST} {camera.FRAMES_A_MOVE} {length}"
    key = fingerprint_of(pictures.fingerprint, lens, rows)
    parts = embed(
        [
            (f"{key} {part[0]}", partial(film, part))
            for part in batched(rows.tolist(), SHOTS_A_FILE, strict=False)
        ]
    )
    x, notes = np.concatenate(parts, dtype=np.float32), ("each sample is a simulated camera's shot",)
    return Samples(x, pictures.y[rows], len(train), pictures.classes, key, name=pictures.name, notes=notes)


def _embedded(reels: list[Reel], length: int, backbone: str, device: str) -> list[np.ndarray]:
    """Each reel's features (shots, length, features), made once."""

    @cache
    def encoder() -> Any:
        from kenyon.data.backbones.encoder import Encoder

        return Encoder(backbone, device)

    def made(shots: Callable[[], Iterable[np.ndarray]], path: Path) -> np.ndarray:
        parts = [
            encoder()(np.concatenate(some)).reshape(len(some), length, -1)
            for some in batched(shots(), SHOTS_AT_ONCE, strict=False)
        ]
        save_array(path, features := np.concatenate(parts) if parts else np.zeros(0, np.float32))
        return features

    recipe = recipe_of(backbone)
    jobs: Any = [
        (cache_dir() / "shots" / f"{fingerprint_of(key, *recipe)}.npy", shots) for key, shots in reels
    ]
    if not all(path.exists() for path, _ in jobs):
        jobs = with_progress(jobs, f"Embedding shots with {recipe[0]}, which is done once", len(jobs))
    return [made_once(path, partial(load_array, path), partial(made, shots, path)) for path, shots in jobs]
