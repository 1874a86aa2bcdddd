"""Data sets of torch, of Hugging Face and of kenyon itself, and all sources on their way to an entry."""

import dataclasses
import shlex

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torch.utils.data import Subset, TensorDataset
from typer.testing import CliRunner

import kenyon
from kenyon.cli import app
from kenyon.data.datasets import load_dataset, read_samples
from kenyon.data.errors import UserError
from kenyon.data.readers.tables.columns import SETTINGS
from kenyon.envs.catalogue import find_env
from kenyon.envs.sources import COLUMN_SETTINGS
from kenyon.evaluation.running import processes
from kenyon.evaluation.running.plan import OpenProtocol
from kenyon.leaderboard.ranking import table_key
from kenyon.leaderboard.store import read_entries

OWN = "kenyon/ClassIncremental-v0"
X = np.random.default_rng(0).normal(size=(80, 3)).astype("f4") + np.arange(80)[:, None] % 4
Y = np.arange(80) % 4
FRAME = pd.DataFrame(X).assign(label=Y)


def identity(source, **columns):
    samples = read_samples(source, **columns)
    return samples.fingerprint, samples.classes


class Items(torch.utils.data.Dataset):
    def __init__(self, items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, row):
        return self.items[row]


def test_torch_sets_of_features_are_their_arrays():
    expected = identity({"x": X, "y": Y, "group": np.arange(80) // 4})
    items = [{"x": torch.tensor(X[i]), "Label": Y[i], "video": torch.tensor(i // 4)} for i in range(80)]
    assert identity(Items(items), group_column="video") == expected
    pairs = TensorDataset(torch.tensor(X), torch.tensor(Y))
    assert identity(pairs) == identity({"x": X, "y": Y})
    halves = {"train": Subset(pairs, range(60)), "val": Subset(pairs, range(60, 80))}
    assert identity(halves) == identity(
        {"train_x": X[:60], "train_y": Y[:60], "x_val": X[60:], "y_val": Y[60:]}
    )


def test_torchvision_images_are_their_folder_as_files_pictures_or_tensors(image_folder):
    vision = pytest.importorskip("torchvision")

    def splits(transform):
        return {s: vision.datasets.ImageFolder(image_folder / s, transform) for s in ("train", "test")}

    transforms = vision.transforms
    for transform in (None, lambda picture: picture, transforms.ToTensor(), transforms.PILToTensor()):
        assert identity(splits(transform)) == identity(image_folder)
    normalised = transforms.Compose([transforms.ToTensor(), transforms.Normalize(0.5, 0.2)])
    for transform, message in [(transforms.RandomHorizontalFlip(), "random"), (normalised, "unnormalised")]:
        torch.manual_seed(0)
        with pytest.raises(UserError, match=message):
            read_samples(splits(transform))
    Image.new("L", (9, 20), 77).save(image_folder / "train" / "bee" / "grey.png")
    assert identity(splits(lambda picture: picture)) == identity(image_folder)
    with pytest.raises(UserError, match="several shapes"):
        read_samples(splits(transforms.ToTensor()))


@pytest.mark.parametrize("mode", ["L", "P", "RGBA", "CMYK", "I;16", "F"])
def test_a_picture_in_memory_is_its_file(mode, images, tmp_path):
    pictures = [Image.fromarray(x).convert("L").convert(mode) for x in images["train_x"]]
    for number, picture in enumerate(pictures):
        picture.save(tmp_path / f"{number}.tiff")
    files = {"x": [tmp_path / f"{number}.tiff" for number in range(12)], "y": images["train_y"]}
    assert identity(Items(list(zip(pictures, images["train_y"], strict=True)))) == identity(files)


def test_class_names_are_used_only_if_they_fit_the_labels():
    pairs = TensorDataset(torch.tensor(X), torch.tensor(Y))
    for names, expected in [("abcd", "abcd"), ("abc", "0123"), ("abca", "0123")]:
        pairs.classes = list(names)
        assert read_samples(Subset(pairs, range(40))).classes == tuple(expected)


def test_bad_torch_sets_are_explained():
    for items, message in [
        ([], "no items"),
        (list(X), "No column is called label"),
        ([(x, [0, 1]) for x in X], "holds lists"),
        ([(x * np.nan, y) for x, y in zip(X, Y, strict=True)], "NaN"),
        ([{"a": 1, "b": 2, "label": 0}], "Set input_columns"),
    ]:
        with pytest.raises(UserError, match=message):
            read_samples(Items(items))


def test_hugging_face_images_and_class_names_are_their_folder(image_folder, tmp_path):
    datasets = pytest.importorskip("datasets")
    features = datasets.Features(
        image=datasets.Image(), label=datasets.ClassLabel(names=["émeu", "ant", "bee"])
    )

    def split(name, load):
        files = list((image_folder / name).rglob("*.png"))
        columns = {"image": [load(file) for file in files], "label": [file.parent.name for file in files]}
        return datasets.Dataset.from_dict(columns, features)

    both = datasets.DatasetDict(train=split("train", lambda f: Image.open(f).copy()), test=split("test", str))
    both.save_to_disk(tmp_path / "saved")
    assert identity(both) == identity(tmp_path / "saved") == identity(image_folder)
    both["train"].to_parquet(tmp_path / "train.parquet")
    assert identity(tmp_path / "train.parquet") == identity(image_folder / "train")
    unlabelled = datasets.Dataset.from_dict({"image": [both["train"][0]["image"]], "label": [-1]}, features)
    with pytest.raises(UserError, match="In the test split: Row 0 is empty in the column 'label'"):
        read_samples({"train": both["train"], "test": unlabelled})
    next((tmp_path / "saved").rglob("*.arrow")).unlink()
    with pytest.raises(UserError, match="not a whole Hugging Face data set"):
        read_samples(tmp_path / "saved")


def test_a_hugging_face_selection_is_its_own_rows():
    datasets = pytest.importorskip("datasets")
    whole = datasets.Dataset.from_dict({"idx": range(80), "embedding": X, "label": Y}).with_format("torch")
    assert identity(whole.select(range(79, 0, -3))) == identity({"x": X[79:0:-3], "y": Y[79:0:-3]})


def test_a_loaded_data_set_keeps_its_fingerprint_until_it_is_edited(images):
    features = dataclasses.replace(load_dataset(FRAME), backbone="resnet18.a1_in1k", fingerprint="recipe")
    assert load_dataset(features).fingerprint == "recipe"
    with pytest.raises(UserError, match="cannot apply"):
        load_dataset(features, backbone="facebook/dinov2-small")
    features.train_x[3, 1] += 1
    edited = load_dataset(features)
    arrays = {name: getattr(features, name) for name in ("train_x", "train_y", "test_x", "test_y")}
    assert (edited.fingerprint, edited.backbone) == (load_dataset(arrays).fingerprint, None)
    pixels = load_dataset(images, backbone="pixels")
    assert load_dataset(pixels) is pixels and identity(pixels) == identity(images)


def test_every_source_gives_one_table_of_entries_and_one_stream(tmp_path):
    FRAME.rename(columns={"label": "kind"}).to_csv(tmp_path / "a.csv")
    sources = [FRAME, TensorDataset(torch.tensor(X), torch.tensor(Y)), load_dataset(FRAME), {"x": X, "y": Y}]
    settings = [{"data": source} for source in sources] + [
        {"data": tmp_path / "a.csv", "label_column": "kind"}
    ]
    entries = [kenyon.evaluate(OWN, "ncm", seeds=2, env_params=s | {"experiences": 2}) for s in settings]
    assert len({(table_key(e), e.env.model_dump_json(), e.runs[1].correct) for e in entries}) == 1
    assert not entries[0].env.params.keys() & set(SETTINGS) and set(SETTINGS) == set(COLUMN_SETTINGS)
    first = [gym.make(OWN, experiences=2, **given).reset(seed=0)[0] for given in settings]
    assert len(np.unique(first, axis=0)) == 1


def test_two_frames_that_print_alike_are_not_taken_for_one():
    other, opened = FRAME.copy(), OpenProtocol()
    other.loc[40, 0] = 9
    assert repr(other) == repr(FRAME)
    found = [
        opened.of(find_env(OWN), {"data": f, "experiences": 2}, "cpu").fingerprint() for f in (FRAME, other)
    ]
    assert found[0] != found[1]


def test_a_suite_runs_on_a_table_and_its_entry_is_repeated_and_verified(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(np.tile(X, (3, 1)) * np.arange(1, 241)[:, None]).assign(kind=np.arange(240) % 10).to_csv(
        "a.csv"
    )
    (tmp_path / "mine.toml").write_text(
        f'seeds = 1\n[[run]]\nenv = ["{OWN}", "SplitDigits-v0"]\nagent = ["ncm"]'
    )

    def run(command):
        result = CliRunner().invoke(app, shlex.split(command))
        assert result.exit_code == 0, (result.output, result.exception)

    given = "--data a.csv --env-set label_column=kind"
    run(f"suite mine.toml --out results {given}")
    (path,) = tmp_path.glob("results/ClassIncremental*.json")
    run(f"verify {path} {given}")
    entry = next(entry for entry in read_entries(tmp_path / "results")[0] if entry.env.id == OWN)
    run(entry.provenance.command.removeprefix("kenyon").replace("DATA", "a.csv") + " --out again")
    assert read_entries(tmp_path / "again")[0][0].env == entry.env


def test_data_in_memory_reaches_a_worker_that_is_not_a_fork(monkeypatch):
    settings = {"data": {"train": FRAME[:60], "test": FRAME[60:]}, "experiences": 2}
    forked = kenyon.evaluate(OWN, "ncm", seeds=1, env_params=settings)
    monkeypatch.setattr(processes, "_can_fork", lambda _: False)
    assert kenyon.evaluate(OWN, "ncm", seeds=1, env_params=settings).runs[0].correct == forked.runs[0].correct
