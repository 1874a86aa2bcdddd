import itertools
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from kenyon.data.datasets import load_dataset
from kenyon.data.errors import UserError

DOMAINS, CLASSES = ("photo", "sketch"), ("cat", "dog", "train")


@pytest.fixture
def folders(tmp_path):
    def write(pattern, name="root"):
        """An image's colour says its domain, its class and its number. The last two of ten are for tests."""
        for domain, label, number in itertools.product(range(2), range(3), range(10)):
            place = pattern.format(d=DOMAINS[domain], c=CLASSES[label], s="test" if number > 7 else "train")
            (folder := tmp_path / name / place).mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (4, 4), (domain, label, 100 + number)).save(folder / f"{number}.png")
        return tmp_path / name

    return write


def by_domain(source):
    return load_dataset(source, backbone="pixels", by_domain=True)


@pytest.mark.parametrize(
    "pattern", ["{d}/{c}", "a/b/{d}/{c}/more", "{s}/{d}/{c}", "a/{s}/{d}/{c}", "{d}/{s}/{c}", "{d}/{c}/{s}"]
)
def test_each_layout_gives_the_same_domains_and_classes(pattern, folders):
    data = by_domain(folders(pattern))
    assert (data.domains, data.classes) == (DOMAINS, CLASSES)
    assert np.array_equal(data.train_x[:, :2, 0, 0], np.c_[data.train_domain, data.train_y])
    assert np.array_equal(data.test_x[:, :2, 0, 0], np.c_[data.test_domain, data.test_y])
    assert list(Counter(zip(data.test_domain, data.test_y, strict=True)).values()) == [2] * 6
    assert (set(data.test_x[:, 2, 0, 0]) == {108, 109}) == ("{s}" in pattern)


@pytest.mark.parametrize("pattern", ["{d}/{c}", "{s}/{d}/{c}"])
def test_the_refusal_of_two_readings_names_the_setting(pattern, folders):
    with pytest.raises(UserError, match="scenario=domains"):
        load_dataset(folders(pattern), backbone="pixels")


@pytest.mark.parametrize(
    ("patterns", "message"),
    [
        (["{c}"], "in no class folder of a domain"),
        (["{s}/{c}"], "in no class folder of a domain"),
        (["{d}/{s}/{c}", "toy/{c}"], "is in no split"),
        (["{s}/{d}/{c}", "extra/{d}/{c}"], "splits beside other folders"),
        (["test/{d}/{c}"], "no training images"),
    ],
)
def test_other_layouts_are_refused(patterns, message, folders):
    (root,) = set(map(folders, patterns))
    with pytest.raises(UserError, match=message):
        by_domain(root)
