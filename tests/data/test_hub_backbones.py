"""Backbones of Transformers and sentence-transformers against those libraries, and the weights' revision."""

import json
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

import kenyon
from kenyon.cli import app
from kenyon.data import DEFAULT_BACKBONE, DEFAULT_TEXT_BACKBONE
from kenyon.data.backbones import hub, network
from kenyon.data.backbones.encoder import Encoder
from kenyon.data.backbones.names import full_name
from kenyon.data.datasets import embed_to_file, load_dataset, read_samples
from kenyon.data.errors import UserError

transformers = pytest.importorskip("transformers")
huggingface_hub = pytest.importorskip("huggingface_hub")

OWN, COMMIT = "kenyon/ClassIncremental-v0", "c0ffee" * 6 + "0123"
SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
VISION = SMALL | {"image_size": 32, "patch_size": 16}
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "pay", "card", "rain", "sun", "my", "now", "today"]
TEXTS = pd.DataFrame(
    [(f"{a} {b}{' now' * n}", a) for a in ("pay", "rain") for b in WORDS[5:] for n in range(5)],
    columns=["text", "label"],
)


@pytest.fixture(autouse=True)
def float32(monkeypatch):
    monkeypatch.setattr(network, "_has_bfloat16", lambda device: False)


def saved(folder, architecture, **config):
    torch.manual_seed(0)
    cls = getattr(transformers, architecture)
    model = cls(cls.config_class(**config)).eval()
    model.save_pretrained(folder)
    sizes = {"size": {"shortest_edge": 40}, "crop_size": {"height": 32, "width": 32}}
    transformers.BitImageProcessor(**sizes).save_pretrained(folder)
    return model


def inputs(name, images):
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    return processor([Image.fromarray(image) for image in images], return_tensors="pt")["pixel_values"]


def classifier_input(model, pixels):
    seen = []
    last = [layer for layer in model.classifier.modules() if isinstance(layer, torch.nn.Linear)][-1]
    last.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    model(pixels)
    return seen[0]


def pooled(model, pixels):
    return getattr(model, "vision_model", model)(pixels).pooler_output


@pytest.fixture(scope="module")
def text_model(tmp_path_factory):
    sentences = pytest.importorskip("sentence_transformers")
    plain, folder = tmp_path_factory.mktemp("bert"), tmp_path_factory.mktemp("models") / COMMIT
    torch.manual_seed(0)
    transformers.BertModel(transformers.BertConfig(vocab_size=len(WORDS), **SMALL)).save_pretrained(plain)
    transformers.BertTokenizer(vocab={word: n for n, word in enumerate(WORDS)}).save_pretrained(plain)
    model = sentences.SentenceTransformer(str(plain), device="cpu")
    model.save(str(folder), create_model_card=False)
    return model, folder


@pytest.mark.parametrize(
    ("architecture", "config", "truth"),
    [
        ("ViTForImageClassification", VISION, classifier_input),  # whose pooler has no weights
        ("ResNetForImageClassification", {"hidden_sizes": [8, 16], "depths": [1, 1]}, classifier_input),
        ("Dinov2Model", VISION, pooled),
        ("CLIPModel", {"vision_config": VISION, "text_config": SMALL | {"vocab_size": 9}}, pooled),
        ("ViTMAEModel", VISION | {"mask_ratio": 0.0}, lambda model, x: model(x).last_hidden_state.mean(1)),
    ],
)
@torch.no_grad()
def test_image_features_are_those_of_transformers(architecture, config, truth, images, tmp_path, cache):
    model, x = saved(tmp_path / "model", architecture, **config), images["train_x"][:, :3]
    if "mask_ratio" in config:
        model.config_class(**config | {"mask_ratio": 0.75}).save_pretrained(tmp_path / "model")
    encoder = Encoder(f"local-dir:{tmp_path / 'model'}")
    np.testing.assert_allclose(encoder(x), truth(model, inputs(tmp_path / "model", x)), atol=1e-4)
    assert (encoder.takes, Encoder(encoder.name).revision) == ("images", encoder.revision)
    assert not cache.exists()


def test_text_features_are_those_of_sentence_transformers_from_any_source(text_model, tmp_path):
    model, folder = text_model
    TEXTS.to_csv(tmp_path / "a.csv")
    sources = (TEXTS[::-1], tmp_path / "a.csv", TEXTS.to_dict("list"))
    data, *others = (load_dataset(source, backbone=f"local-dir:{folder}") for source in sources)
    expected = model.encode(read_samples(TEXTS).x.tolist())
    np.testing.assert_allclose(np.concatenate([data.train_x, data.test_x]), expected, atol=1e-5)
    assert {other.fingerprint for other in others} == {data.fingerprint}
    assert str(folder) not in data.description
    edited = TEXTS.replace("pay my", "pay my card")
    assert load_dataset(edited, backbone=f"local-dir:{folder}").fingerprint != data.fingerprint


