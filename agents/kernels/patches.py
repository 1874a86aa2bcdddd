"""The loops of `mb-pixels` that are no matrix products. Images are float32 (n, height, width, channels)."""

import numpy as np

from kenyon.agents.kernels.jit import kernel


@kernel
def patches_of(images: np.ndarray, side: int) -> np.ndarray:
    """Every square patch, as (n, rows, columns, side × side × channels)."""
    count, height, width, channels = images.shape
    run = side * channels
    patches = np.empty((count, height - side + 1, width - side + 1, side * run), np.float32)
    lines = images.reshape(count, height, width * channels)
    for image in range(count):
        for row in range(patches.shape[1]):
            for line in range(side):
                source = lines[image, row + line]
                for column in range(patches.shape[2]):
                    target, part = patches[image, row, column, line * run :], source[column * channels :]
                    for index in range(run):
                        target[index] = part[index]
    return patches


@kernel
def pool_excess(drives: np.ndarray, threshold: np.float32, block: int, pooled: np.ndarray) -> None:
    """Adds to `pooled` the excess of `drives` (n, rows, columns, filters), by square blocks."""
    for image in range(drives.shape[0]):
        for row in range(drives.shape[1]):
            for column in range(drives.shape[2]):
                total, drive = pooled[image, row // block, column // block], drives[image, row, column]
                for index in range(len(drive)):
                    total[index] += max(drive[index] - threshold, np.float32(0))
