import errno
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kenyon.data.files import write_atomically
from kenyon.leaderboard import store
from kenyon.leaderboard.errors import EntryError
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.store import entry_path, read_entries, read_entry, save_entry

JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(name=st.text(min_size=1, max_size=200), value=JSON_VALUES)
def test_any_name_and_setting_come_back_from_a_file_inside_the_folder(
    tmp_path_factory, class_entry, name, value
):
    folder = tmp_path_factory.mktemp("résultats du jour")
    entry = class_entry(name, params={"setting": value}, env=f"../{name[:20]}")
    path = save_entry(entry, folder)
    assert path.parent == folder
    assert read_entries(folder) == ([entry], [])


def test_settings_and_data_name_the_file_but_their_order_does_not(tmp_path, class_entry):
    def path(**changes):
        entry = class_entry(**{"params": {"a": 1, "b": 2}} | changes)
        return entry_path(tmp_path, entry.env, entry.agent)

    assert path() == path(params={"b": 2, "a": 1})
    others = [path(params={"a": 1, "b": 3}), path(data="x"), path(env_params={"k": 1}), path(name="NCM")]
    assert len({p.name.lower() for p in [path(), *others]}) == 5


def test_the_entry_with_most_seeds_survives_writers_in_any_order(tmp_path, class_entry):
    entries = [class_entry(scores=[0.5] * count) for count in (3, 9, 1, 5, 2, 8, 4)]
    with ThreadPoolExecutor(7) as pool:
        (path,) = set(pool.map(lambda entry: save_entry(entry, tmp_path), entries))
    assert len(read_entry(path).seeds) == 9


def test_a_broken_file_is_replaced_but_a_newer_format_is_not(tmp_path, class_entry):
    path = save_entry(class_entry(), tmp_path)
    path.write_text('{"schema": 1, "env"')
    assert read_entry(save_entry(class_entry(), tmp_path)) == class_entry()
    path.write_text('{"schema": 2}')
    with pytest.raises(EntryError, match="upgrade kenyon"):
        save_entry(class_entry(), tmp_path)
    assert path.read_text() == '{"schema": 2}'


def test_a_full_disk_keeps_the_old_file_and_leaves_nothing_else(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "entry.json"
    write_atomically(path, b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*entry\.json"):
        write_atomically(path, b"new")
    assert [(p, p.read_bytes()) for p in tmp_path.iterdir()] == [(path, b"old")]


@pytest.mark.parametrize(
    ("where", "value", "cause"),
    [
        (["schema"], 2, "schema 2 is newer"),
        (["schema"], 0, "schema"),
        (["surprise"], 1, "surprise"),
        (["agent", "name"], "x" * 201, "agent.name"),
        (["seeds"], [0, 1, 2, 3, 3], "listed twice"),
        (["seeds"], [0, 1, 2, 3, 4, 5], "one run for each"),
        (["runs"], [], "one run for each"),
        (["metrics"], {}, "lacks final_accuracy"),
        (["metrics", "final_accuracy", "mean"], 0.9, "given as 0.9, but that of the values is 0.5"),
        (["metrics", "final_accuracy", "mean"], float("nan"), "finite"),
        (["metrics", "final_accuracy", "ci95"], [0.499, 0.501], "ci95"),
        (["metrics", "final_accuracy", "ci95"], None, "ci95"),
        (["metrics", "final_accuracy"], {"mean": 1, "ci95": None, "values": [1]}, "1 values for 5 seeds"),
        (["metrics", "final_accuracy"], {"mean": 50, "ci95": [50, 50], "values": [50] * 5}, "fractions"),
        (["metrics", "memory_bytes"], {"mean": -1, "ci95": [-1, -1], "values": [-1] * 5}, "negative"),
        (["metrics", "seconds", "values"], [1e308, -1e308, 0, 0, 0], "seconds.values"),
        (["runs", 1, "accuracy_matrix"], [[1.0], [0.5]], "runs.1: accuracy_matrix needs"),
        (["runs", 0, "weights"], "../other.safetensors", "weights"),
        (["runs", 0, "weights"], "C:\\other.safetensors", "weights"),
        (["runs", 0, "weights"], "model.pkl", "weights"),
    ],
)
def test_an_inconsistent_entry_is_refused_by_name_with_the_cause(tmp_path, class_entry, where, value, cause):
    path = save_entry(class_entry(scores=[0.4, 0.45, 0.5, 0.55, 0.6]), tmp_path)
    record = part = json.loads(path.read_text())
    for key in where[:-1]:
        part = part[key]
    part[where[-1]] = value
    path.write_text(json.dumps(record))
    with pytest.raises(EntryError, match=f"{path.name}.*{cause}"):
        read_entry(path)


def test_bad_files_are_named_and_the_others_are_still_read(tmp_path, class_entry):
    good = save_entry(class_entry(), tmp_path / "deep" / "down")
    save_entry(class_entry("hidden"), tmp_path / ".progress")
    bad = {
        "empty": b"",
        "cut": good.read_bytes()[:200],
        "binary": b"\xff\xfe\0",
        "list": b"[]",
        "nested": b"[" * 10**5,
    }
    for name, data in bad.items():
        (tmp_path / f"{name}.json").write_bytes(data)
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(100 * store.MAX_ENTRY_BYTES)  # sparse: refused without being read
    (tmp_path / "dangling.json").symlink_to("nowhere")
    (tmp_path / "._finder.json").write_bytes(b"\0")
    entries, problems = read_entries(tmp_path)
    assert entries == [class_entry()]
    assert [line.partition(": ")[0] for line in problems] == [
        str(tmp_path / f"{name}.json") for name in sorted([*bad, "huge", "dangling"])
    ]
    assert any("too large: 3.2 GB; the limit is 32 MB" in line for line in problems)


def test_an_entry_saved_by_a_windows_editor_reads_the_same(tmp_path, class_entry):
    path = save_entry(class_entry("naïve"), tmp_path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert read_entry(path) == class_entry("naïve")


def test_the_published_json_schema_is_the_models():
    published = json.loads((store.PUBLISHED.parent / "entry.schema.json").read_text(encoding="utf-8"))
    assert published == Entry.model_json_schema(), "docs/entries.md says how to write it again"
