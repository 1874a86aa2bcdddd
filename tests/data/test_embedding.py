import copy
import dataclasses
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import typer
from PIL import Image
from typer.testing import CliRunner

from kenyon.cli.embed import embed
from kenyon.data import DEFAULT_BACKBONE
from kenyon.data.backbones import embedding
from kenyon.data.backbones import network as backbone_module
from kenyon.data.backbones.network import Backbone, full_name, pretrained
from kenyon.data.cache import locked
from kenyon.data.datasets import DataSet, embed_to_file, load_dataset, read_samples
from kenyon.data.errors import UserError
from kenyon.data.files import replacing
from kenyon.data.samples import fingerprint_of

timm = pytest.importorskip("timm")


def untrained(name="test_resnet"):
    torch.manual_seed(0)
    network = timm.create_model(name, num_classes=0).eval()
    if not network.pretrained_cfg["fixed_input_size"]:
        network.pretrained_cfg["input_size"] = (3, 32, 32)
    for norm in network.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):  # a fresh one does nothing, and would hide a wrong fold
            for values in (norm.weight.data, norm.bias.data, norm.running_mean, norm.running_var):
                values.uniform_(0.5, 1.5)
            norm.running_mean -= 1
    return network


@torch.no_grad()
def plain_features(network, pictures):
    """Pillow resizes, and the network runs as timm built it."""
    config = network.pretrained_cfg
    resampling = timm.data.transforms.str_to_pil_interp(config["interpolation"])
    resized = [Image.fromarray(x).resize(config["input_size"][1:], resampling) for x in pictures]
    batch = (np.stack(resized) / 255 - config["mean"]) / config["std"]
    return network(torch.tensor(batch, dtype=torch.float32).permute(0, 3, 1, 2)).numpy()


def error(a, b):
    return np.linalg.norm(a - b) / np.linalg.norm(b)


@pytest.fixture
def loads(monkeypatch):
    """Stands an untrained network in for the hub, and lists the names asked for."""
    names = []
    monkeypatch.setattr(backbone_module, "pretrained", lambda name: names.append(name) or untrained())
    monkeypatch.setattr(backbone_module, "_has_bfloat16", lambda device: False)
    return names


@pytest.mark.parametrize("bfloat16", [False, True])
@pytest.mark.parametrize(
    "name", ["test_resnet", "test_efficientnet", "test_nfnet", "test_convnext", "test_vit"]
)
def test_the_fast_network_agrees_with_the_plain_one(name, bfloat16, images, monkeypatch):
    monkeypatch.setattr(backbone_module, "_has_bfloat16", lambda device: bfloat16)
    network, x = untrained(name), images["test_x"]
    expected = plain_features(copy.deepcopy(network), x)
    backbone = Backbone(network, images["train_x"][:2])
    assert error(backbone(x), expected) < (0.05 if bfloat16 else 0.01)
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in backbone.network.modules())


@pytest.mark.parametrize("name", ["test_resnet", "test_vit"])
def test_a_gpu_gives_the_same_features(name, cuda, images):
    network, x = untrained(name), images["test_x"]
    expected = plain_features(copy.deepcopy(network), x)
    backbone = Backbone(network, images["train_x"][:2], cuda)
    assert error(backbone(x), expected) < 0.05 and next(backbone.network.parameters()).is_cuda


def test_a_fold_that_changes_the_features_is_dropped(images):
    class Shortcut(torch.nn.Sequential):
        def forward(self, x):
            x = self[0](x)
            return (self[1](x) - x).mean((2, 3))

    source = untrained()
    network = Shortcut(source.conv1[0], source.conv1[1])
    network.pretrained_cfg, x = source.pretrained_cfg, images["test_x"]
    assert error(Backbone(network, x)(x), plain_features(network, x)) < 0.05


def test_mixed_sizes_keep_their_features_and_labels(image_folder, loads):
    large = np.random.default_rng(1).integers(256, size=(150, 90, 3), dtype=np.uint8)
    Image.fromarray(large).save(image_folder / "test" / "bee" / "large.png")
    data, paths = load_dataset(image_folder), [file.path for file in read_samples(image_folder).x[12:]]
    expected = plain_features(untrained(), [np.asarray(Image.open(path)) for path in paths])
    distances = np.linalg.norm(data.test_x[:, None] - expected, axis=2)
    assert distances.argmin(axis=1).tolist() == list(range(6))
    assert error(data.test_x, expected) < 0.01
    assert [data.classes[y] for y in data.test_y] == [path.parent.name for path in paths]


