import errno
import json
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kenyon.data.files import write_atomically
from kenyon.leaderboard import store
from kenyon.leaderboard.errors import EntryError
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.store import read_entries, read_entry, save_entry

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


@pytest.mark.parametrize(
    "other",
    [
        {"params": {"a": 2}},
        {"data": "x"},
        {"env_params": {"k": 1}},
        {"name": "NCM"},
        {"agent": {"code": "v2"}},
        {"agent": {"code": "v2"}, "scores": [0.5]},
        {"agent": {"version": 2}},
        {"protocol_version": 2},
        {"scores": [0.9] * 5},
        {"scores": [0.9]},
        {"scores": [0.5] * 4 + [0.6] * 6},
        {"scores": [np.arange(10) % 2] * 5},
        {"seeds": range(3, 8)},
        {"memory": 1},
        {"unranked": "a cause"},
        {"provenance": {"threads": 2}},
        {"provenance": {"device": "cuda"}},
        {"provenance": {"versions": {"torch": "3"}}},
    ],
    ids=lambda other: "-".join(other),
)
def test_no_entry_replaces_another_result(tmp_path, class_entry, other):
    entries = [class_entry(), class_entry(**other)]
    paths = [save_entry(entry, tmp_path) for entry in entries]
    assert [read_entry(path) for path in paths] == entries
    assert paths[0].name.lower() != paths[1].name.lower()
    assert [save_entry(entry, tmp_path) for entry in entries] == paths


def test_one_result_is_one_file_with_all_its_seeds_suite_runs_and_weights(tmp_path, class_entry):
    (tmp_path / "old0.safetensors").touch()
    save_entry(
        class_entry(scores=[0.5] * 2, params={"a": 1, "b": 2}, weights="old", suite_runs=["x"]), tmp_path
    )
    save_entry(class_entry(scores=[0.5], params={"a": 1, "b": 2}, seeds=[4], suite_runs=["y"]), tmp_path)
    path = save_entry(class_entry(params={"b": 2, "a": 1}, seconds=9, suite_runs=["x", "z"]), tmp_path)
    entry = read_entry(path)
    assert list(tmp_path.glob("*.json")) == [path]
    assert [run.weights for run in entry.runs] == ["old0.safetensors", "old1.safetensors", None, None, None]
    assert (sorted(entry.suite_runs), entry.metrics["seconds"].mean) == (["x", "y", "z"], 9)
    again = read_entry(save_entry(class_entry(params={"a": 1, "b": 2}, seconds=3, weights="new"), tmp_path))
    assert (again.metrics["seconds"].mean, again.runs[0].weights) == (3, "new0.safetensors")
    assert (tmp_path / "old0.safetensors").exists()


def test_saving_reads_only_the_files_of_the_same_program(tmp_path, class_entry, monkeypatch):
    paths = [save_entry(class_entry(params={"k": k}), tmp_path) for k in range(5)]
    read = []
    monkeypatch.setattr(store, "read_entry", lambda path: read.append(path) or read_entry(path))
    save_entry(class_entry(params={"k": 3}), tmp_path)
    assert read == [paths[3]]


def test_the_entry_with_most_seeds_survives_writers_in_any_order(tmp_path, class_entry):
    entries = [class_entry(scores=[0.5] * count) for count in (3, 9, 1, 5, 2, 8, 4)]
    with ThreadPoolExecutor(7) as pool:
        (path,) = set(pool.map(lambda entry: save_entry(entry, tmp_path), entries))
    assert len(read_entry(path).seeds) == 9


@pytest.mark.parametrize("text", ['{"schema": 1, "env"', '{"schema": 3}'])
def test_a_file_that_cannot_be_read_is_left_as_it_is(tmp_path, class_entry, text):
    path = save_entry(class_entry(), tmp_path)
    path.write_text(text)
    assert read_entry(save_entry(class_entry(), tmp_path)) == class_entry()
    assert path.read_text() == text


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
        (["schema"], 3, "schema 3 is newer"),
        (["schema"], 0, "schema"),
        (["surprise"], 1, "surprise"),
        (["agent", "name"], "x" * 201, "agent.name"),
        (["seeds"], [0, 1, 2, 3, 3], "listed twice"),
        (["seeds"], [0, 1, 2, 3, 4, 5], "one run for each"),
        (["runs"], [], "one run for each"),
        (["metrics"], {}, "lacks final_accuracy"),
        (["metrics", "final_accuracy", "mean"], 0.9, "is 0.9, but its values give 0.5"),
        (["metrics", "final_accuracy", "mean"], float("nan"), "finite"),
        (["metrics", "final_accuracy", "ci95"], [0.499, 0.501], "ci95"),
        (["metrics", "final_accuracy", "ci95"], None, "ci95"),
        (["metrics", "final_accuracy"], {"mean": 1, "ci95": None, "values": [1]}, "1 values for 5 seeds"),
        (["metrics", "final_accuracy"], {"mean": 50, "ci95": [50, 50], "values": [50] * 5}, "fractions"),
        (
            ["metrics", "memory_bytes"],
            {"mean": -1, "ci95": [-1, -1], "values": [-1] * 5},
            "but its run gives 1000",
        ),
        (["metrics", "final_accuracy"], {"mean": 1, "ci95": [1, 1], "values": [1] * 5}, "its run gives 0.4"),
        (["metrics", "final_accuracy", "ci95"], [0.401838, 0.598162], "ci95"),  # the seeds' interval alone
        (["runs", 0, "correct"], "////", "its run gives 1"),
        (["runs", 0, "correct"], "AA==", "one bit for each"),
        (["runs", 0, "correct"], "é!", "runs.0"),
        (["runs", 0, "correct"], None, "all or none"),
        (["runs", 0, "tested"], 24, "add up"),
        (["runs", 0, "test_sizes"], [0, 0], "add up"),
        (["runs", 0, "accuracy_matrix"], None, "either"),
        (["protocol", "name"], "scenes", "not those of the protocol"),
        (["protocol", "ranked_by"], "luck", "must describe luck"),
        (["metrics", "seconds", "values"], [1e308, -1e308, 0, 0, 0], "seconds.values"),
        (["runs", 1, "accuracy_matrix"], [[1.0], [0.5]], "runs.1: accuracy_matrix needs"),
        (["runs", 0, "weights"], "../other.safetensors", "weights"),
        (["runs", 0, "weights"], "C:\\other.safetensors", "weights"),
        (["runs", 0, "weights"], "model.pkl", "weights"),
    ],
)
def test_an_inconsistent_entry_is_refused_by_name_with_the_cause(tmp_path, class_entry, where, value, cause):
    path = save_entry(class_entry(scores=[np.arange(20) < right for right in range(8, 13)]), tmp_path)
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
