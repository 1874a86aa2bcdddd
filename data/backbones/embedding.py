"""Embedding images or text once, into the cache."""

import math
import shutil
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kenyon.data import DEFAULT_BACKBONE, DEFAULT_TEXT_BACKBONE, QUICKEST_BACKBONE
from kenyon.data.backbones.names import LOCAL, full_name, is_timm
from kenyon.data.cache import cache_dir, load_array, made_once, save_array
from kenyon.data.errors import UserError
from kenyon.data.pixels import PIXELS
from kenyon.data.progress import with_progress
from kenyon.data.samples import Samples, digests_of, fingerprint_of

if TYPE_CHECKING:
    from kenyon.data.backbones.encoder import Encoder

# Part of every fingerprint: changing the preprocessing must change these texts.
PREPROCESSING = "whole image, backbone's mean and deviation, antialiased {} resize to its input size"
OWN_PREPROCESSING = "the model's own"
CHUNK = 64  # samples saved at a time, and so the most that an interruption loses on each thread
LONG_SECONDS = 30  # an embedding that takes longer is announced
FEW_SAMPLES = 64  # too few to be worth timing a batch
INTERPOLATIONS = ("bilinear", "bicubic")
_DEFAULT_WIDTH = 512  # of the default backbone's features


def embedded(samples: Samples, backbone: str, device: str, interpolation: str | None = None) -> Samples:
    """The samples' features, fingerprinted by recipe so that every machine agrees.

    `interpolation` takes the place of the one that a timm model asks for.
    """
    if samples.kind == "text" and is_timm(backbone):
        raise UserError(f"{backbone} is no model for text. Choose one such as {DEFAULT_TEXT_BACKBONE}.")
    if interpolation and not (is_timm(backbone) and interpolation in INTERPOLATIONS):
        raise UserError(f"The interpolation is {' or '.join(INTERPOLATIONS)}, and only for timm's models.")
    name, own_interpolation = recipe_of(backbone)
    fingerprint = _fingerprint(samples.fingerprint, name, interpolation or own_interpolation)
    path = cache_dir() / "embeddings" / f"{fingerprint}.npy"
    source = backbone if backbone.startswith(LOCAL) else name
    features = made_once(
        path, lambda: load_array(path), lambda: _embed(samples.x, source, device, interpolation, path)
    )
    # Copies of a sample must stay exact copies, though a batch's size can change the last bits of a feature.
    digests = digests_of(samples.x) if samples.digests is None else samples.digests
    _, first, copy_of = np.unique(digests, return_index=True, return_inverse=True)
    later = first[copy_of] != np.arange(len(features))
    features[later] = features[first[copy_of[later]]]
    revision, size = _weights_behind(path)
    return replace(
        samples, x=features, fingerprint=fingerprint, backbone=name, revision=revision, backbone_bytes=size
    )


def embeds(features: Samples, samples_fingerprint: str) -> bool:
    """Whether `features` were made from the images or texts with that fingerprint."""
    modes = (*INTERPOLATIONS, "")
    return features.fingerprint in (_fingerprint(samples_fingerprint, features.backbone, m) for m in modes)


def interpolation_behind(fingerprint: str | None, samples_fingerprint: str, backbone: str) -> str | None:
    """The one under which that backbone gives those samples' features this fingerprint, if any does."""
    return next(
        (m for m in INTERPOLATIONS if _fingerprint(samples_fingerprint, backbone, m) == fingerprint), None
    )


def usual_fingerprint(samples_fingerprint: str, backbone: str) -> str | None:
    """That of the features, under the backbone's own interpolation. None if the backbone is not at hand."""
    with suppress(UserError):
        return _fingerprint(samples_fingerprint, *recipe_of(backbone))
    return None


