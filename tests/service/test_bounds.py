"""One client cannot take the service's memory or time."""

import gzip
import json
import socket
import time
import tracemalloc
import zlib
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
import pyarrow as pa
import pytest

from somfuse_service.datasets import chunks
from somfuse_service.http import connections, limits, parsing
from somfuse_service.jobs.service import Jobs
from somfuse_service.maps import exploring
from tests.service.harness import eventually
from tests.service.mapping import codebook, people, project, train, unique, upload
from tests.service.toy import Toy

pytestmark = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
MB = 1 << 20


@pytest.fixture(scope="module")
def line(api):
    return codebook(api, unique(), 0, 10, 20)["id"]


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(connections, "PATIENCE_SECONDS", 0.2)


def connect(api, sent=""):
    client = socket.create_connection(("127.0.0.1", api.base_url.port), timeout=20)
    client.sendall(sent.encode())
    return client


def head(request, *headers):
    return "\r\n".join([f"{request} HTTP/1.1", "Host: localhost", *headers, "", ""])


def read_to_end(client):
    received = b""
    with client, suppress(ConnectionError):
        while block := client.recv(MB):
            received += block
    return received


@contextmanager
def within(most_bytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < most_bytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "start",
    ["GET /", "GET / HTTP/1.1\r\nX: ", head("POST /api/v1/jobs", "Transfer-Encoding: chunked") + "0\r\nX: "],
    ids=["address", "header", "trailer"],
)
def test_a_head_without_end_gets_431(api, start):
    client = connect(api, start)
    time.sleep(0.05)
    client.sendall(b"a" * (connections.MAX_HEAD_BYTES + 1))
    assert read_to_end(client).startswith(b"HTTP/1.1 431")


def test_a_flood_of_pipelined_requests_is_cut_off(api):
    assert read_to_end(connect(api, head("GET /health/live") * 1000)).count(b" 200 ") < 1000


@pytest.mark.parametrize("sent", ["", "GET /health/live HT", head("POST /api/v1/jobs", "Content-Length: 9") + "{"])
def test_a_client_that_falls_silent_is_dropped(api, impatient, sent):
    assert read_to_end(connect(api, sent)) == b""


def test_a_client_that_waits_for_the_service_is_not_dropped(api, impatient, tmp_path):
    toy = Toy(api, tmp_path, hold=["finish"])
    assert b" 200 " in read_to_end(connect(api, head(f"GET /api/v1{toy.path}?wait=1", "Connection: close")))
    toy.go()


def test_idle_connections_make_room_for_a_new_one(api_with, monkeypatch):
    monkeypatch.setattr(connections.BoundedProtocol, "max_connections", 20)
    with api_with() as api, ExitStack() as stack:
        idle = [stack.enter_context(connect(api)) for _ in range(50)]
        assert api.is_ready()
        assert read_to_end(idle[0]) == b""


def test_unread_downloads_hold_only_so_much_and_only_so_long(api_with, monkeypatch):
    monkeypatch.setattr(limits, "WAIT_SECONDS", 0)
    monkeypatch.setattr(connections, "PATIENCE_SECONDS", 1.5)
    with api_with(request_memory_bytes=2 * limits.STREAM_BYTES) as api, ExitStack() as stack:
        table = pa.table({"a": np.random.default_rng(0).random(1_000_000)})
        path, line = f"/datasets/{upload(api, table)}/rows?format=csv", codebook(api, "line", 0, 10)["id"]
        unread = (stack.enter_context(connect(api, head(f"GET /api/v1{path}"))) for _ in range(3))
        assert [client.recv(12)[-3:] for client in unread] == [b"200", b"200", b"429"]
        assert "memory" in api.refused(429, "POST", f"/maps/{line}/project", json={"rows": [[1.5]] * 50_000})
        assert project(api, line, [[9]])["unit"] == [1]
        eventually(lambda: api.get(path).is_success)


def test_a_long_timeline_counts_towards_the_memory_of_requests(api, api_with, monkeypatch):
    monkeypatch.setattr(limits, "WAIT_SECONDS", 0)
    exported = api.get(f"/maps/{train(api, upload(api, people()))}/export").content
    with api_with(request_memory_bytes=limits.STREAM_BYTES + MB) as api:
        path = f"/maps/{api.ok('POST', '/maps/import', content=exported)['id']}/timeline"
        short, long = ({"dataset_id": upload(api, people(rows))} for rows in (100, 20_000))
        download = f"/datasets/{upload(api, pa.table({'a': np.random.default_rng(0).random(1_000_000)}))}/rows"
        with connect(api, head(f"GET /api/v1{download}?format=csv")) as unread:
            assert unread.recv(12).endswith(b"200")
            assert "memory" in api.refused(429, "GET", path, params=long)
            assert sum(api.ok("GET", path, params=short)["steps"]["rows"]) == 100
        eventually(lambda: api.get(path, params=long).is_success)


