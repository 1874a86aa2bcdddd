import shutil
import unicodedata

import numpy as np
import pytest
from PIL import Image

from kenyon.data.datasets import load_dataset
from kenyon.data.errors import UserError
from kenyon.data.readers import folders
from kenyon.data.readers import images as images_module
from kenyon.data.readers.images import pixels_of


def pixels(source):
    return load_dataset(source, backbone="pixels")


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
    forms["float.tif"] = Image.fromarray(ramp / np.float32(255))
    for name, picture in forms.items():
        picture.save(tmp_path / name)
        np.testing.assert_array_equal(pixels_of(tmp_path / name), np.dstack([ramp] * 3), name, strict=True)


def test_transparency_lies_over_white(tmp_path):
    picture = Image.fromarray(np.random.default_rng(0).integers(256, size=(20, 20, 4), dtype=np.uint8))
    picture.save(tmp_path / "a.png")
    expected = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
    np.testing.assert_allclose(pixels_of(tmp_path / "a.png").astype(int), np.asarray(expected), atol=1)


@pytest.mark.parametrize(("suffix", "tolerance"), [("png", 0), ("jpg", 3)])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, -1)])
def test_exif_rotation(tmp_path, suffix, tolerance, orientation, turns):
    upright = np.dstack([np.arange(128, dtype=np.uint8).reshape(8, 16)] * 3)
    exif = Image.Exif()
    exif[0x0112] = orientation
    for name in ("a/1", "a/2", "b/1"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
    Image.fromarray(np.rot90(upright, turns)).save(tmp_path / f"a/1.{suffix}", exif=exif, quality=98)
    Image.fromarray(upright + 1).save(tmp_path / "a/2.png")
    Image.fromarray(upright).save(tmp_path / "b/1.png")
    np.testing.assert_allclose(pixels_of(tmp_path / f"a/1.{suffix}").astype(int), upright, atol=tolerance)
    assert pixels(tmp_path).train_x.shape[1:] == (3, 8, 16)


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
        patch.delattr(folders, "pixels_of")
        assert folders.read_image_folder(image_folder).fingerprint == first
    Image.new("RGB", (16, 16)).save(image_folder / "train" / "bee" / "93.png")
    assert folders.read_image_folder(image_folder).fingerprint != first


def test_pixels_need_no_writable_cache(image_folder, cache):
    cache.write_text("a file where the folder should be")
    assert len(pixels(image_folder).train_y) == 12


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([], "no class folders"),
        (["1.png", "2.png"], "no class folders"),
        (["train/1.png", "test/2.png"], "no class folders"),
        (["test/a/1.png", "test/b/2.png"], "no train/"),
        (["a/1.png", "a/2.png"], "at least two classes"),
        (["train/a/1.png", "train/b/2.png", "test/c/3.png"], r"no training samples: \['c'\]"),
    ],
)
def test_bad_layouts_are_explained(tmp_path, files, message):
    root = tmp_path / "root"
    root.mkdir()
    for shade, name in enumerate(files):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), shade).save(root / name)
    with pytest.raises(UserError, match=message):
        pixels(root)


@pytest.mark.parametrize(
    ("module", "limit"),
    [(folders, "MAX_FILES"), (images_module, "MAX_PIXELS"), (images_module, "MAX_PIXEL_BYTES")],
)
def test_limits(image_folder, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 10)
    with pytest.raises(UserError, match=" over "):
        pixels(image_folder)
