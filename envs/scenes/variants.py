"""The scene environments' settings, and the streams that they name."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kenyon.data.errors import UserError, unknown_name
from kenyon.envs.scenes.stream import PICTURE_BOUND, SceneStream


class SceneStreams(NamedTuple):
    """They differ only on real images, where training and testing share none."""

    train: SceneStream
    test: SceneStream
    fingerprint: str | None


def stream_defaults(variant: str) -> dict[str, Any]:
    """With `scenes=None`, an episode has max(100, 20 × interval) scenes."""
    defaults: dict[str, Any] = {
        "interval": 1,
        "frame_size": 25,
        "frames": 4,
        "variation": 0.1,
        "scenes": None,
    }
    if variant in ("single", "images"):
        defaults |= {"frames": 1, "variation": 0.0}
    if variant == "images":
        from kenyon.data.datasets import DEFAULT_BACKBONE

        defaults |= {"frame_size": 50, "data": None, "backbone": DEFAULT_BACKBONE}
    return defaults


def open_streams(variant: str, settings: dict[str, Any], device: str = "cpu") -> SceneStreams:
    defaults = stream_defaults(variant)
    for name in sorted(settings.keys() - defaults.keys()):
        raise unknown_name("environment setting", name, defaults)
    settings = defaults | settings
    data, backbone = settings.pop("data", None), settings.pop("backbone", "")
    stream = SceneStream(variant, **settings)
    if variant != "images":
        return SceneStreams(stream, stream, None)

    from kenyon.envs.classes.stream import open_dataset

    dataset = open_dataset("cifar100", data, backbone, device)
    train, test = _project(dataset.train_x, dataset.test_x, stream.frame_size)
    return SceneStreams(replace(stream, pictures=train), replace(stream, pictures=test), dataset.fingerprint)


def _project(train: np.ndarray, test: np.ndarray, size: int) -> list[np.ndarray]:
    """Distinct images along fixed random directions, which keep their correlations, at unit variance."""
    if size > train[0].size:
        raise UserError(f"frame_size is {size}, but the data has only {train[0].size} values to an image.")
    directions = np.random.default_rng(0).standard_normal((train[0].size, size), np.float32)
    parts = [_distinct(x.reshape(len(x), -1)) @ directions for x in (train, test)]
    mean, deviation = parts[0].mean(0), np.maximum(parts[0].std(0), np.float32(1e-12))
    return [((part - mean) / deviation).clip(-PICTURE_BOUND, PICTURE_BOUND) for part in parts]


def _distinct(rows: np.ndarray) -> np.ndarray:
    """A duplicate would be a repeat that is labelled novel."""
    return rows[list({row.tobytes(): index for index, row in enumerate(rows)}.values())]
