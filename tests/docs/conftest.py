import importlib
from pathlib import Path

import pytest


def script(name):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "docs")
        return importlib.import_module(name)


@pytest.fixture(scope="session")
def build_results():
    return script("build_results")


@pytest.fixture(scope="session")
def publish():
    return script("publish")
