import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from kenyon.data.datasets import DATA_SETS, DataSet, load_dataset, read_samples, register_data_set
from kenyon.data.errors import UserError


@pytest.fixture(autouse=True)
def forget_new_data_sets():
    before = set(DATA_SETS)
    yield
    for name in set(DATA_SETS) - before:
        del DATA_SETS[name]


def name_of(source):
    return load_dataset(source, backbone="pixels").name


def test_a_declared_data_set_is_known_by_its_content(images, image_folder, npz):
    assert name_of(image_folder) is None
    register_data_set(DataSet("bugs", lambda: image_folder, checksum=read_samples(images).fingerprint))
    assert [name_of(source) for source in ("bugs", images, image_folder, npz(images))] == ["bugs"] * 4
    assert name_of(images | {"test_y": images["test_y"][::-1]}) is None
    Image.new("RGB", (16, 16)).save(image_folder / "train" / "ant" / "new.png")
    changed = load_dataset("bugs", backbone="pixels")
    assert changed.name is None and "not bugs" in changed.description


def test_a_declaration_needs_only_a_name_and_a_way_to_load(images):
    assert name_of(DataSet("bugs", lambda: images)) == "bugs"
    with pytest.raises(UserError, match="already called 'digits'"):
        register_data_set(DataSet("digits", lambda: images))
    with pytest.raises(UserError, match="dict of arrays"):
        load_dataset(np.eye(3))


def test_digits_in_a_file_are_digits(npz):
    x, y = load_digits(return_X_y=True)
    assert load_dataset(npz({"x": x[::-1] / 16, "y": y[::-1]})).description == (
        "digits: 1,442 training and 355 test samples, 10 classes (0, 1, 2, ...), 64 features; "
        "no test set given, so a fifth of each class is held out"
    )


def test_embedded_cifar_is_recognised_and_plain_features_are_not(real_data):
    data = load_dataset(real_data / "cifar100-vit-b16.npz")
    assert (data.name, data.fingerprint, data.overlap) == ("cifar100", "09973f31c611bfa4", 10)
    assert read_samples(real_data / "cifar100-resnet18.npz").name == ""


def test_importing_is_light():
    heavy = {"torch", "timm", "PIL", "pandas", "scipy", "sklearn"}
    code = f"import sys, kenyon.data.datasets; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
