import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from kenyon import Classifier, UserError
from kenyon.classifier import inputs
from kenyon.cli import main
from kenyon.data.datasets import load_dataset

MODEL = "pets.safetensors"


@pytest.fixture
def kenyon(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(*words):
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in words])
        return stop.value.code, *capsys.readouterr()

    return command


@pytest.fixture
def pets(kenyon, photos, backbone, tmp_path):
    photos("first", "cat", "dog")
    assert kenyon("learn", MODEL, "first", "--backbone", backbone)[0] == 0
    return tmp_path / MODEL


def counts(path):
    model = Classifier.load(path)
    return dict(zip(model.classes_, model.class_count_, strict=True))


def test_a_class_is_added_next_week_and_the_old_ones_stay(pets, kenyon, photos):
    photos("next week", "émeu")
    status, printed, _ = kenyon("learn", MODEL, "next week")
    assert status == 0 and "New: émeu." in printed
    paths, labels = photos("asked", "cat", "dog", "émeu", count=2)
    answers = json.loads(kenyon("predict", MODEL, *paths, "--json")[1])
    assert [(row["path"], row["label"]) for row in answers] == list(zip(map(str, paths), labels, strict=True))
    assert [row["confidence"] for row in answers] == Classifier.load(pets).predict_proba(paths).max(
        1
    ).tolist()
    assert [line.split("\t")[1] for line in kenyon("predict", MODEL, "asked")[1].splitlines()] == labels


def test_a_photo_taught_twice_counts_once_under_any_name_or_format(pets, kenyon, photos, tmp_path):
    before = pets.read_bytes()
    assert "Learned 0 sample(s), and passed over 12" in kenyon("learn", MODEL, "first")[1]
    assert pets.read_bytes() == before
    paths, _ = photos("more", "cat", count=2)
    shutil.copy(paths[0], paths[0].with_stem("copy"))
    Image.open(tmp_path / "first/cat/0.png").save(paths[0].with_name("old.bmp"))
    kenyon("learn", MODEL, "more/cat", "--label", "cat")
    assert counts(pets) == {"cat": 8, "dog": 6}
    assert "another label" in kenyon("learn", MODEL, paths[1], "--label", "dog")[2]


def test_a_test_split_is_not_learned(kenyon, photos, backbone, tmp_path):
    photos("all/train", "cat", "dog"), photos("all/test", "cat", "dog", count=1)
    assert "2 test samples" in kenyon("learn", MODEL, "all", "--backbone", backbone, "--agent", "slda")[2]
    assert counts(tmp_path / MODEL) == {"cat": 6, "dog": 6}


def test_a_table_of_paths_teaches_what_its_folder_does(pets, kenyon, photos, tmp_path):
    paths, labels = photos("listed", "fox")
    table = pd.DataFrame({"Path": [path.relative_to(tmp_path) for path in paths], "Label": labels})
    table.to_csv(tmp_path / "foxes.csv", sep=";", index=False)
    assert "Learned 6" in kenyon("learn", MODEL, "foxes.csv")[1]
    assert "Learned 0" in kenyon("learn", MODEL, "listed")[1]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["learn", MODEL, "first", "--agent", "slda"], "has the agent mb-plus"),
        (["learn", MODEL, "first", "--backbone", "resnet50"], "has the backbone local-dir:"),
        (["learn", MODEL, "first", "--set", "rank=3"], "has rank=64"),
        (["learn", MODEL, "first/cat"], "name it with --label"),
        (["learn", MODEL, "first/cat", "--label", " "], "is empty"),
        (["learn", MODEL, "first/cat", "--label", "Cat"], "has the class 'cat', and 'Cat'"),
        (["learn", MODEL, "nowhere"], "nowhere does not exist"),
        (["learn", MODEL, "broken"], "Cannot read the image broken/fox/1.jpg"),
        (["learn", "first", MODEL], "The model comes first"),
        (["learn", "first/cat/0.png", "first"], "is no model file"),
        (["predict", MODEL, "first/cat/0.png", "gone.jpg"], "Cannot read the image gone.jpg"),
        (["predict", "none.safetensors", "first"], "no model file"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_lost(words, cause, pets, kenyon, tmp_path):
    (tmp_path / "broken/fox").mkdir(parents=True)
    (tmp_path / "broken/fox/1.jpg").write_text("no picture")
    before = pets.read_bytes()
    status, printed, errors = kenyon(*words)
    assert (status, printed) == (2, "") and cause in errors and pets.read_bytes() == before


def test_two_lessons_at_once_and_one_that_is_killed_lose_nothing(pets, photos, tmp_path):
    # Each waits between reading and writing, long enough for the other to read if it could.
    script = """
import os, sys, time
from kenyon import Classifier, cli
save = Classifier.save
Classifier.save = lambda *given: time.sleep(1) or save(*given)
if sys.argv[1] == "killed":
    Classifier.save = lambda *given: setattr(os, "fsync", lambda _: os.kill(os.getpid(), 9)) or save(*given)
cli.main(["learn", "pets.safetensors", sys.argv[1]])
"""
    lessons = {"killed": "dog", "one": "fox", "other": "émeu"}
    for folder, name in lessons.items():
        photos(folder, name)
    running = [subprocess.Popen([sys.executable, "-c", script, folder], cwd=tmp_path) for folder in lessons]
    assert [process.wait(300) for process in running] == [-9, 0, 0]
    assert counts(pets) == dict.fromkeys(["cat", "dog", "fox", "émeu"], 6)


def test_photos_in_any_form_get_the_features_of_kenyon_embed(photos, backbone, tmp_path):
    photos("all/train", "cat", "dog")
    paths, _ = photos("all/test", "cat", "dog", count=1)
    data = load_dataset(tmp_path / "all", backbone=backbone)
    model = Classifier("ncm", backbone=backbone).fit(data.train_x, np.array(data.classes)[data.train_y])
    expected, pictures = model.predict_proba(data.test_x), [Image.open(path) for path in paths]
    for form in (paths, pd.Series(map(str, paths)), pd.DataFrame(paths), pictures, np.stack(pictures)):
        np.testing.assert_allclose(model.predict_proba(form), expected, atol=0.02)
    assert pickle.loads(pickle.dumps(model)).predict(paths[1]).tolist() == ["dog"]


def test_a_deep_image_is_scaled_as_the_lessons_were(backbone, tmp_path):
    rng, paths = np.random.default_rng(0), [tmp_path / f"{number}.png" for number in range(10)]
    for number, path in enumerate(paths):
        Image.fromarray(rng.integers((1000, 4000)[number % 2], size=(32, 32), dtype=np.uint16)).save(path)
    Classifier(backbone=backbone).fit(paths[:8], ["dark", "bright"] * 4).save(tmp_path / MODEL)
    assert Classifier.load(tmp_path / MODEL).predict(paths[8:9]).tolist() == ["dark"]


def test_a_backbone_is_known_by_its_features(photos, save_backbone, tmp_path):
    paths, labels = photos("first", "cat", "dog")
    model = Classifier(backbone=save_backbone(tmp_path / "weights")).fit(paths, labels)
    with (tmp_path / "weights/config.json").open("a") as config:
        config.write("\n")
    inputs._encoder.cache_clear()
    assert model.score(paths, labels) == 1
    save_backbone(tmp_path / "weights", seed=1)
    inputs._encoder.cache_clear()
    with pytest.raises(UserError, match="no longer gives the features"):
        model.predict(paths)
