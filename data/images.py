"""Decoding image files."""

from pathlib import Path

import numpy as np


def pixels_of(image: np.ndarray | Path) -> np.ndarray:
    if isinstance(image, np.ndarray):
        return image
    from PIL import Image

    return np.asarray(Image.open(image).convert("RGB"))