def test_each_recipe_is_embedded_once_in_any_form(image_folder, images, npz, loads):
    folder, file = load_dataset(image_folder), load_dataset(npz(images))
    assert folder.fingerprint == file.fingerprint == "dc51ea897894f514"  # a change orphans published entries
    other = load_dataset(image_folder, backbone="resnet18")
    assert other.fingerprint == load_dataset(image_folder, backbone="resnet18.a1_in1k").fingerprint
    assert other.fingerprint != folder.fingerprint
    assert loads == [DEFAULT_BACKBONE, "resnet18.a1_in1k"]


@pytest.mark.parametrize("interpolation", ["bicubic", "lanczos", "bilinear"])
@pytest.mark.parametrize("side", [16, 100])
def test_images_are_resized_as_timm_resizes_them(interpolation, side, monkeypatch):
    monkeypatch.setattr(backbone_module, "_has_bfloat16", lambda device: False)
    network = untrained()
    network.pretrained_cfg |= {"interpolation": interpolation, "crop_pct": 1.0}
    x = np.random.default_rng(0).integers(256, size=(2, side, side, 3), dtype=np.uint8)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    expected = torch.stack([transform(Image.fromarray(image)) for image in x])
    backbone = Backbone(network, x)
    backbone.network = torch.nn.Sequential(torch.nn.Flatten())
    backbone.network.register_parameter("unused", torch.nn.Parameter(torch.zeros(1)))
    np.testing.assert_allclose(backbone(x), expected.flatten(1), atol=0.02)  # one grey level


def test_the_interpolation_is_part_of_the_fingerprint(image_folder, loads):
    bilinear, bicubic = (load_dataset(image_folder, backbone=f"resnet18.{tag}_in1k") for tag in ("tv", "a1"))
    images = read_samples(image_folder).fingerprint
    for data, mode in [(bilinear, "bilinear"), (bicubic, "bicubic")]:
        recipe = f"whole image, backbone's mean and deviation, antialiased {mode} resize to its input size"
        assert data.fingerprint == fingerprint_of(images, data.backbone, recipe)


def test_a_chosen_interpolation_replaces_the_backbones_own(image_folder, loads, tmp_path):
    def made(interpolation, backbone="resnet18.a1_in1k"):
        options = {"backbone": backbone, "device": "cpu", "interpolation": interpolation}
        return embed_to_file(image_folder, tmp_path / "out.npz", **options)

    bicubic, bilinear, own = map(made, ("bicubic", "bilinear", None))
    assert own.fingerprint == bicubic.fingerprint != bilinear.fingerprint
    assert not np.allclose(bicubic.train_x, bilinear.train_x)
    for mistake in (["nearest"], ["bilinear", "facebook/dinov2-small"]):
        with pytest.raises(UserError, match="bilinear or bicubic"):
            made(*mistake)


@pytest.mark.filterwarnings("ignore:Mapping deprecated")
@pytest.mark.parametrize(
    "name",
    ["tv_resnet50", "vit_base_patch16_224_in21k", "ssl_resnet18", "mobilenetv3_large_100_miil", "resnet18"],
)
def test_an_old_name_means_the_weights_that_timm_gives_it(name):
    with torch.device("meta"):
        config = timm.create_model(name).pretrained_cfg
    assert full_name(name) == f"{config['architecture']}.{config['tag']}"


def test_every_name_of_one_model_gives_one_fingerprint(image_folder, loads):
    names = ["resnet18", "hf-hub:timm/resnet18.a1_in1k", "hf_hub:timm/resnet18.a1_in1k@main"]
    found = {
        (data.backbone, data.fingerprint) for data in (load_dataset(image_folder, backbone=n) for n in names)
    }
    assert len(found) == len(loads) == 1


@pytest.mark.parametrize(
    ("name", "options", "width"),
    [
        ("test_resnet", {"in_chans": 1}, 96),
        ("test_vit", {"global_pool": ""}, 64),
        ("test_resnet", {"global_pool": ""}, 96),
    ],
)
def test_grey_and_unpooled_backbones_give_features(image_folder, tmp_path, name, options, width):
    network = timm.create_model(name, num_classes=0, **options).eval()
    network.pretrained_cfg["input_size"] = (options.get("in_chans", 3), 160, 160)
    timm.models.save_for_hf(network, tmp_path, model_args=options, safe_serialization=True)
    written = embed_to_file(
        image_folder, tmp_path / "out.npz", backbone=f"local-dir:{tmp_path}", device="cpu"
    )
    assert load_dataset(tmp_path / "out.npz").train_x.shape == written.train_x.shape == (12, width)
    assert len(np.unique(written.train_x, axis=0)) == 12


