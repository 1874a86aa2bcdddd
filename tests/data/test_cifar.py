"""torchvision's real CIFAR readers, pointed at small archives of the official layout on loopback."""

import hashlib
import pickle
import shutil
import socket
import sys
from types import SimpleNamespace

import pytest

from kenyon.data.datasets import load_dataset
from kenyon.data.errors import UserError
from kenyon.data.sets import archives

datasets = pytest.importorskip("torchvision.datasets")


def pixels(source):
    return load_dataset(source, backbone="pixels")


@pytest.fixture(params=["cifar10", "cifar100"])
def cifar(request, tmp_path, images, npz, monkeypatch):
    reader = getattr(datasets, request.param.upper())
    folder = tmp_path / "root" / reader.base_folder
    folder.mkdir(parents=True)
    images |= {key: images[key].repeat(2, 1).repeat(2, 2) for key in ("train_x", "test_x")}

    def write(name, content):
        (folder / name).write_bytes(pickle.dumps(content))
        return hashlib.md5((folder / name).read_bytes()).hexdigest()

    for split in ("train", "test"):
        name = getattr(reader, f"{split}_list")[0][0]
        rows = images[f"{split}_x"].transpose(0, 3, 1, 2).reshape(-1, 3072)[::-1]
        labels = {
            "labels" if request.param == "cifar10" else "fine_labels": images[f"{split}_y"][::-1].tolist()
        }
        monkeypatch.setattr(reader, f"{split}_list", [[name, write(name, {"data": rows} | labels)]])
    names = write(reader.meta["filename"], {reader.meta["key"]: images["classes"].tolist()})
    monkeypatch.setitem(reader.meta, "md5", names)
    shutil.make_archive(tmp_path / "official", "gztar", folder.parent, folder.name)
    archive = tmp_path / "official.tar.gz"
    monkeypatch.setattr(reader, "tgz_md5", hashlib.md5(archive.read_bytes()).hexdigest())
    return SimpleNamespace(
        name=request.param,
        folder=folder,
        archive=archive,
        fingerprint=pixels(npz(images)).fingerprint,
        host=lambda address: monkeypatch.setattr(reader, "url", f"{address}/cifar.tar.gz"),
    )


def test_a_download_equals_the_npz_and_is_then_kept(cifar, serve, capsys, monkeypatch):
    cifar.host(serve(lambda _: (200, cifar.archive.read_bytes())))
    data = pixels(cifar.name)
    assert (data.fingerprint, data.classes) == (cifar.fingerprint, ("ant", "bee", "émeu"))
    assert capsys.readouterr().out == ""
    assert socket.getdefaulttimeout() is None
    monkeypatch.setitem(sys.modules, "torchvision.datasets", None)
    assert pixels(cifar.name).fingerprint == cifar.fingerprint


def test_a_damaged_cache_is_downloaded_again(cifar, serve, cache, damage):
    cifar.host(serve(lambda _: (200, cifar.archive.read_bytes())))
    first = pixels(cifar.name)
    for _ in damage(cache / f"{cifar.name}.npz", places=6):
        again = pixels(cifar.name)
        assert (again.fingerprint, again.train_x.tobytes()) == (first.fingerprint, first.train_x.tobytes())


@pytest.mark.parametrize("fault", ["cut off", "missing", "silent", "certificate"])
def test_a_failed_download_caches_nothing_and_a_local_copy_loads(
    cifar, serve, cache, fault, request, monkeypatch
):
    whole = cifar.archive.read_bytes()
    reply = {"cut off": (200, whole[:500], len(whole)), "missing": (404, b""), "certificate": (200, whole)}
    certificate = request.getfixturevalue("certificate") if fault == "certificate" else None
    cifar.host(serve(lambda _: reply.get(fault), certificate))
    monkeypatch.setattr(archives, "TIMEOUT", 0.2)
    with pytest.raises(UserError, match=r"(?s)download of cifar.*give it as --data"):
        pixels(cifar.name)
    assert [path for path in cache.iterdir() if path.suffix != ".lock"] == []
    assert pixels(cifar.archive).fingerprint == cifar.fingerprint


def test_unpacked_archives(cifar):
    assert pixels(cifar.folder.parent).fingerprint == cifar.fingerprint
    assert pixels(cifar.folder.rename(cifar.folder.with_name("renamed"))).fingerprint == cifar.fingerprint


def test_only_official_files_are_unpickled(cifar, monkeypatch):
    monkeypatch.delattr(pickle, "load")
    for path in (cifar.archive, *cifar.folder.iterdir()):
        path.write_bytes(path.read_bytes() + b"x")
    with pytest.raises(UserError, match="not a whole copy"):
        pixels(cifar.archive)
    with pytest.raises(UserError, match="differ from"):
        pixels(cifar.folder)
