import io
import json
import logging
import re
import tarfile
import traceback

import numpy as np
import pandas as pd
import pytest

from kenyon.data import download
from kenyon.data.connectome import csv_files, export
from kenyon.data.connectome.csv_files import CONNECTIONS, NEURONS
from kenyon.data.connectome.load import load_connectome
from kenyon.data.connectome.neuprint_server import TOKEN_VARIABLE
from kenyon.data.connectome.service import NeuPrint
from kenyon.data.errors import UserError

# An untyped fragment, a neuron outside the mushroom body and a KC→KC connection are there to be dropped.
TABLES = {
    NEURONS: """bodyId,type,instance
5813000002,KCab-c,KCab-c_R
11,KCa'b'-m,KCa'b'-m_R
12,KCg-d,
20,MBON07,MBON07(a1)_R
30,PAM11,PAM11(a1)_R
40,DA1_lPN,DA1_lPN_R
41,M_lvPNm25,"M_lvPNm25, ""odd""_R"
50,,
60,EPG,EPG_R
""",
    CONNECTIONS: """bodyId_pre,bodyId_post,weight
5813000002,20,14
11,20,1
30,5813000002,2
20,30,5
40,11,9
40,5813000002,3
11,12,4
50,20,100
60,11,7
""",
}
TOKEN = "secret.Zq81.value"


def write(folder, tables=TABLES):
    folder.mkdir(exist_ok=True)
    for name, text in tables.items():
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder


def frame(text):
    return pd.read_csv(io.StringIO(text))


@pytest.fixture
def clean(tmp_path):
    return load_connectome(write(tmp_path / "clean"))


def assert_same(a, b):
    pd.testing.assert_frame_equal(a.neurons, b.neurons)
    pd.testing.assert_frame_equal(a.connections, b.connections)
    assert a.fingerprint == b.fingerprint


def test_partners_and_synapses_are_counted_apart(clean):
    cells = clean.cells("KC.*")
    assert cells.tolist() == [11, 12, 5813000002]
    inputs = clean.synapses(clean.neurons.index, clean.cells("MBON07"))
    assert (np.count_nonzero(inputs), inputs.sum()) == (2, 15)
    assert clean.pn_to_kc().tolist() == [[9, 0, 3]]
    assert not clean.synapses(cells, cells).any()
    assert clean.neurons.index.tolist() == [11, 12, 20, 30, 40, 41, 5813000002]


def test_the_fingerprint_follows_a_weight_and_a_name(clean, tmp_path):
    for name, old, new in [(CONNECTIONS, ",14", ",15"), (NEURONS, "KCg-d", "KCg-m")]:
        changed = load_connectome(write(tmp_path, TABLES | {name: TABLES[name].replace(old, new)}))
        assert changed.fingerprint != clean.fingerprint


SAVED = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "semicolons": lambda text: frame(text).to_csv(sep=";", index=False),
    "tabs": lambda text: frame(text).to_csv(sep="\t", index=False),
    "reversed, with an index": lambda text: frame(text).iloc[::-1, ::-1].to_csv(),
    "upper-case header": lambda text: frame(text).rename(columns=str.upper).to_csv(index=False),
    "header in words": lambda text: text.replace("bodyId", "Body ID").replace("_p", " p"),
    "quoted": lambda text: frame(text).to_csv(index=False, quoting=1),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n,,\n\n  \n"),
    "title": lambda text: "Exported on Monday\n\n" + text,
    "spaces": lambda text: re.sub(r"(?m)(^\w+),", r" \1 , ", text),
    "curled primes": lambda text: text.replace("'", "’").replace("-", "–"),
    "decimals": lambda text: re.sub(r"(?m)^(\d+),", r"\1.0,", text),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_trip_through_a_spreadsheet(clean, tmp_path, form):
    assert_same(load_connectome(write(tmp_path, {n: SAVED[form](text) for n, text in TABLES.items()})), clean)


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        (CONNECTIONS, lambda text: text.replace("weight", "count"), "no column weight"),
        (NEURONS, lambda text: text.replace("instance", "instance,Type"), "two columns named type"),
        (NEURONS, lambda text: "", "is empty"),
        (CONNECTIONS, lambda text: text.partition("\n")[0], "no rows"),
        (NEURONS, lambda text: text.encode("utf-16"), "not UTF-8"),
        (CONNECTIONS, lambda text: text[:-3], "line 10: weight is empty"),
        (CONNECTIONS, lambda text: text.replace(",14", ",1.5"), r"line 2: weight is '1\.5'"),
        (CONNECTIONS, lambda text: text.replace(",14", ",-1"), "weight is '-1'"),
        (CONNECTIONS, lambda text: text.replace(",100", ",1,000"), "line 9"),
        (CONNECTIONS, lambda text: text.replace(",14", ",1,400"), "more cells than"),
        (CONNECTIONS, lambda text: text + "11,20,3\n", "11 to 20 is listed twice"),
        (NEURONS, lambda text: text + "11,KCg-m,\n", "11 is listed twice"),
        (NEURONS, lambda text: text.replace("5813000002", "5.81E+09"), "rounds them"),
        (NEURONS, lambda text: text[: text.index("50,")], "cut short"),
        (NEURONS, lambda text: re.sub("20,MBON07.*\n", "", text), r"instance MBON07\(a1\)_R"),
        (NEURONS, lambda text: text.replace("KC", "kc"), "No neuron is a Kenyon cell"),
    ],
)
def test_bad_tables_are_explained(tmp_path, name, edit, message):
    with pytest.raises(UserError, match=message):
        load_connectome(write(tmp_path, TABLES | {name: edit(TABLES[name])}), needs=["MBON07(a1)_R"])


