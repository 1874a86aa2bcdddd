"""The model file: safetensors, with a description in JSON and a checksum of both. It holds no code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors
import safetensors.numpy
from pydantic import BaseModel, ConfigDict, Field

from kenyon.data.errors import UserError
from kenyon.data.files import write_atomically
from kenyon.data.samples import fingerprint_of

# Files of every earlier format must go on opening: raise this only with a migration and a stored file.
FORMAT = 1
_KEY = "kenyon_classifier"


class StoredRecipe(BaseModel):
    backbone: str
    takes: Literal["", "images", "text"]
    revision: str
    window: tuple[float, float] | None
    witness: list[float] | None


class Description(BaseModel):
    """All of a model that is not an array."""

    model_config = ConfigDict(extra="forbid")

    format: int = FORMAT
    agent: str
    agent_version: int
    settings: dict[str, Any]  # every one, so that a later default changes nothing
    seed: int = Field(ge=0)
    features: int = Field(ge=1)
    feature_names: list[str] | None
    classes: list[str] | list[bool] | list[int] | list[float] = Field(min_length=1)  # in order of arrival
    recipe: StoredRecipe


def write_model(path: Path, description: Description, arrays: Mapping[str, np.ndarray]) -> None:
    text = description.model_dump_json()
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    contents = safetensors.numpy.save(arrays, {_KEY: text, "checksum": _checksum(text, arrays)})
    write_atomically(path.resolve(), contents)  # through a link, which stays one


def read_model(path: Path) -> tuple[Description, dict[str, np.ndarray]]:
    if not path.is_file():
        raise UserError(f"There is no model file {path}.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata, names = file.metadata() or {}, file.keys()
            if _KEY not in metadata:
                raise UserError(f"{path} holds weights, and no classifier. `kenyon learn` makes one.")
            if (found := json.loads(text := metadata[_KEY])["format"]) > FORMAT:
                raise UserError(f"{path} has format {found}, and this kenyon reads {FORMAT}. Upgrade kenyon.")
            arrays = {name: file.get_tensor(name) for name in names}
        if metadata["checksum"] != _checksum(text, arrays):
            raise ValueError("its checksum is wrong")
        return Description.model_validate_json(text), arrays
    except UserError:
        raise
    except (safetensors.SafetensorError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise damaged(path, error) from error


def damaged(path: Path, error: Exception) -> UserError:
    cause = str(error).partition("\n")[0]
    return UserError(f"{path} is damaged, or is no model file ({cause}). Restore it from a copy.")


def _checksum(text: str, arrays: Mapping[str, np.ndarray]) -> str:
    parts: list[str | np.ndarray] = [text]
    for name, array in sorted(arrays.items()):
        parts += [f"{name} {array.shape} {array.dtype}", array]
    return fingerprint_of(*parts)
