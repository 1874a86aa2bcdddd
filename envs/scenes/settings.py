"""The scene environments' settings, and the streams that they name."""

from dataclasses import replace
from typing import Any

import numpy as np

from kenyon.data.errors import UserError
from kenyon.envs.scenes.shots import Shots
from kenyon.envs.scenes.stream import LONGEST_INTERVAL, MOST_VALUES_AN_EPISODE, PICTURE_BOUND, SceneStream
from kenyon.envs.settings import Settings, setting, settings_from
from kenyon.envs.sources import DataSettings, ShotSettings

FITTED_FRAMES = 20_000


class SceneSettings(Settings):
    interval: int = setting(1, "R, in scenes. In the evaluator, the first level", ge=1, le=LONGEST_INTERVAL)
    frame_size: int = setting(25, "Values in a frame", ge=1, le=2**16)
    frames: int = setting(4, "Frames in a scene", ge=1, le=1024)
    variation: float = setting(0.1, "The share of a frame that a variant flips", ge=0, le=1)
    scenes: int | None = setting(
        None, "Scenes in an episode; else max(100, 20 R)", ge=1, le=MOST_VALUES_AN_EPISODE
    )


class SceneTask:
    """An environment's streams for training and testing. They differ on real images, and then share none."""

    def __init__(
        self,
        data_set: Any = None,
        scenario: str = "standard",
        default_backbone: str | None = None,
        *,
        settings: dict[str, Any],
        device: str = "cpu",
    ) -> None:
        self.shape, *sources = settings_from(settings, *self.declared(data_set, scenario))
        self.train = self.test = SceneStream(scenario, **vars(self.shape))
        self.source = self.dataset = None
        if scenario == "video":
            self._take_shots(sources[0], data_set, default_backbone, device)
        elif sources:
            from kenyon.data.datasets import validation_split  # generated scenes need none of its imports

            self.source = sources[0]
            self.dataset = data = self.source.load(data_set, default_backbone, device)
            train, test = np.asarray(data.train_x), np.asarray(data.test_x)
            if self.source.split == "validation":
                train, test = (train[rows] for rows in validation_split(data))
            train, test = _project(train, test, self.shape.frame_size)
            self.train, self.test = replace(self.train, pictures=train), replace(self.test, pictures=test)

    def _take_shots(self, source: ShotSettings, data_set: Any, backbone: str | None, device: str) -> None:
        from kenyon.data.datasets import validation_split

        if self.shape.variation:
            raise UserError("variation flips values of generated frames, and does not apply to video.")
        self.dataset = data = source.load(data_set, backbone, 2 * self.shape.frames, device)
        parts = [(data.train_x, data.train_y), (data.test_x, data.test_y)]
        if source.split == "validation":
            parts = [(data.train_x[rows], data.train_y[rows]) for rows in validation_split(data)]
        reduced = _principal_components([x for x, _ in parts], self.shape.frame_size)
        train, test = (Shots(x, y) for x, (_, y) in zip(reduced, parts, strict=True))
        self.train, self.test = replace(self.train, shots=train), replace(self.test, shots=test)

    @staticmethod
    def declared(data_set: Any, scenario: str | None = None) -> list[type[Settings]]:
        if scenario == "video":
            return [SceneSettings, ShotSettings]
        return [SceneSettings] if data_set is None else [SceneSettings, DataSettings]


def open_stream(
    data_set: Any = None, scenario: str = "standard", default_backbone: str | None = None, **settings: Any
) -> SceneStream:
    """The training stream that an environment's keyword arguments describe."""
    return SceneTask(data_set, scenario, default_backbone, settings=settings).train


def _project(train: np.ndarray, test: np.ndarray, size: int) -> list[np.ndarray]:
    """Distinct images along fixed random directions, which keep their correlations, at unit variance."""
    if size > train[0].size:
        raise UserError(f"frame_size is {size}, but the data has only {train[0].size} values to an image.")
    directions = np.random.default_rng(0).standard_normal((train[0].size, size), np.float32)
    parts = [_distinct(x.reshape(len(x), -1)) @ directions for x in (train, test)]
    mean, deviation = parts[0].mean(0), np.maximum(parts[0].std(0), np.float32(1e-12))
    return [((part - mean) / deviation).clip(-PICTURE_BOUND, PICTURE_BOUND) for part in parts]


def _principal_components(parts: list[np.ndarray], size: int) -> list[np.ndarray]:
    """Shots (n, time, features) along the main axes of the first part's frames, each at unit variance."""
    frames = parts[0].reshape(-1, parts[0].shape[2])
    frames = frames[:: -(-len(frames) // FITTED_FRAMES)].astype(np.float64)
    mean = frames.mean(0)
    frames -= mean
    variances, axes = np.linalg.eigh(frames.T @ frames / len(frames))
    if (varying := int((variances > 1e-9 * variances[-1]).sum())) < size:
        raise UserError(f"frame_size is {size}, but the training shots vary in only {varying} directions.")
    axes = (axes[:, -size:] / np.sqrt(variances[-size:]))[:, ::-1]
    axes *= np.sign(axes[np.abs(axes).argmax(0), range(size)])  # libraries differ in an axis's sign
    centre, axes = mean.astype(np.float32), axes.astype(np.float32)
    return [((part - centre) @ axes).clip(-PICTURE_BOUND, PICTURE_BOUND) for part in parts]


def _distinct(rows: np.ndarray) -> np.ndarray:
    """A duplicate would be a repeat that is labelled novel."""
    return rows[list({row.tobytes(): index for index, row in enumerate(rows)}.values())]
