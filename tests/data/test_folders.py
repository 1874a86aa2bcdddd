import re
import shutil
import struct
import unicodedata
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from kenyon.data.datasets import load_dataset
from kenyon.data.errors import UserError
from kenyon.data.readers import folders, image_files, tree
from kenyon.data.readers import images as images_module
from kenyon.data.readers.images import decoded


def pixels(source):
    return load_dataset(source, backbone="pixels")


def read(paths):
    """The pixels of image files, in their order."""
    labels = np.arange(len(paths))
    return pixels({"train_x": paths, "train_y": labels, "test_x": paths, "test_y": labels}).train_x


def test_a_folder_equals_the_npz_of_its_images(image_folder, images, npz):
    folder, file = pixels(image_folder), pixels(npz(images))
    assert (folder.fingerprint, folder.classes) == (file.fingerprint, file.classes)
    assert folder.train_x.shape == (12, 3, 16, 16)
    for name in ("train_x", "train_y", "test_x", "test_y"):
        np.testing.assert_array_equal(getattr(folder, name), getattr(file, name), strict=True)


def test_an_untidy_folder_equals_the_tidy_one(image_folder, tmp_path, capsys):
    tidy = pixels(image_folder)
    ants = image_folder / "train" / "ant"
    (ants / "holiday").mkdir()
    for path, name in zip(
        sorted(ants.glob("*.png")), ["A.PNG", "b.Bmp", "c.tiff", "holiday/d.ppm"], strict=False
    ):
        Image.open(path).save(ants / name)
        path.unlink()
    for stray in ("ant/.DS_Store", "ant/._A.PNG", "ant/Thumbs.db", "labels.csv", ".git/x.png", "notes/a.txt"):
        (ants.parent / stray).parent.mkdir(exist_ok=True)
        (ants.parent / stray).write_text("not a picture")
    (ants / "holiday" / "back").symlink_to(ants)
    (ants.parent / "émeu").rename(ants.parent / unicodedata.normalize("NFD", "émeu"))
    (image_folder / "train").rename(image_folder / "Training")
    (image_folder / "test").rename(image_folder / "val")
    (image_folder / "test").mkdir()
    shutil.move(image_folder, tmp_path / "unzipped" / "inner")
    (tmp_path / "unzipped" / "__MACOSX").mkdir()

    untidy = pixels(tmp_path / "unzipped")
    assert (untidy.fingerprint, untidy.classes) == (tidy.fingerprint, tidy.classes)
    assert "notes, which has no images" in capsys.readouterr().err


def test_without_a_test_folder_each_class_gives_up_some(image_folder):
    shutil.rmtree(image_folder / "test")
    data = pixels(image_folder)
    assert data.test_y.tolist() == [0, 1, 2]
    assert np.bincount(data.train_y).tolist() == [4, 2, 3]
    assert pixels(image_folder / "train").fingerprint == data.fingerprint


def test_a_class_may_be_called_train(image_folder):
    root = image_folder / "train"
    (root / "ant").rename(root / "train")
    assert pixels(root).classes == ("bee", "train", "émeu")


def test_every_colour_mode(tmp_path):
    ramp = np.arange(0, 240, 20, dtype=np.uint8).reshape(3, 4)
    grey = Image.fromarray(ramp)
    forms = {f"{mode}.tif": grey.convert(mode) for mode in ("L", "LA", "RGBA", "CMYK")}
    forms |= {"palette.gif": grey, "deep.png": Image.fromarray(ramp.astype(np.uint16) * 257)}
    forms |= {"float.tif": Image.fromarray(ramp / np.float32(255))}
    for name, picture in forms.items():
        picture.save(tmp_path / name)
    np.testing.assert_array_equal(read([tmp_path / name for name in forms]), [[ramp] * 3] * len(forms))


def test_every_promised_format_is_read_by_the_oldest_pillow_that_we_allow(tmp_path):
    suffixes = ["png", "jpg", "jp2", "webp", "avif", "bmp", "gif", "tif", "tga", "ppm"]
    for suffix in suffixes:
        Image.new("RGB", (16, 16), (200, 100, 50)).save(tmp_path / f"a.{suffix}")
        np.testing.assert_allclose(decoded(tmp_path / f"a.{suffix}").mean((0, 1)), (200, 100, 50), atol=3)
    floor = re.search(r'"pillow>=([\d.]+)"', (Path(__file__).parents[2] / "pyproject.toml").read_text())[1]
    assert [*map(int, floor.split("."))] >= [11, 3]  # the first whose wheels hold an AVIF decoder


@pytest.mark.parametrize(
    ("suffix", "dtype", "low", "high"),
    [
        ("png", "u2", 0, 700),
        ("tif", "u2", 0, 4095),
        ("tif", "u2", 29000, 30000),
        ("tif", "i4", -1024, 3071),
        ("tif", "f4", 0, 1.02),
        ("tif", "f4", 0, 0.01),
        ("tif", "f4", 0, 255),
        ("tif", "f4", -3, 3),
    ],
)
def test_deep_grey_keeps_its_contrast_on_one_scale(tmp_path, suffix, dtype, low, high):
    ramp = np.linspace(0, 1, 256).reshape(16, 16)
    for name, brightness in {"bright": 1, "dim": 0.5}.items():
        values = low + (high - low) * brightness * ramp
        Image.fromarray(values.astype(dtype)).save(tmp_path / f"{name}.{suffix}")
    bright, dim = read([tmp_path / f"{name}.{suffix}" for name in ("bright", "dim")])[:, 0]
    np.testing.assert_allclose(bright, 255 * ramp, atol=6)
    np.testing.assert_allclose(dim, 127.5 * ramp, atol=6)