def test_an_entry_has_the_revision_from_the_hub_the_cache_or_a_file(text_model, tmp_path, monkeypatch):
    asked, table, file = [], tmp_path / "a.csv", tmp_path / "a.npz"
    monkeypatch.setattr(hub, "downloaded", lambda name: asked.append(name) or text_model[1])
    TEXTS.rename(columns={"label": "intent"}).to_csv(table)
    column = ["--env-set", "label_column=intent"]
    assert not CliRunner().invoke(app, ["embed", str(table), "--out", str(file), *column]).exit_code
    for data in (TEXTS, file, load_dataset(TEXTS)):
        settings = {"data": data, "experiences": 2}
        env = kenyon.evaluate(OWN, "ncm", seeds=1, env_params=settings, out=tmp_path / "results").env
        assert (env.params["backbone"], env.backbone_revision) == (DEFAULT_TEXT_BACKBONE, COMMIT)
    (entry,) = (tmp_path / "results").glob("*.json")
    assert not CliRunner().invoke(app, ["verify", str(entry), "--data", str(table), *column]).exit_code
    assert asked == [DEFAULT_TEXT_BACKBONE]


def test_features_cached_without_a_revision_still_load(text_model, cache, tmp_path):
    backbone = f"local-dir:{text_model[1]}"
    first = load_dataset(TEXTS, backbone=backbone)
    shutil.rmtree(cache / "weights")
    embed_to_file(TEXTS, tmp_path / "a.npz", backbone=backbone, device="cpu")
    again = load_dataset(tmp_path / "a.npz")
    assert (again.fingerprint, again.revision) == (first.fingerprint, None)


def test_names_of_one_model_agree():
    assert full_name("facebook/dinov2-small@main") == "facebook/dinov2-small"
    pytest.importorskip("timm")
    assert full_name("timm/resnet18.a1_in1k") == "resnet18.a1_in1k"


def test_a_backbone_for_the_other_kind_of_sample_is_refused(text_model, images, tmp_path):
    saved(tmp_path, "Dinov2Model", **VISION)
    for source, backbone, message in [
        (images, f"local-dir:{text_model[1]}", "takes text, and the data holds images"),
        (TEXTS, f"local-dir:{tmp_path}", "takes images, and the data holds text"),
        (TEXTS, "pixels", "no model for text"),
        (images, str(tmp_path), "give local-dir:"),
    ]:
        with pytest.raises(UserError, match=message):
            load_dataset(source, backbone=backbone)


def test_code_pickles_and_missing_weights_are_refused(text_model, tmp_path):
    model = saved(tmp_path / "image", "Dinov2Model", **VISION)
    shutil.copytree(text_model[1], tmp_path / "text")
    config = json.loads((tmp_path / "image/config.json").read_text())
    own_code = {"model_type": "own", "auto_map": {"AutoConfig": "own.Own", "AutoModel": "own.Own"}}
    for file, content, message in [
        ("image/config.json", config | {"num_hidden_layers": 2}, "its weights lack"),
        ("image/config.json", config | own_code, "no code of its own"),
        ("text/modules.json", [{"idx": 0, "name": "0", "path": "", "type": "own.Own"}], "no code of its own"),
    ]:
        (tmp_path / file).write_text(json.dumps(content))
        (tmp_path / file).with_name("own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
        with pytest.raises(UserError, match=message):
            Encoder(f"local-dir:{(tmp_path / file).parent}")
    assert not (tmp_path / "ran").exists()
    (tmp_path / "image/model.safetensors").unlink()
    torch.save(model.state_dict(), tmp_path / "image/pytorch_model.bin")
    with pytest.raises(UserError, match="safetensors"):
        Encoder(f"local-dir:{tmp_path / 'image'}")


def test_a_missing_extra_or_download_is_explained(text_model, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(UserError, match="'text' extra"):
        Encoder(f"local-dir:{text_model[1]}")
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: 1 / 0)
    with pytest.raises(UserError, match=r"could not be downloaded.*Check its name"):
        Encoder("lab/model")


def real_encoder(name):
    try:
        return Encoder(name)
    except UserError as cause:
        if "Hugging Face" not in str(cause):
            raise
        pytest.skip(str(cause))


def commit_of(repository):
    return huggingface_hub.model_info(repository).sha


@pytest.mark.parametrize(
    "name", ["facebook/dinov2-small", "google/vit-base-patch16-224", "microsoft/resnet-50"]
)
@torch.no_grad()
def test_real_image_models_give_their_own_features(name, real_data):
    encoder = real_encoder(name)
    x = np.asarray(Image.open(real_data / "cifar100" / "test" / "apple.webp").convert("RGB"))[None, :32, :64]
    is_classifier = "dino" not in name
    auto = transformers.AutoModelForImageClassification if is_classifier else transformers.AutoModel
    expected = (classifier_input if is_classifier else pooled)(auto.from_pretrained(name), inputs(name, x))
    np.testing.assert_allclose(encoder(x), expected, atol=1e-3)
    assert (encoder.name, encoder.revision) == (name, commit_of(name))


def test_the_real_default_models_give_their_own_features_and_revisions(real_data):
    sentences = pytest.importorskip("sentence_transformers")
    encoder, texts = real_encoder(DEFAULT_TEXT_BACKBONE), ["Where is my card?", "Ça va", "long " * 600]
    expected = sentences.SentenceTransformer(DEFAULT_TEXT_BACKBONE, device="cpu").encode(texts)
    np.testing.assert_allclose(encoder(np.array(texts, object)), expected, atol=1e-5)
    assert encoder.revision == commit_of(DEFAULT_TEXT_BACKBONE)
    assert real_encoder(DEFAULT_BACKBONE).revision == commit_of(f"timm/{DEFAULT_BACKBONE}")
