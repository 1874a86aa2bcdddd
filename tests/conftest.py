import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KENYON_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def cuda():
    if not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("there is no GPU")
    return "cuda"


@pytest.fixture(scope="session")
def real_data():
    if "KENYON_TEST_DATA" not in os.environ:
        pytest.skip("KENYON_TEST_DATA does not name a folder of real data")
    return Path(os.environ["KENYON_TEST_DATA"]).resolve()
