import gzip
import hashlib

import numpy as np
import pytest

from kenyon.data.datasets import load_dataset
from kenyon.data.errors import UserError

MNIST = pytest.importorskip("torchvision.datasets").MNIST


def idx(array):
    header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    return gzip.compress(header + array.tobytes(), mtime=0)


@pytest.mark.parametrize("is_whole", [True, False])
def test_a_download_is_its_arrays_or_is_refused(is_whole, serve, monkeypatch):
    x, y = np.random.default_rng(0).integers(256, size=(2, 6, 28, 28), dtype=np.uint8), np.uint8([0, 1] * 3)
    files = dict(zip(dict(MNIST.resources), map(idx, (x[0], y, x[1], y)), strict=True))
    address = serve(lambda request: (200, files[request.path[1:]][: None if is_whole else -5]))
    monkeypatch.setattr(MNIST, "resources", [(name, hashlib.md5(b).hexdigest()) for name, b in files.items()])
    monkeypatch.setattr(MNIST, "mirrors", [f"{address}/"])
    if not is_whole:
        with pytest.raises(UserError, match="download of mnist failed"):
            load_dataset("mnist", backbone="pixels")
        return
    expected = load_dataset({"train_x": x[0], "train_y": y, "test_x": x[1], "test_y": y}, backbone="pixels")
    assert load_dataset("mnist", backbone="pixels").fingerprint == expected.fingerprint