def test_a_stuck_pixel_does_not_set_the_scale(tmp_path):
    values = np.arange(0, 1024, 4, dtype=np.uint16).reshape(16, 16)
    values[0, 0] = 65535
    Image.fromarray(values).save(tmp_path / "a.png")
    assert len(np.unique(read([tmp_path / "a.png"] * 2))) > 250


def test_masks_of_zeros_and_ones_are_black_and_white(tmp_path):
    Image.fromarray(np.eye(4, dtype=np.uint8)).save(tmp_path / "a.png")
    np.testing.assert_array_equal(read([tmp_path / "a.png"] * 2)[0, 0], 255 * np.eye(4))


def test_dim_sixteen_bit_colour_is_refused(tmp_path):
    rows = b"".join(b"\0" + np.full(12, 700, ">u2").tobytes() for _ in range(4))
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", 4, 4, 16, 2, 0, 0, 0), b"IDAT" + zlib.compress(rows), b"IEND"]
    framed = (
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    with pytest.raises(UserError, match="16-bit colour"):
        read([tmp_path / "a.png"] * 2)


def test_transparency_lies_over_white(tmp_path):
    picture = Image.fromarray(np.random.default_rng(0).integers(256, size=(20, 20, 4), dtype=np.uint8))
    picture.save(tmp_path / "a.png")
    expected = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
    np.testing.assert_allclose(decoded(tmp_path / "a.png").astype(int), np.asarray(expected), atol=1)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_in_every_format(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = Image.fromarray(np.arange(128, dtype=np.uint8).reshape(8, 16))
    stored.save(tmp_path / "plain.png", exif=exif)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / "plain.png")))
    forms = {"a.png": {}, "a.jpg": {"quality": 98}, "a.webp": {"lossless": True}, "a.avif": {"quality": 100}}
    for name, options in (forms | {"a.tif": {}, "lzw.tif": {"compression": "tiff_lzw"}}).items():
        for mode in ("L", "RGB"):
            stored.convert(mode).save(tmp_path / name, exif=exif.tobytes(), **options)
            np.testing.assert_allclose(read([tmp_path / name] * 2)[0, 0].astype(int), upright, 0, 3, name)


@pytest.mark.parametrize(("order", "shape"), [(b"II", (30, 20)), (b"??", (20, 30))])
def test_odd_exif_data_does_not_refuse_an_image(tmp_path, order, shape):
    tags = struct.pack("<HHII", 274, 3, 1, 6) + struct.pack("<HHI4s", 282, 2, 3, b"72")  # a number as text
    exif = b"Exif\0\0" + order + b"*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    for suffix in ("jpg", "png"):
        Image.new("RGB", (30, 20)).save(tmp_path / f"a.{suffix}", exif=exif)
        assert read([tmp_path / f"a.{suffix}"] * 2).shape[2:] == shape


def test_mixed_sizes_become_one(image_folder):
    Image.new("RGB", (90, 40), (9, 8, 7)).save(image_folder / "test" / "bee" / "wide.png")
    data = pixels(image_folder)
    assert data.test_x.shape == (6, 3, 64, 64)
    assert sum((x.T == (9, 8, 7)).all() for x in data.test_x[data.test_y == 1]) == 1


@pytest.mark.parametrize("keep", [0, 10, 400])
def test_a_corrupt_image_is_named(image_folder, keep):
    pixels(image_folder)  # what is remembered from this run must not hide the damage
    path = image_folder / "train" / "bee" / "93.png"
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(UserError, match=r"Cannot read the image .*bee.93\.png"):
        pixels(image_folder)


def test_a_broken_link_is_named(image_folder):
    (image_folder / "train" / "bee" / "gone.jpg").symlink_to("nowhere")
    with pytest.raises(UserError, match=r"gone\.jpg"):
        pixels(image_folder)


def test_digests_are_remembered_until_a_file_changes(image_folder, monkeypatch):
    first = folders.read_image_folder(image_folder).fingerprint
    with monkeypatch.context() as patch:
        patch.delattr(image_files, "decoded")
        assert folders.read_image_folder(image_folder).fingerprint == first
    Image.new("RGB", (16, 16)).save(image_folder / "train" / "bee" / "93.png")
    assert folders.read_image_folder(image_folder).fingerprint != first


def test_damaged_digests_are_made_again(image_folder, cache, damage):
    first, (saved,) = pixels(image_folder), cache.glob("digests/*")
    for _ in damage(saved):
        assert pixels(image_folder).fingerprint == first.fingerprint


def test_pixels_need_no_writable_cache(image_folder, cache):
    cache.write_text("a file where the folder should be")
    assert len(pixels(image_folder).train_y) == 12


@pytest.mark.parametrize(
    ("module", "limit"),
    [(tree, "MAX_FILES"), (images_module, "MAX_PIXELS")],
)
def test_limits(image_folder, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 10)
    with pytest.raises(UserError, match=" over "):
        pixels(image_folder)
