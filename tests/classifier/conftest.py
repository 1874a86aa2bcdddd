import numpy as np
import pytest
import torch
from PIL import Image

from kenyon.data.datasets import load_dataset

COLOURS = {"cat": (200, 40, 40), "dog": (40, 200, 40), "émeu": (40, 40, 200), "fox": (200, 200, 40)}


@pytest.fixture(scope="session")
def digits():
    return load_dataset("digits")


@pytest.fixture(scope="session")
def save_backbone():
    def save(folder, seed=0):
        """An untrained network, as the hub keeps one."""
        timm = pytest.importorskip("timm")
        torch.manual_seed(seed)
        network = timm.create_model("test_convnext", pretrained_cfg_overlay={"input_size": (3, 32, 32)})
        timm.models._hub.save_for_hf(network, folder, safe_serialization=True)
        return f"local-dir:{folder}"

    return save


@pytest.fixture(scope="session")
def backbone(save_backbone, tmp_path_factory):
    return save_backbone(tmp_path_factory.mktemp("backbone"))


@pytest.fixture
def photos(tmp_path):
    def write(folder, *classes, count=6):
        """Noisy pictures of each class's colour, which differ from folder to folder."""
        rng, paths = np.random.default_rng(list(folder.encode())), []
        for name in classes:
            (tmp_path / folder / name).mkdir(parents=True)
            for number in range(count):
                pixels = COLOURS[name.lower()] + rng.integers(-40, 40, (20 + number, 24, 3))
                paths.append(tmp_path / folder / name / f"{number}.png")
                Image.fromarray(pixels.astype(np.uint8)).save(paths[-1])
        return paths, [path.parent.name for path in paths]

    return write
