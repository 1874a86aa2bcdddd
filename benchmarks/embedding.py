"""Embedding images with ResNet-18, against a plain timm loop. Both sides load the network themselves."""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import timm
import torch
from PIL import Image
from timing import Comparison, best_seconds
from torchvision import transforms
from torchvision.datasets import ImageFolder

from kenyon.data import DEFAULT_BACKBONE
from kenyon.data.datasets import load_dataset

FOLDERS = [(100, (32, 32), "png"), (1000, (32, 32), "png"), (100, (500, 375), "jpg")]


def write_folder(root: Path, count: int, size: tuple[int, int], suffix: str) -> None:
    rng = np.random.default_rng(0)
    for number in range(count):
        path = root / str(number % 4) / f"{number}.{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(8, 8, 3), dtype=np.uint8)).resize(size).save(path)


@torch.inference_mode()
def plain_loop(root: Path) -> torch.Tensor:
    network = timm.create_model(DEFAULT_BACKBONE, pretrained=True, num_classes=0).eval()
    config = network.pretrained_cfg
    normalise = transforms.Normalize(config["mean"], config["std"])
    prepare = transforms.Compose([transforms.Resize((224, 224)), transforms.ToTensor(), normalise])
    return torch.cat([network(x) for x, _ in torch.utils.data.DataLoader(ImageFolder(root, prepare), 32)])


def ours(root: Path) -> torch.Tensor:
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, KENYON_CACHE=cache):
        data = load_dataset(root)
    return torch.from_numpy(np.concatenate([data.train_x, data.test_x]))


def measure() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as scratch:
        warm_up = Path(scratch, "warm-up")
        write_folder(warm_up, 16, (32, 32), "png")
        cosines = torch.cosine_similarity(ours(warm_up)[:, None], plain_loop(warm_up), dim=2)
        assert cosines.max(dim=1).values.min() > 0.995, "the two sides' features differ"
        for count, size, suffix in FOLDERS:
            root = Path(scratch, f"{count}{suffix}")
            write_folder(root, count, size, suffix)
            seconds, peer_seconds = (best_seconds(partial(job, root), repeat=1) for job in (ours, plain_loop))
            job = f"Embed {count:,} {suffix.upper()} files of {size[0]} × {size[1]}"
            yield Comparison(job, "a plain timm loop", seconds, peer_seconds)
