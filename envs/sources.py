"""Which data an environment shows: its own, or the user's."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kenyon.data import DEFAULT_BACKBONE
from kenyon.data.errors import UserError, unknown_name
from kenyon.envs.settings import Settings, setting

if TYPE_CHECKING:
    from kenyon.data.datasets import Dataset

SPLITS = "test", "validation"


class DataSettings(Settings):
    data: Any = setting(None, "A folder of class folders or an .npz, in place of the environment's own")
    backbone: str | None = setting(None, f"A timm model for the images, or pixels; else {DEFAULT_BACKBONE}")
    split: str = setting("test", "test, or validation: held-out training samples, for tuning")

    def load(self, data_set: Any, default_backbone: str | None, device: str = "cpu") -> "Dataset":
        """The user's data or else `data_set`, embedded on `device` if the cache does not have it."""
        from kenyon.data.datasets import load_dataset  # generated scenes need none of its imports

        if self.split not in SPLITS:
            raise unknown_name("split", str(self.split), SPLITS)
        if not isinstance(self.data, str | os.PathLike | Mapping | None):
            raise UserError("data must be the path of a folder or an .npz file, or a dict of arrays.")
        source = Path(self.data).expanduser() if isinstance(self.data, str | os.PathLike) else self.data
        if source is None and data_set is None:
            raise UserError(
                "This environment needs your data: a folder of class folders, or an .npz. "
                "Give --data PATH, or data=PATH in Python."
            )
        return load_dataset(
            data_set if source is None else source,
            backbone=None if self.backbone is None else str(self.backbone),
            default_backbone=default_backbone or DEFAULT_BACKBONE,
            device=device,
        )


def is_bundled(data_set: Any) -> bool:
    """Whether an environment's own data comes with an installed package."""
    from kenyon.data.datasets import DATA_SETS

    return getattr(DATA_SETS.get(data_set) if isinstance(data_set, str) else data_set, "bundled", False)
