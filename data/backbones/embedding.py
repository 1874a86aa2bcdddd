"""Embedding images once, into the cache."""

import math
import shutil
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from kenyon.data import DEFAULT_BACKBONE
from kenyon.data.cache import cache_dir, load_array, made_once, save_array
from kenyon.data.errors import UserError
from kenyon.data.progress import with_progress
from kenyon.data.readers.images import PIXELS
from kenyon.data.samples import Samples, digests_of, fingerprint_of

# Part of every fingerprint: changing the preprocessing must change this text.
PREPROCESSING = "whole image, backbone's mean and deviation, antialiased {} resize to its input size"
CHUNK = 64  # images saved at a time, and so the most that an interruption loses on each thread
CPU_BATCH = 8  # small enough for a layer's output to stay in the core's cache
LONG_SECONDS = 30  # an embedding that takes longer is announced
FEW_IMAGES = 64  # too few to be worth timing a batch
QUICKEST_BACKBONE = "mobilenetv3_small_100.lamb_in1k"
_DEFAULT_WIDTH = 512  # of the default backbone's features
_LOCAL = "local-dir:"
_MODEL_FILES = (".json", ".safetensors", ".bin", ".pth")


def embedded(images: Samples, backbone: str, device: str) -> Samples:
    """The images' features, fingerprinted by recipe so that every machine agrees."""
    name, interpolation = _recipe(backbone)
    fingerprint = _fingerprint(images.fingerprint, name, interpolation)
    path = cache_dir() / "embeddings" / f"{fingerprint}.npy"
    source = backbone if backbone.startswith(_LOCAL) else name
    features = made_once(path, lambda: load_array(path), lambda: _embed(images.x, source, device, path))
    # Copies of an image must stay exact copies, though a batch's size can change the last bits of a feature.
    digests = digests_of(images.x) if images.digests is None else images.digests
    _, first, copy_of = np.unique(digests, return_index=True, return_inverse=True)
    later = first[copy_of] != np.arange(len(features))
    features[later] = features[first[copy_of[later]]]
    return replace(images, x=features, fingerprint=fingerprint, backbone=name)


def embeds(features: Samples, images_fingerprint: str) -> bool:
    """Whether `features` were made from the images with that fingerprint."""
    recipes = (_fingerprint(images_fingerprint, features.backbone, mode) for mode in ("bilinear", "bicubic"))
    return features.fingerprint in recipes


def check_made_by(features: Samples, backbone: str) -> Samples:
    """Refuse a backbone that was asked for and did not make the features."""
    maker, width = features.backbone, features.x.shape[1]
    if not maker and (backbone, width) == (DEFAULT_BACKBONE, _DEFAULT_WIDTH):
        return replace(features, notes=(*features.notes, f"the data does not say that {backbone} made it"))
    if maker and backbone != PIXELS and (backbone == maker or _full_name(backbone) == _full_name(maker)):
        return features
    origin = f"from {maker}" if maker else "of unknown origin"
    raise UserError(
        f"The data holds features {origin}, so backbone={backbone!r} cannot apply. "
        "Leave the backbone out, or give the images."
    )


def _fingerprint(images_fingerprint: str, name: str, interpolation: str) -> str:
    return fingerprint_of(images_fingerprint, name, PREPROCESSING.format(interpolation))


def _full_name(backbone: str) -> str:
    """A name that stands for one set of weights, and holds no local path."""
    if backbone.startswith(_LOCAL):
        folder = Path(backbone.removeprefix(_LOCAL))
        if not (folder / "config.json").is_file():
            raise UserError(f"{folder} has no config.json. It must hold a timm model, as the hub keeps one.")
        files = sorted(file for file in folder.iterdir() if file.suffix in _MODEL_FILES)
        return f"local:{fingerprint_of(*(np.fromfile(file, np.uint8) for file in files))}"
    if backbone.startswith("local:"):
        return backbone
    from kenyon.data.backbones.network import full_name

    return full_name(backbone)


def _recipe(backbone: str) -> list[str]:
    """The full name and the interpolation. They are remembered, so that cached features need no timm."""
    is_local = backbone.startswith(_LOCAL)
    key = (
        backbone if "." in backbone and not is_local else _full_name(backbone)
    )  # timm may move a default tag
    path = cache_dir() / "backbones" / f"{fingerprint_of(key)}.npy"
    if (recipe := load_array(path)) is None:
        from kenyon.data.backbones.network import interpolation_of

        name = _full_name(key)
        recipe = np.array([name, interpolation_of(backbone if is_local else name)])
        with suppress(OSError):
            save_array(path, recipe)
    return recipe.tolist()


def _embed(images: np.ndarray, name: str, device: str, path: Path) -> np.ndarray:
    import torch

    from kenyon.data.backbones.network import Backbone, pretrained

    probe = images[:: math.ceil(len(images) / CPU_BATCH)]
    backbone = Backbone(pretrained(name), probe, device)
    batch = CPU_BATCH if backbone.device.type == "cpu" else 64
    unfinished = path.with_suffix(".unfinished")

    def embed_chunk(start: int) -> np.ndarray:
        chunk, file = images[start : start + CHUNK], unfinished / f"{start}.npy"
        if (features := load_array(file)) is None:
            features = np.concatenate([backbone(chunk[i : i + batch]) for i in range(0, len(chunk), batch)])
            if not np.isfinite(features).all():
                raise UserError(f"{name} gave NaN or infinite features. Try another backbone.")
            save_array(file, features)
        return features

    # A thread for each chunk keeps every core busy through decoding and small layers; torch's own do not.
    starts = range(0, len(images), CHUNK)
    left = sum(min(CHUNK, len(images) - s) for s in starts if not (unfinished / f"{s}.npy").exists())
    if left > FEW_IMAGES:
        _announce_if_long(backbone, images[:batch], left, name)
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
    try:
        description = f"Embedding {len(images):,} images with {name}"
        features = np.concatenate(
            list(with_progress(pool.map(embed_chunk, starts), description, len(starts)))
        )
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
    save_array(path, features)
    shutil.rmtree(unfinished)
    return features


def _announce_if_long(
    backbone: Callable[[np.ndarray], object], batch: np.ndarray, left: int, name: str
) -> None:
    """From the time that this machine takes for one batch."""
    started = time.perf_counter()
    backbone(batch)
    seconds = (time.perf_counter() - started) * left / len(batch)
    if seconds < LONG_SECONDS:
        return
    minutes = math.ceil(seconds / 60)
    duration = f"{seconds / 3600:.1f} hours" if minutes > 120 else f"{minutes} minute{'s' * (minutes > 1)}"
    quicker = QUICKEST_BACKBONE if name in (DEFAULT_BACKBONE, QUICKEST_BACKBONE) else DEFAULT_BACKBONE
    advice = (
        f"For a quicker backbone, whose results get a table of their own, give --env-set backbone={quicker} "
        "(--backbone in kenyon embed, backbone= in Python). With a GPU, give --device cuda."
    )
    print(
        f"Embedding {left:,} images with {name} will take about {duration} here. It is done once, and "
        f"resumes if interrupted.\n{advice * (name != quicker)}".strip(),
        file=sys.stderr,
    )