@pytest.mark.parametrize(
    ("limit", "message"), [("SPREADSHEET_ROWS", "cuts it off"), ("MAX_BYTES", "is over")]
)
def test_limits(tmp_path, monkeypatch, limit, message):
    monkeypatch.setattr(csv_files, limit, 10)
    with pytest.raises(UserError, match=message):
        load_connectome(write(tmp_path))


def test_wrong_paths(tmp_path):
    with pytest.raises(UserError, match="does not exist"):
        load_connectome(tmp_path / "nowhere")
    with pytest.raises(UserError, match="Give the folder"):
        load_connectome(write(tmp_path) / NEURONS)


def archive_of(files, links=()):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        for name, target in links:
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, target
            archive.addfile(link)
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return out.getvalue()


ARCHIVE = archive_of({f"exported/{name}": text for name, text in TABLES.items()})


@pytest.fixture
def host_export(serve, monkeypatch):
    def host(reply, size):
        requests = []
        monkeypatch.setattr(export, "URL", serve(lambda request: requests.append(request.path) or reply))
        monkeypatch.setattr(export, "SIZE", size)
        return requests

    return host


def test_the_export_is_downloaded_once(clean, host_export):
    requests = host_export((200, ARCHIVE), len(ARCHIVE))
    assert_same(load_connectome(), clean)
    assert_same(load_connectome(), clean)
    assert len(requests) == 1


def test_a_damaged_export_is_downloaded_again(clean, host_export, cache):
    requests = host_export((200, ARCHIVE), len(ARCHIVE))
    load_connectome()
    (table,) = cache.glob(f"*/{CONNECTIONS}")
    table.write_text(table.read_text().replace(",14", ",10"))
    assert_same(load_connectome(), clean)
    assert len(requests) == 2


def test_the_archive_and_the_folder_above_the_tables(clean, tmp_path):
    (tmp_path / "export.tar.gz").write_bytes(ARCHIVE)
    assert_same(load_connectome(tmp_path / "export.tar.gz"), clean)
    assert_same(load_connectome(tmp_path), clean)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((200, ARCHIVE[:100], len(ARCHIVE)), "cut off after 100"),
        ((200, ARCHIVE + b"more"), "longer than"),
        ((503, b""), "503"),
        (None, "timed out"),
        ((200, b"x" * len(ARCHIVE)), "not a whole"),
        ((200, ARCHIVE[:-8] + bytes(4) + ARCHIVE[-4:]), "CRC"),
    ],
)
def test_a_failed_download_caches_nothing(host_export, cache, monkeypatch, reply, message):
    monkeypatch.setattr(download, "TIMEOUT", 60 if reply else 0.2)
    host_export(reply, len(ARCHIVE))
    with pytest.raises(UserError, match=message):
        load_connectome()
    assert [path for path in cache.iterdir() if path.suffix != ".lock"] == []


def test_an_archive_writes_nothing_outside_the_cache(host_export, tmp_path, cache):
    files = {f"../../../{NEURONS}": TABLES[NEURONS], f"link/{CONNECTIONS}": TABLES[CONNECTIONS]}
    links = [("link", str(tmp_path)), (NEURONS, str(tmp_path / "target"))]
    archive = archive_of(files | {str(tmp_path / "absolute"): "x"}, links)
    host_export((200, archive), len(archive))
    assert len(load_connectome().neurons) == 7
    assert list(tmp_path.iterdir()) == [cache]


