"""The scene environments' settings, and the streams that they name."""

from dataclasses import replace
from typing import Any

import numpy as np

from kenyon.data.errors import UserError
from kenyon.envs.scenes.stream import LONGEST_INTERVAL, MOST_VALUES_AN_EPISODE, PICTURE_BOUND, SceneStream
from kenyon.envs.settings import Settings, setting, settings_from
from kenyon.envs.sources import DataSettings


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
        self.shape, *sources = settings_from(settings, *self.declared(data_set))
        self.train = self.test = SceneStream(scenario, **vars(self.shape))
        self.source = self.dataset = None
        if sources:
            from kenyon.data.datasets import validation_split  # generated scenes need none of its imports

            self.source = sources[0]
            self.dataset = data = self.source.load(data_set, default_backbone, device)
            train, test = np.asarray(data.train_x), np.asarray(data.test_x)
            if self.source.split == "validation":
                train, test = (train[rows] for rows in validation_split(data))
            train, test = _project(train, test, self.shape.frame_size)
            self.train, self.test = replace(self.train, pictures=train), replace(self.test, pictures=test)

    @staticmethod
    def declared(data_set: Any) -> list[type[Settings]]:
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


def _distinct(rows: np.ndarray) -> np.ndarray:
    """A duplicate would be a repeat that is labelled novel."""
    return rows[list({row.tobytes(): index for index, row in enumerate(rows)}.values())]
