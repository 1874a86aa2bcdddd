"""How folders are read. Each image is of one grey, from which its folder can be told."""

from collections import Counter

import pytest
from PIL import Image

from kenyon.data.datasets import load_dataset
from kenyon.data.errors import UserError


@pytest.fixture
def read(tmp_path):
    def build(folders, annotations=None):
        """The data, and for each split how many images of each class came from each folder."""
        folders = folders.split()
        for number, folder in enumerate(folders):
            (tmp_path / "root" / folder).mkdir(parents=True, exist_ok=True)
            for index in range(5):
                Image.new("L", (4, 4), 10 * number + index).save(tmp_path / "root" / folder / f"{index}.png")
        if annotations is not None:
            (tmp_path / "root/val/val_annotations.txt").write_bytes(annotations.encode())
        data = load_dataset(tmp_path / "root", backbone="pixels")
        return data, *(
            Counter((folders[x.max() // 10], data.classes[y]) for x, y in zip(xs, ys, strict=True))
            for xs, ys in [(data.train_x, data.train_y), (data.test_x, data.test_y)]
        )

    return build


@pytest.mark.parametrize(
    "layout",
    [
        "training_set/{} test_set/{}",
        "Train/{} TEST/{}",
        "seg_train/seg_train/{} seg_test/seg_test/{} seg_pred/seg_pred",
        "train2017/{} val2017/{}",
        "trainset/{} testset/{}",
        "TrainingData/{} ValidationData/{}",
        "train/{} dev/{}",
        "train/{} hold-out/{}",
        "pets_train/{} eval/{}",
        "train/{} test/{} val/{} unlabelled",
        "train/{} val/{} test/images",
        "train/{}/images val/{}/images",
        "data/images/train/{} data/images/test/{}",
        "{}/train {}/test",
        "{}/Training {}/valid",
        "{}/train {}/test {}/val",
        "{}/{}_train {}/{}_test",
        "{}/images/train {}/images/test",
    ],
)
def test_the_users_split_is_kept(read, layout):
    data, *splits = read(" ".join(layout.replace("{}", name) for name in ("cat", "dog")))
    assert data.classes == ("cat", "dog")
    for found, pattern in zip(splits, layout.split(), strict=False):
        assert found == {(pattern.replace("{}", name), name): 5 for name in data.classes}
    assert "test set from" in data.description
    assert ("left out" in data.description) == (len(layout.split()) > 2)


@pytest.mark.parametrize(
    "folders",
    [
        "bullet_train test_tube",
        "bullet_train/images test_tube/images",
        "train/images bus/images",
        "valid invalid",
        "n1/images n2/images",
        "cat/rex cat/tom dog/fido dog/spot",
        "vehicle/train vehicle/bus animal/cat animal/dog",
        "cat cat/2021 cat/2022 cat/a cat/b dog dog/2021 dog/2022 dog/c dog/d",
    ],
)
def test_folders_inside_a_class_belong_to_it(read, folders):
    data, train, test = read(folders)
    assert train + test == {(folder, folder.split("/")[0]): 5 for folder in folders.split()}
    assert "no test set given" in data.description


TWO_READINGS = "the classes are photo and sketch, or they are cat and dog"


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        ("photo/cat photo/dog sketch/cat sketch/dog", TWO_READINGS),
        ("photo/cat photo/dog photo/emu sketch/cat sketch/dog", TWO_READINGS),
        ("photo/images/cat photo/images/dog sketch/images/cat sketch/images/dog", TWO_READINGS),
        ("train/photo/cat train/photo/dog train/sketch/cat train/sketch/dog test/photo/cat", TWO_READINGS),
        ("photo/train/cat photo/test/dog sketch/train/cat sketch/test/dog", TWO_READINGS),
        ("photo/cat/train photo/dog/test sketch/cat/train sketch/dog/test", TWO_READINGS),
        ("train/cat train/dog query/cat query/dog", "query/ has the classes of train/"),
        ("train/steam train/diesel bus car", "may be the training split, or a class"),
        ("train/cat train/dog testA/cat testB/cat", "either testA/ or testB/"),
        ("train1/cat train1/dog train2/cat train2/dog", "either train1/ or train2/"),
        ("cat/train cat/test dog", "has images in no split"),
        (".", "no class folders"),
        ("train test", "no class folders"),
        ("train2017 val2017", "no class folders"),
        ("cat_train cat_test dog_train dog_test", "no class folders"),
        ("test/a test/b", "no train/"),
        ("a", "at least two classes"),
        ("train/a train/b test/c", r"no training samples: \['c'\]"),
    ],
)
def test_ambiguous_and_bad_layouts_are_explained(read, folders, message):
    with pytest.raises(UserError, match=message):
        read(folders)


TINY_IMAGENET = "train/n1/images train/n2/images val/images test/images"
ANNOTATIONS = "".join(f"{index}.png\tn{1 + index % 2}\t0\t0\t15\t15\n" for index in range(5))


@pytest.mark.parametrize(
    "saved",
    [
        str,
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
        lambda text: "file,class\n" + text.replace("\t", ","),
        lambda text: text.replace("\t", "  "),
        lambda text: "".join(f"images/{line}" for line in text.splitlines(True)[::-1]),
    ],
)
def test_tiny_imagenet_is_tested_on_its_annotated_images(read, saved):
    data, _, test = read(TINY_IMAGENET, saved(ANNOTATIONS))
    assert {folder for folder, _ in test} == {"val/images"}
    assert [data.classes[y] for y in data.test_y] == [f"n{1 + x.max() % 2}" for x in data.test_x]
    assert "test set from val/; left out test/ (no labels)" in data.description


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ANNOTATIONS.replace("3.png", "33.png"), "no line that starts with 3.png"),
        (ANNOTATIONS.replace("n2", "n3"), "line 2: 'n3' is not a class"),
        (ANNOTATIONS + "0.png\tn2\n", "line 6: 0.png already has the class 'n1'"),
    ],
)
def test_bad_annotations_are_explained(read, text, message):
    with pytest.raises(UserError, match=message):
        read(TINY_IMAGENET, text)


def test_without_annotations_a_test_set_is_held_out_and_said_to_be(read):
    data, _, test = read(TINY_IMAGENET)
    assert {folder for folder, _ in test} == {"train/n1/images", "train/n2/images"}
    assert "held out; left out test/ (no labels) and val/ (no labels)" in data.description
