"""Which data an environment shows: its own, or the user's."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kenyon.data import DEFAULT_BACKBONE
from kenyon.data import DEFAULT_TEXT_BACKBONE as DEFAULT_TEXT_BACKBONE
from kenyon.data.errors import UserError, unknown_name
from kenyon.envs.settings import Settings, setting

if TYPE_CHECKING:
    from kenyon.data.datasets import DataSet, Dataset

SPLITS = "test", "validation"

_kept: ContextVar[dict[Any, Any]] = ContextVar("kept")


@contextmanager
def keeping_data(kept: dict[Any, Any]) -> Iterator[None]:
    """What is loaded within stays in `kept`, and serves the next environment if that has the same data."""
    token = _kept.set(kept)
    try:
        yield
    finally:
        _kept.reset(token)


class DataSettings(Settings):
    data: Any = setting(None, "Class folders, a table or an .npz, in place of the environment's own data")
    backbone: str | None = setting(None, "A model of timm, Transformers or sentence-transformers, or pixels")
    image_size: int | None = setting(None, "With backbone=pixels: the side to resize to", ge=1, le=4096)
    split: str = setting("test", "test, or validation: held-out training samples, for tuning")
    label_column: Any = setting(None, "A table's column of classes, if it is not called label")
    split_column: Any = setting(None, "Its column of train and test, if it is not called split")
    domain_column: Any = setting(None, "Its column of domains, if it is not called domain")
    group_column: Any = setting(None, "Its column of groups that no split may cut, if it is not called group")
    input_columns: Any = setting(
        None, "Its columns of features, or one of images or text; * matches any text"
    )
    ignore_columns: Any = setting(None, "Its columns to leave out")

    def load(
        self, data_set: Any, default_backbone: str | None, device: str = "cpu", by_domain: bool = False
    ) -> Dataset:
        """The user's data or else `data_set`, embedded on `device` if the cache does not have it.

        With `by_domain`, folders are read as DOMAIN/CLASS/.
        """
        from kenyon.data.datasets import load_dataset  # generated scenes need none of its imports

        if (source := _source(self, data_set)) is None:
            raise UserError(
                "This environment needs your data: a folder of class folders, a table or an .npz. "
                "Give --data PATH, or data=PATH in Python."
            )
        options: dict[str, Any] = {
            "backbone": None if self.backbone is None else str(self.backbone),
            "default_backbone": default_backbone or DEFAULT_BACKBONE,
            "by_domain": by_domain,
            "image_size": self.image_size,
        }
        options |= {name: value for name in COLUMN_SETTINGS if (value := getattr(self, name)) is not None}
        return _loaded_once(load_dataset, source, device, options)


class ShotSettings(Settings):
    data: Any = setting(None, "A folder of videos or of frame folders, or an .npz of (shots, time, features)")
    backbone: str | None = setting(None, "A model of timm or Transformers that embeds the frames")
    split: str = setting("test", "test, or validation: held-out training shots, for tuning")

    def load(self, data_set: Any, default_backbone: str | None, length: int, device: str) -> Dataset:
        """Shots of at least `length` frames: the user's, or else a simulated camera's over `data_set`."""
        from kenyon.data.footage import load_shots

        options = {"backbone": self.backbone, "default_backbone": default_backbone, "length": length}
        return _loaded_once(load_shots, _source(self, data_set), device, options)


def _source(settings: DataSettings | ShotSettings, data_set: Any) -> Any:
    if settings.split not in SPLITS:
        raise unknown_name("split", str(settings.split), SPLITS)
    if isinstance(settings.data, str | os.PathLike):
        return Path(settings.data).expanduser()
    return data_set if settings.data is None else settings.data


def _loaded_once(load: Callable[..., Dataset], source: Any, device: str, options: dict[str, Any]) -> Dataset:
    kept, key = _kept.get({}), (source if isinstance(source, str | Path) else id(source), repr(options))
    if key not in kept:
        kept.clear()  # free the old data before loading the new
        kept[key] = load(source, device=device, **options), source  # whose id must stay taken
    return kept[key][0]


# Like `data`, they say how to read it. The fingerprint stands for them, so no entry lists them as settings.
COLUMN_SETTINGS = tuple(name for name in DataSettings.defaults() if "_column" in name)


def declaration_of(data_set: Any) -> DataSet | None:
    """Of an environment's own data, where that is a declared data set."""
    from kenyon.data.datasets import DATA_SETS, DataSet

    found = DATA_SETS.get(data_set) if isinstance(data_set, str) else data_set
    return found if isinstance(found, DataSet) else None
