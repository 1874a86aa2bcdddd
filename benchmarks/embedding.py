"""Embedding images by ResNet-18 and ViT-B/16, against a plain timm loop. Each side loads the network."""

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
from kenyon.data.backbones.network import _has_bfloat16
from kenyon.data.datasets import load_dataset
from kenyon.envs.built_in import VIT

FOLDERS = {
    DEFAULT_BACKBONE: [(100, (32, 32), "png"), (1000, (32, 32), "png"), (100, (500, 375), "jpg")],
    VIT: [(600, (32, 32), "png")],
}
NAMES = {DEFAULT_BACKBONE: "ResNet-18", VIT: "ViT-B/16"}
VIT_MULTIPLICATIONS = 17.5e9  # for one image


def write_folder(root: Path, count: int, size: tuple[int, int], suffix: str) -> None:
    rng = np.random.default_rng(0)
    for number in range(count):
        path = root / str(number % 4) / f"{number}.{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(8, 8, 3), dtype=np.uint8)).resize(size).save(path)


@torch.inference_mode()
def plain_loop(root: Path, backbone: str) -> torch.Tensor:
    network = timm.create_model(backbone, pretrained=True, num_classes=0).eval()
    config = network.pretrained_cfg
    normalise = transforms.Normalize(config["mean"], config["std"])
    resize = transforms.Resize((224, 224), transforms.InterpolationMode(config["interpolation"]))
    prepare = transforms.Compose([resize, transforms.ToTensor(), normalise])
    return torch.cat([network(x) for x, _ in torch.utils.data.DataLoader(ImageFolder(root, prepare), 32)])


def ours(root: Path, backbone: str) -> torch.Tensor:
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, KENYON_CACHE=cache):
        data = load_dataset(root, backbone=backbone)
    return torch.from_numpy(np.concatenate([data.train_x, data.test_x]))


def at_the_limit(images: int) -> float:
    """Seconds for as many multiplications as ViT-B/16 makes, all in one large matrix product."""
    dtype = torch.bfloat16 if _has_bfloat16(torch.device("cpu")) else torch.float32
    matrix = torch.randn(3072, 3072, dtype=dtype)
    return best_seconds(lambda: matrix @ matrix, repeat=5) * images * VIT_MULTIPLICATIONS / len(matrix) ** 3


def measure() -> Iterator[Comparison]:
    for backbone, folders in FOLDERS.items():
        with tempfile.TemporaryDirectory() as scratch:
            write_folder(warm_up := Path(scratch, "warm-up"), 16, (32, 32), "png")
            cosines = torch.cosine_similarity(
                ours(warm_up, backbone)[:, None], plain_loop(warm_up, backbone), 2
            )
            assert cosines.max(dim=1).values.min() > 0.995, "the two sides' features differ"
            for count, size, suffix in folders:
                write_folder(root := Path(scratch, f"{count}{suffix}"), count, size, suffix)
                times = [best_seconds(partial(job, root, backbone), repeat=1) for job in (ours, plain_loop)]
                job = f"{NAMES[backbone]}: {count:,} {suffix.upper()} files of {size[0]} × {size[1]}"
                yield Comparison(job, "a plain timm loop", *times)
                if backbone == VIT:
                    yield Comparison(job, "the limit: its products alone", times[0], at_the_limit(count))
