"""The files in format-1/ must never be written again."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from safetensors import safe_open

from kenyon import Classifier, UserError
from kenyon.classifier import model_file
from kenyon.classifier.learner import AGENTS

STORED = Path(__file__).parent / "format-1"


@pytest.fixture
def saved(digits, tmp_path):
    Classifier("ncm").fit(digits.train_x, digits.train_y).save(tmp_path / "digits.safetensors")
    return tmp_path / "digits.safetensors"


def rewritten(path, **changes):
    description, arrays = model_file.read_model(path)
    model_file.write_model(path, description.model_copy(update=changes), arrays)
    return path


@pytest.mark.parametrize("agent", AGENTS)
def test_a_stored_model_answers_as_it_did_and_goes_on_learning(agent):
    answers = json.loads((STORED / "answers.json").read_text())
    model = Classifier.load(STORED / f"{agent}.safetensors")
    np.testing.assert_allclose(model.predict_proba(answers["x"]), answers[agent], atol=1e-4)
    model.partial_fit(answers["x"], ["new"] * len(answers["x"]))
    assert model.classes_.tolist() == ["ant", "bee", "new", "émeu"]


@pytest.mark.parametrize("classes", [[True, False], [7, -1], [2.0, 1.0], ["007", "7"], ['"\n', "猫"]])
def test_labels_keep_their_type(classes, tmp_path):
    x, y = np.eye(2).repeat(3, axis=0), np.repeat(classes, 3)
    Classifier().fit(x, y).save(tmp_path / "model")
    answers = Classifier.load(tmp_path / "model").predict(x)
    assert answers.tolist() == y.tolist() and answers.dtype.kind == y.dtype.kind


def test_any_changed_byte_or_cut_is_noticed(saved):
    whole = saved.read_bytes()
    for place in np.linspace(0, len(whole) - 1, 150, dtype=int):
        for spoiled in (whole[:place], whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]):
            saved.write_bytes(spoiled)
            with pytest.raises(UserError, match=saved.name):
                Classifier.load(saved)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format": 2}, "has format 2.*Upgrade kenyon"),
        ({"agent_version": 99}, "may need a newer one"),
        ({"settings": {"novel": 1}}, "may need a newer one"),
        ({"agent": "evil.py:Agent"}, "one of mb-plus"),
        ({"features": 10**10}, "damaged"),
        ({"classes": []}, "damaged"),
    ],
)
def test_a_file_that_this_version_cannot_honour_is_refused(changes, cause, saved):
    with pytest.raises(UserError, match=cause):
        Classifier.load(rewritten(saved, **changes))


def test_other_files_are_named_for_what_they_are(tmp_path):
    safetensors.numpy.save_file({"means": np.zeros(3)}, tmp_path / "weights")
    with pytest.raises(UserError, match="holds weights, and no classifier"):
        Classifier.load(tmp_path / "weights")
    with pytest.raises(UserError, match="no model file"):
        Classifier.load(tmp_path / "none")


def test_the_file_says_what_it_is_to_any_reader(saved):
    with safe_open(saved, "numpy") as file:
        description = json.loads(file.metadata()["kenyon_classifier"])
    assert (description["format"], description["classes"]) == (1, list(range(10)))


def test_saving_keeps_a_link_and_a_private_mode(saved, tmp_path):
    saved.chmod(0o600)
    (link := tmp_path / "link").symlink_to(saved)
    Classifier.load(link).partial_fit(np.ones((1, 64)), [10]).save(link)
    assert link.is_symlink() and saved.stat().st_mode & 0o777 == 0o600
    assert len(Classifier.load(saved).classes_) == 11


def test_a_full_disk_leaves_the_old_model(saved, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before, model = saved.read_bytes(), Classifier.load(saved).partial_fit(np.ones((1, 64)), [10])
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=f"No space.*{saved.name}"):
        model.save(saved)
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]