def test_a_backbone_for_other_channels_is_explained(images):
    network = untrained()
    network.pretrained_cfg["input_size"] = (13, 32, 32)
    with pytest.raises(UserError, match="asks for 13 channels"):
        Backbone(network, images["test_x"])


def test_features_refuse_any_backbone_that_did_not_make_them(image_folder, tmp_path, loads):
    out = tmp_path / "out.npz"
    embed_to_file(image_folder, out, backbone="resnet18.a1_in1k", device="cpu")
    assert load_dataset(out, backbone="hf-hub:timm/resnet18.a1_in1k").backbone == "resnet18.a1_in1k"
    plain = {"train_x": np.eye(768)[:4], "train_y": [0, 0, 1, 1]}
    for source, backbone in [(out, DEFAULT_BACKBONE), (out, "pixels"), (plain, DEFAULT_BACKBONE)]:
        with pytest.raises(UserError, match="cannot apply"):
            load_dataset(source, backbone=backbone)
    embed_to_file(image_folder, out, backbone=DEFAULT_BACKBONE, device="cpu")
    with pytest.raises(UserError, match="cannot apply"):
        load_dataset(out, backbone="resnet18")  # which is resnet18.a1_in1k
    could_be = load_dataset(plain | {"train_x": np.eye(512)[:4]}, backbone=DEFAULT_BACKBONE)
    assert could_be.backbone is None and "does not say" in could_be.description


def test_a_damaged_cache_is_made_again(image_folder, cache, loads, damage):
    expected = load_dataset(image_folder)
    for saved in [*cache.glob("embeddings/*.npy"), *cache.glob("backbones/*")]:
        for _ in damage(saved, places=6):
            again = load_dataset(image_folder)
            assert again.fingerprint == expected.fingerprint
            np.testing.assert_array_equal(again.train_x, expected.train_x)


def test_a_damaged_unfinished_chunk_is_made_again(image_folder, cache, loads, damage, monkeypatch):
    monkeypatch.setattr(embedding.shutil, "rmtree", lambda _: None)
    expected, (chunk,) = load_dataset(image_folder), cache.glob("embeddings/*.unfinished/*")
    for _ in damage(chunk, places=4):
        chunk.parent.with_suffix(".npy").unlink()
        np.testing.assert_array_equal(load_dataset(image_folder).train_x, expected.train_x)


def test_copies_of_an_image_get_the_same_features_in_any_batch(images, loads, monkeypatch):
    monkeypatch.setattr(Backbone, "__call__", lambda _, x: np.random.default_rng().random((len(x), 4), "f"))
    images["test_x"][0] = images["train_x"][0]
    assert load_dataset(images).overlap == 1


def test_an_embedded_file_keeps_name_domains_and_groups(images, tmp_path, loads):
    images |= {
        "train_domain": ["ink", "oil"] * 6,
        "test_domain": ["oil"] * 5,
        "train_group": np.arange(12) // 2,
    }
    direct = embed_to_file(
        DataSet("bugs", lambda: images), tmp_path / "a.npz", backbone="resnet18", device="cpu"
    )
    saved = load_dataset(tmp_path / "a.npz")
    assert (saved.name, saved.domains) == ("bugs", ("ink", "oil"))
    np.testing.assert_equal(dataclasses.asdict(saved), dataclasses.asdict(direct))


def test_a_file_in_the_first_format_keeps_its_fingerprint():
    data = load_dataset(Path(__file__).parent / "first-format.npz", backbone=DEFAULT_BACKBONE)
    assert (data.fingerprint, data.backbone) == ("ebd9f80e1effc9dd", DEFAULT_BACKBONE)
    assert (data.classes, data.train_x.shape, data.test_y.tolist()) == (("a", "b"), (2, 512), [0, 1])


