"""The dataset routes, and datasets in SQL."""

import csv
import gc
import gzip
import io
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sqlalchemy import func, select

from somfuse_service.datasets import chunks, repository, writing
from somfuse_service.datasets.models import ChunkRow, DatasetRow
from somfuse_service.errors import Conflict, NotFound
from tests.service.harness import eventually

CSV = b"id,size,kind,seen\n007,1.5,oak,2024-02-29\n008,,elm,2024-03-01\n009,inf,oak,\n010,-4,oak,2024-03-03\n"


def upload(api, body=CSV, **params):
    return api.ok("POST", "/datasets", content=body, params=params)


def download(api, dataset, **params):
    return api.get(f"/datasets/{dataset['id']}/rows", params=params).raise_for_status()


def stored(database, dataset_id):
    with database.reading() as session:
        count = session.scalar(select(func.count()).select_from(ChunkRow).filter_by(dataset_id=dataset_id))
        return session.get(DatasetRow, dataset_id) is not None, count


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 200)
    monkeypatch.setattr(chunks, "CHUNK_BYTES_PER_COLUMN", 1)


def test_a_dataset_is_described_listed_and_deleted(api, database):
    response = api.post("/datasets", content=CSV, params={"name": "trees"}, headers={"Content-Type": "text/csv"})
    dataset = response.json()
    assert (response.status_code, dataset["name"], dataset["rows"]) == (201, "trees", 4)
    assert [tuple(column.values()) for column in dataset["columns"]] == [
        ("id", "text", 0),
        ("size", "number", 1),
        ("kind", "category", 0),
        ("seen", "datetime", 1),
    ]
    assert api.ok("GET", api.root + response.headers["Location"]) == dataset
    assert dataset in api.ok("GET", "/datasets")["items"]
    api.ok("DELETE", f"/datasets/{dataset['id']}")
    for method, path in [("GET", ""), ("DELETE", ""), ("GET", "/rows?format=csv"), ("GET", "/roles")]:
        assert dataset["id"] in api.refused(404, method, f"/datasets/{dataset['id']}{path}")
    assert stored(database, dataset["id"]) == (False, 0)


def test_a_dataset_is_named_after_its_file_or_else_its_id(api):
    assert api.ok("POST", "/datasets", files={"file": ("trees.csv", CSV)})["name"] == "trees.csv"
    as_curl_sends_it = {"Content-Type": "application/x-www-form-urlencoded"}
    nameless = api.ok("POST", "/datasets", content=CSV, headers=as_curl_sends_it)
    assert (nameless["name"], nameless["rows"]) == (nameless["id"], 4)


def test_overrides_reach_the_reader(api):
    params = {"delimiter": "semicolon", "decimal": ",", "header": "false", "missing": ["x", "-9"], "text": "column_2"}
    page = download(api, upload(api, b"1.234;5\nx;6\n-9,0;7\n", **params)).json()
    assert page["columns"] == {"column_1": [1234, None, None], "column_2": ["5", "6", "7"]}


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"content": b""}, "empty"),
        ({"content": CSV, "params": {"delimeter": ";"}}, "delimeter"),
        ({"content": CSV, "params": {"delimiter": '"'}}, "delimiter"),
        ({"content": CSV, "params": {"encoding": "zlib"}}, "encoding"),
        ({"content": CSV, "params": {"text": "colour"}}, "colour"),
        ({"files": {"table": ("a.csv", CSV)}}, "'file'"),
        ({"files": {"file": ("a.csv", CSV)}, "data": {"decimal": ","}}, "query"),
    ],
)
def test_a_refused_upload_names_its_cause_and_stores_nothing(api, request_, cause):
    before = api.ok("GET", "/datasets", params={"limit": 1})
    assert cause in api.refused(422, "POST", "/datasets", **request_)
    assert api.ok("GET", "/datasets", params={"limit": 1}) == before


def test_the_limit_counts_bytes_after_decompression(api_with):
    large = b"a,b\n" + b"1,2\n" * 5000
    with api_with(max_upload_bytes=10_000) as api:
        for request in ({"content": large}, {"content": gzip.compress(large)}, {"files": {"file": large}}):
            assert "10,000" in api.refused(413, "POST", "/datasets", **request)
        assert api.ok("GET", "/datasets")["items"] == []


def test_a_json_page_has_null_for_gaps_and_infinities(api):
    page = download(api, upload(api), offset=1, limit=2).json()
    seen = ["2024-03-01", None]
    assert page == {
        "rows": 4,
        "columns": {"id": ["008", "009"], "size": [None] * 2, "kind": ["elm", "oak"], "seen": seen},
    }


def test_timestamps_are_given_in_iso_form_and_utc(api):
    dataset = upload(api, b"t\n2024-01-31T10:00:00+02:00\n2024-01-31T10:00:00.5Z\n")
    assert download(api, dataset).json()["columns"]["t"] == ["2024-01-31T08:00:00Z", "2024-01-31T10:00:00.500000Z"]
    assert "2024-01-31 08:00:00Z" in download(api, dataset, format="csv").text