def test_an_archive_without_the_tables_or_past_the_limit(tmp_path, monkeypatch):
    (tmp_path / "other.tgz").write_bytes(archive_of({"notes.txt": "x" * 100}))
    with pytest.raises(UserError, match="does not hold"):
        load_connectome(tmp_path / "other.tgz")
    monkeypatch.setattr(export, "MAX_BYTES", 10)
    with pytest.raises(UserError, match="unpacks to over"):
        load_connectome(tmp_path / "other.tgz")


def answer_query(cypher):
    """Applies the query's own type patterns to the tables, and names the columns as it asks."""
    wanted, *others = re.findall(r"type =~ '([^']*)'", cypher)
    neurons = frame(TABLES[NEURONS])
    rows = neurons = neurons[neurons["type"].fillna("").str.fullmatch(f"(?:{wanted})")]
    if "ConnectsTo" in cypher:
        rows, kenyon = frame(TABLES[CONNECTIONS]), neurons[neurons["type"].str.fullmatch(others[-1])]
        ends = rows.iloc[:, :2].to_numpy()
        rows = rows[np.isin(ends, neurons["bodyId"]).all(1) & ~np.isin(ends, kenyon["bodyId"]).all(1)]
    return {"columns": re.findall(r" AS (\w+)", cypher), "data": json.loads(rows.to_json(orient="values"))}


@pytest.fixture
def neuprint(serve, certificate, monkeypatch):
    pytest.importorskip("neuprint")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate[0]))
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)

    def start(on_query=lambda cypher: (200, json.dumps(answer_query(cypher)).encode()), **settings):
        def answer(request):
            if (sent := request.headers["Authorization"]) != f"Bearer {TOKEN}":
                return 401, json.dumps({"error": f"bad token {sent}"}).encode()
            if request.command == "POST":
                query = json.loads(request.body)
                assert (request.path, query["dataset"]) == ("/api/custom/custom", "hemibrain:v1.2.1")
                return on_query(query["cypher"])
            pages = {"/api/dbmeta/datasets": {"hemibrain:v1.2.1": {}}, "/api/version": {"Version": "1.8.0"}}
            return 200, json.dumps(pages[request.path]).encode()

        return NeuPrint(serve(answer, certificate), **settings)

    return start


@pytest.mark.parametrize("token", [TOKEN, f"{TOKEN}\n", json.dumps({"token": TOKEN})])
def test_neuprint_gives_the_same_tables(clean, neuprint, token, monkeypatch, caplog, capsys, cache):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv(TOKEN_VARIABLE, token)
    connectome = load_connectome(neuprint())
    assert_same(connectome, clean)
    assert re.fullmatch(r"hemibrain:v1\.2\.1 on .*, through neuprint-python \d.*", connectome.source)
    assert "Zq81" not in f"{connectome}{caplog.text}{capsys.readouterr()}"
    assert not cache.exists()


@pytest.mark.parametrize(
    ("settings", "environment", "message"),
    [
        ({"on_query": lambda _: (200, b'{"columns": ["bodyId"], "data": []}')}, {}, "empty answer"),
        ({"on_query": lambda _: (500, json.dumps({"error": TOKEN}).encode())}, {}, "HTTP 500"),
        ({"on_query": lambda _: (200, b"<html>Sign in</html>")}, {}, "not neuPrint's"),
        ({"on_query": lambda _: None, "timeout": 0.3}, {}, r"did not answer within 0\.3 s"),
        ({"dataset": "manc"}, {}, "no data set 'manc'"),
        ({"timeout": -1}, {}, "timeout must be"),
        ({}, {TOKEN_VARIABLE: f"old.{TOKEN}"}, "refused the token"),
        ({}, {TOKEN_VARIABLE: f"{TOKEN}\nmore"}, "must hold the token alone"),
        ({}, {TOKEN_VARIABLE: f"token: {TOKEN}"}, "must hold the token alone"),
        ({}, {TOKEN_VARIABLE: ""}, f"needs a token.*{TOKEN_VARIABLE}"),
        ({}, {"REQUESTS_CA_BUNDLE": ""}, "certificate"),
    ],
)
def test_neuprint_faults_never_show_the_token(neuprint, monkeypatch, capsys, settings, environment, message):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(UserError, match=message) as caught:
        load_connectome(neuprint(**settings))
    assert "Zq81" not in f"{traceback.format_exception(caught.value)}{capsys.readouterr()}"


def test_the_token_is_never_sent_in_the_clear(serve, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)
    requests = []
    with pytest.raises(UserError, match="https"):
        load_connectome(NeuPrint(serve(lambda request: requests.append(request) or (200, b"{}"))))
    assert not requests