def test_a_local_model_is_known_by_its_weights_and_not_by_its_path(image_folder, tmp_path):
    network, results = untrained(), []
    for name, shift in [("a", 0), ("b", 0), ("a", 1)]:
        (tmp_path / name).mkdir(exist_ok=True)
        network.bn1.bias.data += shift
        timm.models.save_for_hf(network, tmp_path / name, safe_serialization=True)
        results.append(load_dataset(image_folder, backbone=f"local-dir:{tmp_path / name}"))
    first, moved, retrained = results
    assert first.fingerprint == moved.fingerprint != retrained.fingerprint
    assert error(first.test_x, retrained.test_x) > 0.1
    assert str(tmp_path) not in first.backbone


def test_memory_stays_flat_as_a_folder_grows(tmp_path, loads):
    peaks, side = [], 200
    for count in (20, 20, 200):  # the first run pays for imports
        root = tmp_path / str(len(peaks))
        for number in range(count):
            (root / str(number % 2)).mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (side, side), (number, len(peaks), 0)).save(root / f"{number % 2}/{number}.bmp")
        tracemalloc.start()
        load_dataset(root)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 0.1 * 180 * side * side * 3


def test_a_cached_embedding_needs_neither_torch_nor_timm(image_folder, loads):
    load_dataset(image_folder)
    code = (
        "import sys, pathlib; from kenyon.data.datasets import load_dataset;"
        "load_dataset(pathlib.Path(sys.argv[1])); print({'torch', 'timm'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, image_folder], text=True).strip() == "set()"


def test_an_interrupted_embedding_goes_on_where_it_stopped(image_folder, cache, loads, monkeypatch):
    monkeypatch.setattr(embedding, "CHUNK", 4)
    expected, (saved,) = load_dataset(image_folder), cache.glob("embeddings/*.npy")
    saved.write_bytes(saved.read_bytes()[:200])  # a damaged cache is made again
    call, done, allowed = Backbone.__call__, [], threading.Semaphore(2)

    def counted(self, batch):
        if not allowed.acquire(blocking=False):
            raise KeyboardInterrupt
        done.extend(batch)
        return call(self, batch)

    monkeypatch.setattr(Backbone, "__call__", counted)
    with pytest.raises(KeyboardInterrupt):
        load_dataset(image_folder)
    allowed.release(100)
    np.testing.assert_array_equal(load_dataset(image_folder).train_x, expected.train_x)
    assert len(done) == len(set(done)) == 17
    assert not list(cache.glob("embeddings/*.unfinished"))


def test_two_callers_at_once_embed_once(image_folder, loads):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(load_dataset, [image_folder] * 2)
    np.testing.assert_array_equal(first.train_x, second.train_x)
    assert len(loads) == 1


def test_the_lock_holds_off_another_process(tmp_path):
    code = (
        "import sys, pathlib, kenyon.data.cache as c\nwith c.locked(pathlib.Path(sys.argv[1])): print('in')"
    )
    with locked(tmp_path / "item"):
        other = subprocess.Popen(
            [sys.executable, "-c", code, tmp_path / "item"], stdout=-1, stderr=-1, text=True
        )
        assert "Waiting for another process" in other.stderr.readline()
        assert other.poll() is None
    assert other.communicate(timeout=60)[0] == "in\n"


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "item").write_text("old")
    with pytest.raises(ZeroDivisionError), replacing(tmp_path / "item") as file:
        file.write(b"half")
        raise ZeroDivisionError
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_results_and_torchs_threads_do_not_change_with_the_thread_count(image_folder, loads, monkeypatch):
    monkeypatch.setattr(embedding, "CHUNK", 4)
    before, results = torch.get_num_threads(), []
    for threads in (3, 1):
        monkeypatch.setenv("KENYON_CACHE", str(image_folder / f".cache{threads}"))
        torch.set_num_threads(threads)
        results.append(load_dataset(image_folder).train_x)
        assert torch.get_num_threads() == threads
    torch.set_num_threads(before)
    np.testing.assert_array_equal(*results)


def test_embed_writes_a_file_that_stands_for_the_images(image_folder, tmp_path, npz, loads):
    app, out = typer.Typer(), tmp_path / "new folder" / "features.npz"
    app.command()(embed)
    result = CliRunner().invoke(app, [str(image_folder), "--backbone", "resnet18", "--out", str(out)])
    assert "12 training and 5 test samples, 3 classes" in result.stdout
    direct = load_dataset(image_folder, backbone="resnet18")
    for saved in (load_dataset(out), load_dataset(out, backbone="resnet18")):
        assert saved.backbone == direct.backbone == "resnet18.a1_in1k"
        assert (saved.fingerprint, saved.classes) == (direct.fingerprint, direct.classes)
        np.testing.assert_array_equal(saved.test_x, direct.test_x)
    with pytest.raises(UserError, match="cannot apply"):
        load_dataset(out, backbone="resnet50")
    edited = dict(np.load(out))
    edited["train_x"] *= 2
    assert load_dataset(npz(edited)).fingerprint != direct.fingerprint
    assert load_dataset(npz(edited)).backbone is None


