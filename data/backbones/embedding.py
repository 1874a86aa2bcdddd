"""Embedding images once, into the cache."""

import math
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from kenyon.data.cache import cache_dir, load_array, locked, save_array
from kenyon.data.errors import UserError
from kenyon.data.progress import with_progress
from kenyon.data.samples import Samples, fingerprint_of

# Part of every fingerprint: changing the preprocessing must change this text.
PREPROCESSING = "whole image, backbone's mean and deviation, antialiased bilinear resize to its input size"
CHUNK = 64  # images saved at a time, and so the most that an interruption loses on each thread
CPU_BATCH = 8  # small enough for a layer's output to stay in the core's cache
_MODEL_FILES = (".json", ".safetensors", ".bin", ".pth")


def embedded(images: Samples, backbone: str, device: str) -> Samples:
    """The images' features, fingerprinted by recipe so that every machine agrees."""
    name = _identity(backbone)
    fingerprint = fingerprint_of(images.fingerprint, name, PREPROCESSING)
    path = cache_dir() / "embeddings" / f"{fingerprint}.npy"
    if (features := load_array(path)) is None:
        with locked(path):
            if (features := load_array(path)) is None:
                features = _embed(images.x, backbone, device, path)
    return replace(images, x=features, fingerprint=fingerprint, backbone=name)


def _identity(backbone: str) -> str:
    """A name that stands for one set of weights, and holds no local path."""
    if backbone.startswith("local-dir:"):
        folder = Path(backbone.removeprefix("local-dir:"))
        if not (folder / "config.json").is_file():
            raise UserError(f"{folder} has no config.json. It must hold a timm model, as the hub keeps one.")
        files = sorted(file for file in folder.iterdir() if file.suffix in _MODEL_FILES)
        return f"local:{fingerprint_of(*(np.fromfile(file, np.uint8) for file in files))}"
    if "." in backbone:  # already tagged, so its cache is found without importing timm
        return backbone
    from kenyon.data.backbones.network import full_name

    return full_name(backbone)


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