def with_backbone(features: Samples, backbone: str) -> Samples:
    """Features for which a backbone was asked. It must be the one that made them."""
    if not features.backbone and (backbone, features.x.shape[1]) == (DEFAULT_BACKBONE, _DEFAULT_WIDTH):
        return replace(features, notes=(*features.notes, f"the data does not say that {backbone} made it"))
    check_made_by(features.backbone, backbone)
    return features


def check_made_by(maker: str, backbone: str) -> None:
    if maker and backbone != PIXELS and (backbone == maker or full_name(backbone) == full_name(maker)):
        return
    origin = f"from {maker}" if maker else "of unknown origin"
    raise UserError(
        f"The data holds features {origin}, so backbone={backbone!r} cannot apply. "
        "Leave the backbone out, or give the images."
    )


def _fingerprint(samples_fingerprint: str, name: str, interpolation: str) -> str:
    preprocessing = PREPROCESSING.format(interpolation) if interpolation else OWN_PREPROCESSING
    return fingerprint_of(samples_fingerprint, name, preprocessing)


def recipe_of(backbone: str) -> list[str]:
    """The full name, and timm's interpolation. They are remembered, so that cached features need no timm."""
    if not is_timm(backbone):
        return [full_name(backbone), ""]
    is_local = backbone.startswith(LOCAL)
    key = backbone if "." in backbone and not is_local else full_name(backbone)  # timm may move a default tag
    path = cache_dir() / "backbones" / f"{fingerprint_of(key)}.npy"
    if (recipe := load_array(path)) is None:
        from kenyon.data.backbones.network import interpolation_of

        name = full_name(key)
        recipe = np.array([name, interpolation_of(backbone if is_local else name)])
        with suppress(OSError):
            save_array(path, recipe)
    return recipe.tolist()


def _weights_file(features: Path) -> Path:
    return cache_dir() / "weights" / features.name


def _weights_behind(features: Path) -> tuple[str, int]:
    """Their revision and their bytes, or "" and 0 where those are unknown."""
    saved = load_array(_weights_file(features))
    return ("", 0) if saved is None else (str(saved[0]), int(saved[1]))


def _embed(
    samples: np.ndarray, backbone: str, device: str, interpolation: str | None, path: Path
) -> np.ndarray:
    from kenyon.data.backbones.encoder import Encoder

    encoder = Encoder(backbone, device, interpolation)
    encoder.prepare(samples)
    unfinished = path.with_suffix(".unfinished")
    if _weights_behind(path)[0] not in ("", encoder.revision):  # the weights changed after an interruption
        shutil.rmtree(unfinished, ignore_errors=True)
    save_array(_weights_file(path), np.array([encoder.revision, str(encoder.weight_bytes)]))

    def embed_chunk(start: int) -> np.ndarray:
        file = unfinished / f"{start}.npy"
        if (features := load_array(file)) is None:
            features = encoder.on_this_thread(samples[start : start + CHUNK])
            save_array(file, features)
        return features

    starts, unit = range(0, len(samples), CHUNK), "texts" if encoder.takes == "text" else "images"
    left = sum(min(CHUNK, len(samples) - s) for s in starts if not (unfinished / f"{s}.npy").exists())
    if left > FEW_SAMPLES:
        _announce_if_long(encoder, samples[: encoder.batch], left, unit)
    with encoder.threads() as each:
        description = f"Embedding {len(samples):,} {unit} with {encoder.name}"
        features = np.concatenate(list(with_progress(each(embed_chunk, starts), description, len(starts))))
    save_array(path, features)
    shutil.rmtree(unfinished)
    return features


def _announce_if_long(encoder: Encoder, batch: np.ndarray, left: int, unit: str) -> None:
    """From the time that this machine takes for one batch."""
    name, started = encoder.name, time.perf_counter()
    encoder.on_this_thread(batch)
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
        f"Embedding {left:,} {unit} with {name} will take about {duration} here. It is done once, and "
        f"resumes if interrupted.\n{advice * (name != quicker and unit == 'images')}".strip(),
        file=sys.stderr,
    )