def test_embed_refuses_before_it_works(image_folder, images, npz, tmp_path, loads):
    file, features = npz(images), npz({"train_x": np.eye(4), "train_y": [0, 0, 1, 1]}, "features.npz")
    for source, out, message in [
        (file, file, "holds the images"),
        (file, tmp_path / "out.csv", r"ends in \.npz"),
        (file, file / "out.npz", "Cannot write"),
        (features, tmp_path / "out.npz", "already holds features"),
    ]:
        with pytest.raises(UserError, match=message):
            embed_to_file(source, out, backbone=DEFAULT_BACKBONE, device="cpu")
    assert not loads


def test_mistakes_are_explained(image_folder, cache, loads, monkeypatch):
    with pytest.raises(UserError, match="device 'gpu'"):
        load_dataset(image_folder, device="gpu")
    with pytest.raises(UserError, match=r"Did you mean 'resnet18\.tv_in1k'"):
        full_name("resnet18.tv_in1")
    with (
        monkeypatch.context() as patch,
        pytest.raises(UserError, match=r"could not be loaded.*check the network"),
    ):
        patch.setattr(timm, "create_model", lambda *_, **__: (_ for _ in ()).throw(ConnectionError("down")))
        pretrained("resnet18")
    with monkeypatch.context() as patch, pytest.raises(UserError, match="'vision' extra"):
        patch.setitem(sys.modules, "timm", None)
        load_dataset(image_folder, backbone="resnet18")
    assert not list(cache.glob("embeddings/*.npy"))
    monkeypatch.setenv("KENYON_CACHE", str(next(image_folder.rglob("*.png"))))
    with pytest.raises(UserError, match="Set KENYON_CACHE"):
        load_dataset(image_folder)


def test_real_images_give_the_independently_computed_features(real_data):
    try:
        network = pretrained(DEFAULT_BACKBONE)
    except UserError as cause:
        pytest.skip(str(cause))
    reference = np.load(real_data / "cifar100-resnet18.npz")
    mosaics = [
        Image.open(real_data / "cifar100" / "test" / f"{name}.webp") for name in reference["classes"][::7]
    ]
    x = np.stack([np.asarray(mosaic.convert("RGB"))[:32, :32] for mosaic in mosaics])
    backbone, expected = Backbone(network, x[:2]), reference["test_x"][::700].astype(np.float32)
    in_float32 = next(backbone.network.parameters()).dtype == torch.float32
    assert error(backbone(x), expected) < (0.001 if in_float32 else 0.025)


@pytest.mark.parametrize(("seconds_a_batch", "told"), [(0.1, None), (24, "5 minutes"), (900, "3.1 hours")])
def test_a_long_embedding_is_announced_before_it_starts(seconds_a_batch, told, loads, monkeypatch, capsys):
    clock = iter([0, seconds_a_batch])
    monkeypatch.setattr(embedding, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
    x = np.random.default_rng(0).integers(256, size=(100, 8, 8, 3), dtype=np.uint8)
    load_dataset({"x": x, "y": np.arange(100) % 2}, backbone="vit_base_patch16_224.augreg_in21k")
    notice = capsys.readouterr().err.rpartition("Embedding 100 images")[0]
    assert (f"about {told}" in notice and f"backbone={DEFAULT_BACKBONE}" in notice) if told else not notice


def test_embed_keeps_the_domains_of_folders(tmp_path, image_folder, loads):
    for split, domain in ("train", "photo"), ("test", "sketch"):
        (image_folder / split).rename(image_folder / domain)
    embed(str(image_folder), tmp_path / "out.npz", domains=True)
    stored, direct = load_dataset(tmp_path / "out.npz"), load_dataset(image_folder, by_domain=True)
    assert (stored.domains, stored.fingerprint) == (("photo", "sketch"), direct.fingerprint)
    assert np.array_equal(stored.train_domain, direct.train_domain) and len(loads) == 1
