"""Format 1 opens whole: the fixtures, and every entry that was released in it."""

import io
import json
import subprocess
import tarfile
from pathlib import Path

import pytest

from kenyon.leaderboard.errors import EntryError
from kenyon.leaderboard.ranking import rank, references_of
from kenyon.leaderboard.reports.frame import load_entries
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.store import read_entry, save_entry
from kenyon.leaderboard.text import format_score

FORMAT_1 = Path(__file__).parent / "format-1"
DIGITS = FORMAT_1 / "SplitDigits-v0_ncm_e9a8bfab1a8f.json"
RELEASE = "b1da6f4"


@pytest.fixture(scope="module")
def released():
    """The raw JSON of each entry that was published in format 1."""
    command = ["git", "archive", RELEASE, "leaderboard/entries"]
    archive = subprocess.run(command, cwd=FORMAT_1.parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this copy's history lacks the commit {RELEASE}, which holds the released entries")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        return [json.load(files.extractfile(file)) for file in files if file.name.endswith(".json")]


def holds(new, old):
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items() if key != "schema")
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old, strict=True))
    return new == old


def edited(command="kenyon run", params=None, **env):
    raw = json.loads(DIGITS.read_text())
    raw["env"] |= env
    raw["env"]["params"] |= params or {}
    raw["provenance"]["command"] = command
    return raw


def test_every_released_entry_opens_with_all_that_it_held_and_again_as_format_2(released):
    assert len(released) == 222
    for raw in released:
        entry = Entry.model_validate(raw)
        assert holds(json.loads(entry.model_dump_json()), raw)
        assert Entry.model_validate_json(entry.model_dump_json()) == entry
        assert (entry.format, entry.agent.version, entry.env.other_data, entry.suite_runs) == (
            2,
            1,
            False,
            [],
        )
        assert "± 0.000" not in format_score(entry)


def test_the_released_entries_keep_their_tables_and_none_hides_another(released):
    def released_key(env):
        params = {k: v for k, v in env["params"].items() if k not in ("budget", "patience", "backbone")}
        return json.dumps([env["id"], params, env["data"]])

    tables = rank(map(Entry.model_validate, released))
    keys = [{released_key(entry.env.model_dump()) for entry in table.entries} for table in tables]
    assert sorted(key for of_table in keys for key in of_table) == sorted(
        {released_key(r["env"]) for r in released}
    )
    assert all(len(of_table) == 1 for of_table in keys)
    assert not any(table.left_out for table in tables)


@pytest.mark.parametrize("path", sorted(FORMAT_1.glob("*.json")), ids=lambda path: path.name[:12])
def test_a_fixture_opens_and_saves_with_all_that_it_held(path, tmp_path):
    assert holds(json.loads(save_entry(read_entry(path), tmp_path).read_text()), json.loads(path.read_text()))


def test_the_stored_interval_stays_and_the_one_shown_counts_the_test_set():
    assert read_entry(DIGITS).metrics["final_accuracy"].margin == 0
    row = load_entries(FORMAT_1).set_index("agent").loc["ncm"]
    # Agresti and Coull's interval for 318 of 355: the normal one for 320 of 359.
    assert (row.final_accuracy_low, row.final_accuracy_high) == pytest.approx((0.8592, 0.9236), abs=1e-4)
    assert row.test_size == 355


def test_it_shares_a_table_with_a_new_run_that_has_more_settings(class_entry):
    old = read_entry(DIGITS)
    params = old.env.params | {"backbone": None, "shots": None}
    new = class_entry("slda", data=old.env.data, about={"params": params})
    assert [len(table.rows) for table in rank([old, new])] == [2]


def test_what_was_changed_comes_from_the_defaults_of_the_time_and_the_command():
    entry = Entry.model_validate(
        edited("kenyon run e ncm --set 'features=root' --threads 2", {"experiences": 2})
    )
    assert (entry.env.changed, entry.agent.changed) == ({"experiences": 2}, {"features": "root"})
    assert (entry.provenance.device, entry.provenance.threads) == ("cpu", 2)
    assert Entry.model_validate(edited("kenyon run 'unclosed")).agent.changed == {}


@pytest.mark.parametrize(
    ("classes", "experiences", "changed"), [(10, 5, False), (3, 3, False), (10, 3, True)]
)
def test_own_data_had_five_experiences_or_one_a_class(classes, experiences, changed):
    raw = edited("kenyon run --data DATA", {"experiences": experiences}, id="kenyon/ClassIncremental-v0")
    for run in raw["runs"]:
        del run["class_order"][classes:]
    env = Entry.model_validate(raw).env
    assert (bool(env.changed), env.other_data) == (changed, False)


@pytest.mark.parametrize(
    ("command", "data", "params", "other", "lines"),
    [
        ("kenyon run --data DATA", "a056a9cf1a18881e", {}, False, [0.35, 0.15]),
        ("kenyon run", "another backbone", {}, False, [0.35, 0.15]),
        ("kenyon run --data DATA", "noise", {}, True, []),
        ("kenyon run", "x", {"experiences": 1}, False, [0.58, 0.37]),
        ("kenyon run", "x", {"experiences": 10}, False, []),
        ("kenyon run", "x", {"split": "validation"}, False, []),
    ],
)
def test_the_papers_lines_belong_to_the_papers_task_and_data(command, data, params, other, lines):
    raw = edited(command, {"experiences": 25} | params, id="kenyon/SplitCIFAR100-v0", data=data)
    entry = Entry.model_validate(raw)
    assert (entry.env.other_data, [line.value for line in references_of([entry])]) == (other, lines)


def test_a_large_matrix_stays_whole():
    raw = edited()
    for run in raw["runs"]:
        run["accuracy_matrix"] = [[0.5] * count for count in range(1, 151)]
        run["test_sizes"] = [2] * 150
    half = {"mean": 0.5, "ci95": [0.5, 0.5], "values": [0.5, 0.5]}
    raw["metrics"] = {"final_accuracy": half, "memory_bytes": raw["metrics"]["memory_bytes"]}
    assert holds(Entry.model_validate(raw).model_dump(mode="json"), raw)


@pytest.mark.parametrize("path", sorted(FORMAT_1.glob("*.json")), ids=lambda path: path.name[:12])
def test_no_figure_that_follows_from_the_runs_can_be_edited(path, tmp_path):
    for name in json.loads(path.read_text())["metrics"].keys() - {"passes", "seconds", "frames_trained"}:
        raw = json.loads(path.read_text())
        value = 99.0 if name in ("r_max", "memory_bytes") else 1.0
        raw["metrics"][name] = {"mean": value, "ci95": [value, value], "values": [value, value]}
        (tmp_path / "edited.json").write_text(json.dumps(raw))
        with pytest.raises(EntryError, match=f"{name} of seed 0 is {value:g}, but its run gives"):
            read_entry(tmp_path / "edited.json")


@pytest.mark.parametrize("part", ["env", "agent", "runs", "provenance", "metrics", "seeds"])
@pytest.mark.parametrize("value", [None, [], [1], {}, "text"])
def test_a_malformed_old_entry_is_refused_without_a_traceback(tmp_path, part, value):
    (tmp_path / "old.json").write_text(json.dumps(edited() | {part: value}))
    with pytest.raises(EntryError, match="not a valid entry"):
        read_entry(tmp_path / "old.json")
