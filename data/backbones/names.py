"""What a backbone's name stands for."""

import json
import re
from pathlib import Path

import numpy as np

from kenyon.data.errors import UserError
from kenyon.data.samples import fingerprint_of

LOCAL = "local-dir:"
_TIMM_FILES = (".json", ".safetensors", ".bin", ".pth")
_MODEL_FILES = (".json", ".safetensors", ".txt", ".model")


def folder_of(backbone: str) -> Path | None:
    return Path(backbone.removeprefix(LOCAL)).expanduser() if backbone.startswith(LOCAL) else None


def is_timm(backbone: str) -> bool:
    """Otherwise it is for Transformers or sentence-transformers."""
    if not (folder := folder_of(backbone)):
        return not re.fullmatch(r"(?!timm/)\w[\w.-]*/[\w.-]+(@.+)?", backbone)
    try:
        config = json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(
            f"{folder} has no config.json that can be read. It must hold a model, as the hub keeps one."
        ) from error
    return "architecture" in config or "model_type" not in config


def full_name(backbone: str) -> str:
    """A name that stands for one set of weights, and holds no local path."""
    if folder := folder_of(backbone):
        files, suffixes = (
            (folder.glob("*"), _TIMM_FILES) if is_timm(backbone) else (folder.rglob("*"), _MODEL_FILES)
        )
        contents = (np.fromfile(file, np.uint8) for file in sorted(files) if file.suffix in suffixes)
        return f"local:{fingerprint_of(*contents)}"
    if backbone.startswith("local:"):
        return backbone
    if (Path(backbone) / "config.json").is_file() and "/" in backbone:
        raise UserError(f"{backbone} is a folder here. For the model in it, give {LOCAL}{backbone}.")
    if not is_timm(backbone):
        return backbone.removesuffix("@main")
    from kenyon.data.backbones import network

    return network.full_name(f"hf-hub:{backbone}" if backbone.startswith("timm/") else backbone)
