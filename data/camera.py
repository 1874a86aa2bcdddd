"""A simulated camera, which pans and zooms over a still picture."""

import numpy as np
from PIL import Image

SIDE = 64  # of its frames
# The share of the picture's side that it sees, at the most and the least. These set the task's difficulty.
WIDEST, NARROWEST = 1.0, 0.6
FRAMES_A_MOVE = 8


def filmed(picture: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    """`length` frames, uint8 (length, SIDE, SIDE, 3), that glide from one random view to the next."""
    stops = -(-length // FRAMES_A_MOVE) + 1
    sizes = rng.uniform(NARROWEST, WIDEST, (stops, 1))
    corners = rng.random((stops, 2)) * (1 - sizes)
    views = np.hstack([corners, corners + sizes]) * np.tile(picture.shape[1::-1], 2)
    times = np.arange(length) / FRAMES_A_MOVE
    boxes = np.column_stack([np.interp(times, range(stops), edge) for edge in views.T])
    still = Image.fromarray(picture)
    frames = (still.resize((SIDE, SIDE), Image.Resampling.BICUBIC, tuple(box)) for box in boxes)
    return np.stack([np.asarray(frame) for frame in frames])