def test_pages_and_downloads_run_across_chunks(api, database, small_chunks):
    rows = {"n": list(range(100)), "n.kind": [f"k{n // 40}" for n in range(100)]}
    dataset = upload(api, "n,n.kind\n" + "".join(f"{n},{kind}\n" for n, kind in zip(*rows.values(), strict=True)))
    assert stored(database, dataset["id"])[1] > 3
    for offset, limit in [(0, 100), (15, 40), (99, 5), (100, 5), (10**30, 1)]:
        page = download(api, dataset, offset=offset, limit=limit).json()["columns"]
        assert page == {name: values[offset : offset + limit] for name, values in rows.items()}
    assert list(download(api, dataset, column="n").json()["columns"]) == ["n"]
    assert "'m'" in api.refused(422, "GET", f"/datasets/{dataset['id']}/rows?column=m")
    assert pq.read_table(io.BytesIO(download(api, dataset, format="parquet").content)).to_pydict() == rows
    assert download(api, upload(api, download(api, dataset, format="csv").content)).json()["columns"] == rows
    table = repository.StoredTable(database, dataset["id"])
    assert next(table.chunks(["n.kind", "n"])).select([1, 0]).schema == table.schema
    loaded = table.load()
    assert {tuple(chunk.dictionary.to_pylist()) for chunk in loaded["n.kind"].chunks} == {("k0", "k1", "k2")}


def test_a_csv_download_keeps_formulas_as_text(api):
    texts = ["=1+1", "+a", "-a", "@SUM(A1)", "\tx", " =1", "a=b", "plain"]
    table = pa.table({"=name": texts, "kind": pa.array(texts).dictionary_encode(), "n": [-1.5] * 8})
    pq.write_table(table, sink := io.BytesIO())
    dataset = upload(api, sink.getvalue(), name='a"\r\nb')
    response = download(api, dataset, format="csv")
    header, *rows = csv.reader(io.StringIO(response.text))
    assert header == ["'=name", "kind", "n"]
    assert rows == [[text, text, "-1.5"] for text in [*(f"'{text}" for text in texts[:6]), "a=b", "plain"]]
    assert response.headers["Content-Disposition"].endswith("''a%22%0D%0Ab.csv")
    assert download(api, dataset).json()["columns"]["=name"] == texts


def test_the_example_in_the_reference_uploads_and_has_roles(api):
    body = api.ok("GET", f"{api.root}/openapi.json")["paths"]["/api/v1/datasets"]["post"]["requestBody"]
    dataset = upload(api, body["content"]["text/csv"]["example"])
    assert api.ok("GET", f"/datasets/{dataset['id']}/roles")["columns"]["features"] == ["age", "income", "channel"]


@pytest.mark.parametrize("early", ["1.5", ""])
def test_roles_come_from_the_first_rows_unless_a_column_is_empty_there(api, monkeypatch, early):
    monkeypatch.setattr("somfuse.schema.roles.JUDGED_ROWS", 20)
    dataset = upload(api, "n,x,late\n" + "".join(f"{n},0.5,{2.5 if n > 30 else early}\n" for n in range(40)))
    found = api.ok("GET", f"/datasets/{dataset['id']}/roles")["columns"]
    assert (found["id"], found["features"]) == ("n", ["x", "late"])


def test_a_dataset_is_unseen_until_the_transaction_that_publishes_it(api, database, small_chunks):
    pending = writing.write(database, [pa.table({"x": np.arange(100.0)}), pa.table({"x": [None, 1.0]})])
    with pytest.raises(ZeroDivisionError), database.writing() as session:
        pending.publish(session, "late")
        raise ZeroDivisionError
    repository.sweep(database)
    with pytest.raises(NotFound):
        repository.StoredTable(database, pending.id)
    assert pending.id not in [item["id"] for item in api.ok("GET", "/datasets")["items"]]
    with database.writing() as session:
        dataset = pending.publish(session, "late")
    assert (dataset.rows, dataset.columns[0]["missing"]) == (102, 1)
    assert repository.StoredTable(database, pending.id).load()["x"].to_pylist() == [*range(100), None, 1]


def test_a_failed_write_leaves_nothing(database, monkeypatch):
    def tables():
        yield pa.table({"x": [1]})
        eventually(lambda: stored(database, "ds_failing") == (True, 1))
        raise ZeroDivisionError

    monkeypatch.setattr(writing, "new_id", lambda _: "ds_failing")
    with pytest.raises(ZeroDivisionError):
        writing.write(database, tables())
    assert stored(database, "ds_failing") == (False, 0)


def test_an_abandoned_write_is_swept_away_and_cannot_be_published(api, database):
    kept, pending = upload(api), writing.write(database, [pa.table({"x": [1]})])
    with database.writing() as session:
        for dataset_id in (kept["id"], pending.id):
            session.get(DatasetRow, dataset_id).written_at -= timedelta(minutes=2)
    repository.sweep(database)
    assert (stored(database, kept["id"]), stored(database, pending.id)) == ((True, 1), (False, 0))
    with pytest.raises(Conflict), database.writing() as session:
        pending.publish(session, None)


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_download_that_is_left_stops_reading(api, monkeypatch, form):
    closed = []

    def endless(*_):
        try:
            while True:
                yield pa.table({"x": np.arange(10_000)})
        finally:
            closed.append(True)

    path = f"/datasets/{upload(api)['id']}/rows?format={form}"
    monkeypatch.setattr(repository.StoredTable, "chunks", endless)
    gc.disable()
    try:
        with api.stream("GET", path) as response:
            next(response.iter_bytes())
        eventually(lambda: closed, seconds=20)
    finally:
        gc.enable()


def test_rows_come_by_their_offsets_in_the_order_asked(api, small_chunks):
    dataset = upload(api, b"n\n" + b"".join(b"%d\n" % row for row in range(500)))
    assert download(api, dataset, row=[499, 3, 250, 3]).json()["columns"] == {"n": [499, 3, 250, 3]}
    for wrong in ({"row": 500}, {"row": -1}, {"row": 0, "limit": 5}, {"row": 0, "format": "csv"}):
        assert api.refused(422, "GET", f"/datasets/{dataset['id']}/rows", params=wrong).startswith("row:")


def test_a_dataset_tells_when_it_was_made(api):
    assert abs(datetime.fromisoformat(upload(api)["created_at"]) - datetime.now(UTC)) < timedelta(minutes=1)
