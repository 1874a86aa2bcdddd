import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kenyon.data.datasets import load_dataset
from kenyon.data.errors import UserError
from kenyon.data.readers.tables import csv_files, rows
from kenyon.data.readers.tables import table as table_module
from kenyon.data.readers.tables.reading import read_rows


@pytest.fixture
def frame():
    x = np.random.default_rng(0).normal(size=(30, 3))
    return pd.DataFrame(x, columns=["a", "b", "c"]).assign(label=["ant", "bee", "émeu"] * 10)


@pytest.fixture
def csv(tmp_path):
    def save(content, name="data.csv"):
        text = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return save


def as_arrays(frame):
    return load_dataset({"x": frame[["a", "b", "c"]].to_numpy(), "y": frame["label"].tolist()})


def assert_same(data, expected):
    for name in ("fingerprint", "classes", "domains", "train_x", "test_x", "test_y", "train_group"):
        np.testing.assert_array_equal(getattr(data, name), getattr(expected, name), name)


@pytest.mark.parametrize("seed", range(16))
def test_the_same_samples_are_the_same_from_every_source(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(table_module, "_batch_rows", lambda _: 37)
    monkeypatch.setattr(csv_files, "MAX_ROW_BYTES", 1500)
    rng = np.random.default_rng(seed)
    x = (rng.normal(size=(120, 4)) * 10.0 ** rng.integers(-30, 30, 4)).astype(rng.choice(["f4", "f8"]))
    x[5] = x[6]
    label = rng.choice([-2, -1, 2, 10] if seed % 2 else ["b", "A", "é", "10"], 120)
    marks = {"label": label, "domain": rng.choice(["ink", "oil"], 120), "group": np.arange(120) // 4}
    marks = {name: values for name, values in marks.items() if name == "label" or rng.random() < 0.6}
    arrays = {"x": x} | marks
    if seed % 4 > 1:
        marks["split"] = np.repeat(["Train", "val", "TEST"], [80, 20, 20])
        sides = {"train": slice(80), "test": slice(100, None)}
        arrays = {f"{side}_{name}": v[part] for side, part in sides.items() for name, v in arrays.items()}
    frame = (
        pd.DataFrame(x, columns=list("abcd"))
        .assign(**{name.title(): v for name, v in marks.items()})
        .sample(frac=1, random_state=0)
    )
    frame.to_csv(tmp_path / "a.csv")
    frame.to_csv(tmp_path / "a.tsv.gz", sep="\t", decimal=",", index=False)
    frame.to_parquet(tmp_path / "a.parquet")
    in_lists = pd.DataFrame(marks | {"embedding": list(x)}).astype({"label": "category"})
    expected = load_dataset(arrays)
    for source in (frame, in_lists, {"x": x} | marks, expected, *tmp_path.glob("a.*")):
        assert_same(load_dataset(source), expected)


@pytest.mark.parametrize(
    "save",
    [
        lambda f: "\ufeff" + f.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n"),
        lambda f: "sep=;\n" + f.to_csv(index=False, sep=";"),
        lambda f: "Labelled, as of May\nMy data,,,\n\n" + f.to_csv(index=False),
        lambda f: f.to_csv(index=False).replace("\n", "\n,,,\n\n"),
        lambda f: f.to_csv(index=False).replace("\n", ",,\n"),
        lambda f: f.to_csv(index=False).replace(",", " , "),
        lambda f: f.to_csv(index=False, quoting=1, decimal=",", lineterminator="\r"),
        lambda f: f.rename(columns=str.upper)[["LABEL", "A", "B", "C"]],
    ],
)
def test_a_file_that_has_been_through_a_spreadsheet_is_the_same(save, frame, csv):
    assert_same(load_dataset(csv(save(frame))), as_arrays(frame))


def test_labels_stay_as_they_were_written_and_truth_is_a_number(csv):
    labels = ["007", "7", "NA", "None", "1.0", "TRUE", "nan", "2024-01-02"]
    path = csv("wet,label\n" + "".join(f"{word},{name}\n" for name in labels for word in ("TRUE", "False")))
    data, plain = load_dataset(path), read_rows(path)
    assert data.classes == tuple(sorted(labels)) and "'007' and '7' are read as two" in data.description
    assert plain.labels.tolist() == np.repeat(labels, 2).tolist() and plain.x[:, 0].tolist() == [1, 0] * 8


def test_labels_that_pandas_made_floats_are_the_same_classes(frame, csv):
    whole = frame.assign(label=[1, 2, 10] * 10)
    floats = whole.astype({"label": float})
    assert {load_dataset(s).fingerprint for s in (floats, csv(floats))} == {as_arrays(whole).fingerprint}


@pytest.mark.parametrize(
    "name", ["id", "PassengerId", "sample_ID", "Unnamed: 0", "index", "Row No.", "#", ""]
)
def test_an_id_column_is_left_out_and_named(name, frame, csv, capsys):
    data = load_dataset(csv(frame.assign(**{name: range(30)})))
    assert_same(data, as_arrays(frame))
    assert "left out" in data.description and name in capsys.readouterr().err


@pytest.mark.parametrize("name", ["body_mass_index", "no2", "humid", "Level", "valid"])
def test_a_feature_that_sounds_like_an_id_is_kept(name, frame):
    assert_same(load_dataset(frame.rename(columns={"a": name})), as_arrays(frame))


@pytest.mark.parametrize(
    "count", [np.arange(30), np.arange(30) * 7 % 30 + 500, np.arange(30) % 15, np.arange(30)[::-1] ** 2]
)
def test_a_running_count_is_refused_until_the_user_decides(count, frame):
    counted = frame.assign(specimen=count)
    with pytest.raises(UserError, match=r"'specimen' looks like a row number.*ignore_columns=specimen"):
        load_dataset(counted)
    assert_same(load_dataset(counted, ignore_columns="specimen"), as_arrays(frame))
    assert load_dataset(counted.assign(id=count), input_columns="*").train_x.shape[1] == 4


def test_scattered_ids_and_repeated_ones_get_a_note(frame):
    codes = np.random.default_rng(0).choice(10**6, 30, replace=False)
    notes = load_dataset(frame.assign(code=codes, patient_id=np.arange(30) // 3)).description
    assert "'code' is a feature, but could be an id" in notes and "group_column=patient_id" in notes


def test_settings_name_the_columns_and_groups_stay_whole(frame, csv):
    patient = np.arange(30) // 3
    path = csv(frame.rename(columns={"label": "Species"}).assign(patient_id=patient, remark="fine", d=0.5))
    named = {"label_column": "species", "group_column": "patient_id"}
    for choice in ({"ignore_columns": "remark, d"}, {"input_columns": ["a", "b", "c"]}):
        data = load_dataset(path, **named, **choice)
        patient_of = dict(zip(frame["a"].astype("f4"), patient, strict=True))
        train, test = ({patient_of[value] for value in x[:, 0]} for x in (data.train_x, data.test_x))
        assert (len(train), len(test), train & test, data.train_x.shape[1]) == (8, 2, set(), 3)


def test_a_split_that_cuts_a_group_is_refused_and_arrays_get_a_note(frame):
    marks = {"split": ["train"] * 20 + ["test"] * 10, "group": np.arange(30) // 3}
    with pytest.raises(UserError, match="group '6' is in both"):
        load_dataset(frame.assign(**marks))
    assert "in whole groups" in load_dataset(frame.assign(**marks), ignore_columns="split").description
    arrays = {"x": frame[["a", "b"]], "y": frame["label"]} | marks
    assert "shares 1 of its groups" in load_dataset(arrays).description


def test_a_dict_gives_each_split_its_own_table(frame, csv):
    expected = load_dataset(frame.assign(split=["train"] * 21 + ["test"] * 9))
    test = frame[21:][["c", "label", "a", "b"]]
    data = load_dataset({"train": csv(frame[:21]), "test": test, "unsupervised": frame[["a"]]})
    assert_same(data, expected)
    assert "left out 'unsupervised'" in data.description
    with pytest.raises(UserError, match="test split differs"):
        load_dataset({"train": frame, "test": test.drop(columns="a")})


def test_paths_of_images_are_relative_to_the_table(image_folder):
    files = [path.relative_to(image_folder) for path in image_folder.rglob("*.png")]
    frame = pd.DataFrame([(str(f).replace("/", "\\"), *f.parts[:2], 16) for f in files])
    frame.columns = ["photo", "split", "label", "width"]
    frame.to_csv(image_folder / "list.csv", index=False)
    frame.to_parquet(image_folder / "list.parquet")
    expected = load_dataset(image_folder, backbone="pixels")
    absolute = frame.assign(photo=[image_folder / file for file in files])
    for source in (image_folder / "list.csv", image_folder / "list.parquet", absolute):
        data = load_dataset(source, backbone="pixels")
        assert_same(data, expected)
        assert "not used: 'width'" in data.description
    (image_folder / files[3]).unlink()
    with pytest.raises(UserError, match=f"Cannot read the image .*{files[3].name}"):
        load_dataset(absolute, backbone="pixels")


def test_plain_rows_keep_their_order_and_need_no_second_class(csv):
    texts = ['b, "quoted"', "007", "two\nlines ", "NA"]
    plain = read_rows(csv(pd.DataFrame({"Text": texts, "label": "one"})))
    assert (plain.x.tolist(), plain.labels.tolist(), plain.inputs) == (texts, ["one"] * 4, ["Text"])
    assert read_rows(csv("q,label\nhi,a\n"), input_columns="q").x.tolist() == ["hi"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,label\n", "no rows"),
        ("a,label\n.5,é\n".encode("utf-16"), "not UTF-8"),
        ("a,label\n.5,é\n".encode("latin-1"), "not UTF-8"),
        ("a,kind\n.5,x\n", "No column is called label, among 'a', 'kind'.*label_column"),
        ("a,a,label\n.5,.5,x\n", "Two columns are called 'a'"),
        ("a,label,Label\n.5,x,x\n", "Both 'label' and 'Label'"),
        ("id,label\n1,x\n", "No column of features"),
        ("Title\na,label\n.5,x\n\n.5, \n", "Row 5 is empty in the column 'label'"),
        ("a,b,label\n.5,1,x\n.5,,y\n", "Row 3 is empty in the column 'b'"),
        ("a,b,label\n.5,1,x\n.5,N/A,y\n", "Row 3 has 'N/A' in the column 'b'.*ignore_columns=b"),
        ("a,label\n1e39,x\n", "Row 2 has '1e39'"),
        ("Title\na,label\n.5,x\n0,5,y\n", "Row 4 has 3 cells, and the header in row 2 has 2"),
        ("a;label\n1,234;x\n12;y\n", "decimals or thousands"),
        ("a;label\n1.234;x\n12;y\n", "decimals or thousands"),
        ("a;label\n1,5;x\n1.234;y\n", "Row 3 has '1.234'.*decimal comma"),
        ("a,label,split\n.5,x,0\n.6,y,1\n", r"splits are called \['0', '1'\]"),
        ("a,label,split\n.5,x,test\n.6,y,test\n", "must be train"),
        ("a,file,label\n.5,gone.png,x\n", "gone.png, which does not exist.*ignore_columns=file"),
        ("text,file,label\nhi,a.png,x\n", "could be any of 'file', 'text'"),
        ("text,label\nhi,x\n,y\n", "Row 3 is empty in the column 'text'"),
        ("a,label\n.5,x\n.6,x\n", "at least two classes"),
    ],
)
def test_bad_files_are_explained(content, message, csv):
    with pytest.raises(UserError, match=message):
        load_dataset(csv(content))


def test_a_quote_that_swallows_rows_is_pointed_out(csv):
    path = csv('label\ttext\na\tfine\nb\t"never closed\na\tlost\n', "a.tsv")
    assert read_rows(path).notes == ["row 3 has a cell of several lines: check its quotes"]


def test_other_mistakes_are_explained(frame, csv):
    ragged = pd.DataFrame({"e": [[0.5, 1], [0.5]], "label": ["a", "b"]})
    for source, columns, message in [
        (frame, {"label_column": "lable"}, "Did you mean 'label'"),
        (frame, {"labels": "a"}, "Unknown setting"),
        (frame.assign(label=[np.nan, 1, 2] * 10), {}, "Row 0 is empty in the column 'label'"),
        (frame.assign(when=pd.Timestamp(2020, 1, 1)), {}, "in the column 'when'"),
        (ragged, {}, "Row 1 has .* needs 2 finite numbers"),
        ({"text": ["a"], "label": ["a", "b"]}, {}, "differ in length"),
        (csv(frame, "a.parquet"), {}, "Cannot read .* as a table"),
        (csv(gzip.compress(frame.to_csv().encode())[:200], "a.csv.gz"), {}, "Cannot read .* as a table"),
        (csv(frame, "a.xlsx"), {}, "Save its sheet as CSV"),
        (Path("missing.csv"), {}, "does not exist"),
        ("digits", {"label_column": "a"}, "not a table"),
        ([1, 2], {}, "not a list"),
    ]:
        with pytest.raises(UserError, match=message):
            load_dataset(source, **columns)


@pytest.mark.parametrize(
    ("module", "limit"),
    [
        (rows, "MAX_ROWS"),
        (rows, "MAX_INPUT_BYTES"),
        (csv_files, "MAX_FILE_BYTES"),
        (csv_files, "MAX_ROW_BYTES"),
    ],
)
def test_limits_are_refused(module, limit, frame, csv, monkeypatch):
    monkeypatch.setattr(module, limit, 20)
    with pytest.raises(UserError, match=r"Use a part of it|A row is over"):
        load_dataset(csv(frame))


def test_damage_to_a_file_never_crashes(frame, tmp_path, damage):
    frame.to_csv(tmp_path / "a.csv")
    frame.to_parquet(tmp_path / "a.parquet")
    refused = 0
    for path in tmp_path.glob("a.*"):
        for _ in damage(path, places=40):
            try:
                assert len(load_dataset(path).classes) > 1
            except UserError:
                refused += 1
    assert refused > 20
