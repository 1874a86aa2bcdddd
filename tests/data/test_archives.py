"""PACS, ImageNet-R and CUB, as small archives of the official layouts on loopback."""

import hashlib
import itertools
import shutil
import tarfile
from types import SimpleNamespace

import pytest
from PIL import Image

from kenyon.data.datasets import DATA_SETS, load_dataset
from kenyon.data.errors import DownloadError, UserError
from kenyon.data.sets import archives, cub, imagenet_r, pacs

pytest.importorskip("torchvision")

LAYOUTS = {
    "pacs": (pacs, "gztar", "Homework3-PACS-d586a6c", ["PACS/photo/{}", "PACS/sketch/{}"], ("dog", "house")),
    "imagenet-r": (imagenet_r, "tar", "imagenet-r", ["{}"], ("n01443537", "n01484850")),
    "cub200": (cub, "gztar", "CUB_200_2011", ["images/{}"], ("001.Albatross", "002.Auklet")),
}


def pixels(source, **options):
    return load_dataset(source, backbone="pixels", **options)


@pytest.fixture(params=LAYOUTS)
def small(request, tmp_path, monkeypatch):
    module, packing, top, places, classes = LAYOUTS[name := request.param]
    folder, files = tmp_path / "root" / top, []
    for serial, (place, label, number) in enumerate(itertools.product(places, classes, range(5))):
        files.append(folder / place.format(label) / f"{number}.png")
        files[-1].parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (4, 4), (classes.index(label), number, 100 + serial)).save(files[-1])
    (folder / "README.txt").write_text("About")
    if module is cub:  # images 0 and 3 of each class are for tests
        numbered = list(enumerate(files, 1))
        (folder / "images.txt").write_text("".join(f"{n} {f.parent.name}/{f.name}\n" for n, f in numbered))
        sides = (f"{n} {int(f.stem not in '03')}\n" for n, f in reversed(numbered))
        (folder / "train_test_split.txt").write_text("".join(sides))
        (folder.parent / "attributes.txt").write_text("1 has_bill_shape")
    archive = tmp_path / shutil.make_archive(tmp_path / "official", packing, folder.parent)
    if module.ARCHIVE.md5:
        monkeypatch.setitem(vars(module.ARCHIVE), "md5", hashlib.md5(archive.read_bytes()).hexdigest())
    monkeypatch.setitem(vars(module.ARCHIVE), "url", "unset")
    monkeypatch.setitem(vars(DATA_SETS[name]), "images", DATA_SETS[name].images and len(files))
    return SimpleNamespace(
        name=name,
        folder=folder,
        archive=archive,
        classes=classes,
        host=lambda address: monkeypatch.setitem(vars(module.ARCHIVE), "url", f"{address}/archive"),
    )


def test_a_download_equals_the_users_copy_and_is_then_kept(small, serve, capsys):
    small.host(serve(lambda _: (200, small.archive.read_bytes())))
    data = pixels(small.name)
    assert data.classes == small.classes and (data.train_x[:, 0, 0, 0] == data.train_y).all()
    assert len(data.test_y) == (2 if small.name == "imagenet-r" else 4)
    assert data.domains == (("photo", "sketch") if small.name == "pacs" else ())
    assert pixels(small.folder.parent, by_domain=bool(data.domains)).fingerprint == data.fingerprint
    small.host(serve(lambda _: (404, b"")))
    assert pixels(small.name).fingerprint == data.fingerprint
    assert capsys.readouterr().out == ""
    # These few images do not have the checksum of PACS.
    assert data.name == (None if small.name == "pacs" else small.name)


@pytest.mark.parametrize("fault", ["cut off", "cut off unannounced", "missing", "a web page"])
def test_a_failed_download_caches_nothing(small, serve, cache, fault):
    whole = small.archive.read_bytes()
    half = whole[: len(whole) // 2]
    replies = {"cut off": (200, half, len(whole)), "missing": (404, b""), "a web page": (200, b"<html>")}
    small.host(serve(lambda _: replies.get(fault, (200, half))))
    with pytest.raises(DownloadError, match=rf"(?s)download of {small.name} failed.*give it as --data"):
        pixels(small.name)
    assert [path for path in cache.iterdir() if path.suffix != ".lock"] == []


@pytest.mark.parametrize("small", ["imagenet-r", "cub200"], indirect=True)
def test_an_official_archive_is_read_as_data_unless_it_is_damaged(small):
    data = pixels(small.archive)
    assert (data.name, data.fingerprint) == (small.name, pixels(small.folder).fingerprint)
    small.archive.write_bytes(small.archive.read_bytes()[:-1])
    with pytest.raises(UserError, match="not a whole copy"):
        pixels(small.archive)


@pytest.mark.parametrize("small", ["cub200"], indirect=True)
def test_cub_keeps_its_official_split_and_a_part_of_it_is_not_cub(small):
    assert sorted(pixels(small.folder).test_x[:, 1, 0, 0]) == [0, 0, 3, 3]
    names, sides = small.folder / "images.txt", small.folder / "train_test_split.txt"
    names.write_text(names.read_text().partition("\n")[2])
    with pytest.raises(UserError, match="do not give each image a split"):
        pixels(small.folder)
    sides.write_text(sides.read_text().removesuffix("1 0\n"))
    assert pixels(small.folder).name is None


def test_an_archive_writes_nothing_outside_its_folder(tmp_path):
    with tarfile.open(tmp_path / "archive.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo("../escaped"))
    with pytest.raises(tarfile.OutsideDestinationError):
        archives._unpack(tmp_path / "archive.tar", tmp_path)
    assert not (tmp_path / "escaped").exists()
