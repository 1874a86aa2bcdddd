import sys

import pytest

import kenyon
from kenyon.agents import registry
from kenyon.agents.registry import BUILT_IN, agent_name, load_agent, registered_names
from kenyon.envs import UserError

AGENT = "class Mine:\n  def learn(self, experience): pass\n  def act(self, observations, state): pass\n"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(registry, "_registered", {})


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_built_in_name_is_an_agent_for_its_task(name):
    if name.startswith("avalanche"):
        pytest.importorskip("avalanche")
    cls = load_agent(name)
    assert set(cls.tasks) == {BUILT_IN[name].task} and agent_name(cls) == name


def test_a_file_can_import_its_neighbours_and_is_read_afresh(tmp_path):
    folder = tmp_path / "mé thodes: v2"
    folder.mkdir()
    (folder / "neighbour_of_mine.py").write_text("RATE = 3")
    for factor in (1, 2):
        (folder / "json.py").write_text(
            f"{AGENT}  from neighbour_of_mine import RATE\n  RATE *= {factor}", "utf-8-sig"
        )
        assert 3 * factor == load_agent(f"{folder}/json.py:Mine").RATE
    assert agent_name(f"{folder}/json.py:Mine") == "json.py:Mine"
    assert hasattr(sys.modules["json"], "dumps")


def test_a_module_in_the_working_folder(tmp_path):
    (tmp_path / "module_of_mine.py").write_text(AGENT)
    assert agent_name(load_agent("module_of_mine:Mine")) == "module_of_mine:Mine"


def test_a_broken_plug_in_spoils_nothing_else(tmp_path, monkeypatch):
    (tmp_path / "plugged-1.dist-info").mkdir()
    (tmp_path / "plugged-1.dist-info/METADATA").write_text("Name: plugged\nVersion: 1")
    (tmp_path / "plugged-1.dist-info/entry_points.txt").write_text(
        "[kenyon.agents]\ngood = plugged_good:Mine\nbroken = plugged_broken:Mine\nncm = plugged_good:Mine\n"
        "malformed = not a target"
    )
    (tmp_path / "plugged_good.py").write_text(AGENT)
    (tmp_path / "plugged_broken.py").write_text("raise SystemExit('no licence')")
    monkeypatch.syspath_prepend(tmp_path)
    assert {"good", "broken"} <= set(registered_names())
    with pytest.raises(UserError, match="Importing plugged_broken failed: SystemExit: no licence"):
        load_agent("broken")
    with pytest.raises(UserError, match="not a target"):
        load_agent("malformed")
    assert load_agent("good").__name__ == "Mine" and load_agent("ncm").__name__ == "NCM"


def test_registering(tmp_path):
    (tmp_path / "a.py").write_text(AGENT)
    for cls in (load_agent("a.py:Mine"), load_agent("a.py:Mine")):
        kenyon.register_agent("mine", cls)
        assert load_agent("mine") is cls and agent_name(cls) == "mine"
    for name, wrong in (("ncm", cls), ("a:b", cls), ("instance", cls())):
        with pytest.raises(UserError):
            kenyon.register_agent(name, wrong)


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("", "mb-repaly", "Did you mean 'mb-replay'"),
        ("", "b.py:Mine", "There is no file b.py"),
        ("", "no_such_module:Mine", "No module named 'no_such_module'"),
        ("", ":", "Importing"),
        ("", "a.py:Mine", "there are none"),
        (AGENT, "a.py", "a.py:ClassName"),
        (AGENT, "a.py:mine", "Did you mean 'Mine'"),
        (AGENT[:20], "a.py:Mine", r"SyntaxError.*line 2"),
        (AGENT.replace("act", "predict"), "a.py:Mine", r"Add `def act\(self, observations, state\)`"),
        ("def Mine(): pass", "a.py:Mine", "not a class"),
    ],
)
def test_mistakes_are_named(text, name, message, tmp_path):
    (tmp_path / "a.py").write_text(text)
    with pytest.raises(UserError, match=message):
        load_agent(name)
