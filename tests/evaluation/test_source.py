import importlib
import sys

import pytest

from kenyon.agents.registry import load_agent
from kenyon.evaluation.running.source import agent_source

FILES = {
    "__init__.py": "from .unrelated import *",
    "agent.py": "from .base import Base\nclass Agent(Base):\n  def learn(self, e): from .late import STEP",
    "base.py": "import numpy\nfrom hashed.rule import RATE\nclass Base:\n  def act(self, x, state): pass",
    "rule.py": "RATE = 1",
    "late.py": "STEP = 1",
    "model.py": "def make(): return 1",
    "unrelated.py": "OTHER = 1",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    folder = tmp_path / "hashed"
    folder.mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    importlib.invalidate_caches()
    yield folder
    forget_package()


def forget_package():
    for name in [name for name in sys.modules if name.partition(".")[0] == "hashed"]:
        del sys.modules[name]


@pytest.mark.parametrize(
    ("file", "addition", "changes"),
    [
        ("agent.py", "X = 2", True),
        ("base.py", "X = 2", True),
        ("rule.py", "X = 2", True),
        ("late.py", "X = 2", True),
        ("model.py", "X = 2", True),
        ("unrelated.py", "X = 2", False),
        ("rule.py", "\n\n# a comment", False),
    ],
)
def test_the_hash_covers_what_the_agent_is_built_from(package, file, addition, changes):
    sources = []
    for text in (FILES[file], f"{FILES[file]}\n{addition}"):
        (package / file).write_text(text)
        forget_package()
        sources.append(agent_source(load_agent("hashed.agent:Agent"), ["hashed.model:make"]))
    assert all(source.complete for source in sources) and (sources[0] != sources[1]) == changes


def test_an_edit_that_was_not_reloaded_passes_for_neither_version(package):
    old = load_agent("hashed.agent:Agent")
    before = agent_source(old)
    (package / "agent.py").write_text(FILES["agent.py"] + "\nX = 2")
    stale = agent_source(old)
    after = agent_source(importlib.reload(sys.modules["hashed.agent"]).Agent)
    assert before.complete and after.complete and not stale.complete and not agent_source(old).complete
    assert len({before.digest, stale.digest, after.digest}) == 3


def test_the_hash_ignores_the_folder_and_docstrings(agent_file):
    plain = agent_file("class Agent(Means):\n  rate = 1", "a.py")
    described = agent_file("class Agent(Means):\n  'What it does.'\n  rate = (1)", "b.py")
    assert agent_source(load_agent(plain)) == agent_source(load_agent(described))


def test_a_class_with_no_file_is_hashed_by_its_bytecode_and_never_trusted():
    sources = []
    for rate in (1, 2):
        namespace = {"__name__": "notebook"}
        exec(f"class Agent:\n  def learn(self, e): return {rate}", namespace)
        sources.append(agent_source(namespace["Agent"]))
    assert sources[0].digest != sources[1].digest and not sources[0].complete