def test_anomalies_are_counted_a_chunk_at_a_time(api, monkeypatch):
    ref, table = train(api, upload(api, people())), people(1000)
    shifted = table.set_column(table.column_names.index("a"), "a", [np.asarray(table["a"]) + 100])
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1)
    asked = {"dataset_id": upload(api, pa.concat_tables([shifted] * 40)), "limit": 3}
    held, project = [], exploring._project

    def watched(*arguments):
        for each in project(*arguments):
            held.append(pa.total_allocated_bytes())
            yield each

    monkeypatch.setattr(exploring, "_project", watched)
    found = api.ok("GET", f"/maps/{ref}/anomalies", params=asked)
    assert (sum(found["by_unit"]), np.diff(found["row_numbers"]).tolist()) == (40_000, [1000, 1000])
    assert held[-1] - held[0] < 40_000 * 8  # less than one number for each anomaly


@pytest.mark.parametrize(
    ("path", "start", "item", "end"),
    [
        ("/api/v1/maps/{}/project", '{"rows": [[', "{},", "{}]]}"),
        ("/api/v1/maps/{}/project", '{"rows": [', "[" + "{}," * 999 + "{}],", "[]]}"),
        ("/api/v1/maps/{}/project", '{"other": [', "[],", "[]]}"),
        (
            "/v2/models/{}/infer",
            '{"inputs": [{"name": "r", "shape": [9, 999999], "datatype": "FP64", "data": [',
            "{},",
            "0]}]}",
        ),
        (
            "/v2/models/{}/infer",
            '{"inputs": [{"name": "r", "shape": [1, 1], "datatype": "FP64", "data": [',
            "0,",
            "0]}]}",
        ),
        ("/api/v1/maps/import", '{"format": "somfuse", "version": 3, "model": [', "[],", "[]]}"),
        (
            "/api/v1/maps/import",
            '{"format": "somfuse", "version": 3, "model": {"dtype": "bool", "values": [',
            "{},",
            "0]}}",
        ),
        ("/api/v1/maps/import", "", "\n", ""),
    ],
    ids=range(8),
)
def test_a_long_body_of_wrong_values_is_refused_in_little_memory(api, line, path, start, item, end):
    body = (start + item * (10 * MB // len(item)) + end).encode()
    with within(80 * MB):  # parsed whole, it takes 250 MB or more
        assert api.post(api.root + path.format(line), content=body).status_code == 422


def test_options_of_very_many_values_are_refused_before_they_are_parsed(api):
    assert "values" in api.refused(413, "POST", "/jobs", json=[[]] * limits.MAX_BODY_VALUES)


def test_long_records_are_parsed_a_slice_at_a_time(api, line):
    [feature] = api.ok("GET", f"/maps/{line}")["features"]
    extra = {str(column): 0.5 for column in range(99)}
    body = json.dumps({"rows": [{feature: row % 3 * 10} | extra for row in range(9000)]}).encode()
    with within(4 * len(body)):  # parsed whole, it takes over ten times its size
        assert api.ok("POST", f"/maps/{line}/project", content=body)["results"]["unit"] == [0, 1, 2] * 3000


def test_a_long_export_imports_as_a_short_one_does(api):
    ref = train(api, upload(api, people()))
    exported = api.get(f"/maps/{ref}/export").content
    copy = api.ok("POST", "/maps/import", content=exported + b" " * parsing.SLICE_BYTES)
    assert api.get(f"/maps/{copy['id']}/export").content == exported


def test_a_compressed_body_is_read_within_the_limit(api, line):
    path, body = f"/maps/{line}/project", json.dumps({"rows": [[19]] * 90_000}).encode()
    gzipped = {"Content-Encoding": "gzip"}
    forms = [("gzip", gzip.compress(body)), ("gzip", gzip.compress(body[:9]) + gzip.compress(body[9:]))]
    for encoding, packed in [*forms, ("deflate", zlib.compress(body))]:
        response = api.ok("POST", path, content=packed, headers={"Content-Encoding": encoding})
        assert response["results"]["unit"] == [2] * 90_000
    assert "cut short" in api.refused(400, "POST", path, content=gzip.compress(body)[:-9], headers=gzipped)
    assert "Content-Encoding" in api.refused(400, "POST", path, content=body, headers=gzipped)
    assert "gzip" in api.refused(415, "POST", path, content=body, headers={"Content-Encoding": "br"})
    assert "limit" in api.refused(413, "POST", "/jobs", content=gzip.compress(b" " * 5 * MB), headers=gzipped)


def test_a_wait_ends_when_its_client_leaves(api_with, tmp_path, monkeypatch):
    ended, wait = [], Jobs.wait

    async def recorded(*arguments):
        ended.append(job := await wait(*arguments))
        return job

    with api_with() as api:
        path = Toy(api, tmp_path).path
        monkeypatch.setattr(Jobs, "wait", recorded)
        for _ in range(5):
            connect(api, head(f"GET /api/v1{path}?wait=600")).close()
        eventually(lambda: len(ended) == 5, seconds=20)
