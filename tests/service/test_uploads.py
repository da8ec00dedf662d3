"""Several files, vectors and concatenation through the API, and the bounds on what an upload may cost."""

import io
import json
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openpyxl
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from somfuse.errors import InputError, TooLargeError
from somfuse_service.datasets import isolation
from somfuse_service.datasets.uploads import read_body
from tests.service.harness import eventually
from tests.service.tables import as_arrow, as_parquet, as_workbook, saved
from tests.service.test_reading_fcs import FLOW, written_by_flowio

SMALL = {"kind": "train", "map": {"rows": 3, "cols": 3}, "ensemble": {"size": 1}}
RANDOM = np.random.default_rng(0)


def upload(api, body, **options):
    return api.ok("POST", "/datasets", content=body, **options)


def rows(api, dataset):
    return api.ok("GET", f"/datasets/{dataset['id']}/rows")["columns"]


def features(api, dataset):
    return api.ok("GET", f"/datasets/{dataset['id']}/roles")["columns"]["features"]


def test_stacked_cytometry_files_keep_their_markers_through_concatenation(api):
    files = [("file", (name, written_by_flowio(FLOW, RANDOM.lognormal(5, 2, (40, 8))))) for name in ("a.fcs", "b.fcs")]
    stacked = api.ok("POST", "/datasets", files=files)
    assert rows(api, stacked)["file"] == ["a.fcs"] * 40 + ["b.fcs"] * 40
    parts = [{"dataset_id": stacked["id"], "values": {"arm": arm}} for arm in ("ill", "well")]
    joined = api.ok("POST", "/datasets/concat", json={"parts": parts})
    api.run(dataset_id=joined["id"], name="stacked-markers", **SMALL)
    made = api.ok("GET", "/maps/stacked-markers")
    assert made["features"] == ["CD4", "CD8"]
    assert made["spec"]["preprocess"]["transforms"]["CD4"] == {"kind": "arcsinh", "cofactor": 150}


def test_one_file_can_join_a_stack_of_files(api):
    stacked = api.ok("POST", "/datasets", files=[("file", (name, b"x\n1\n2\n")) for name in ("a.csv", "b.csv")])
    parts = [{"dataset_id": each["id"]} for each in (upload(api, b"x\n3\n"), stacked)]
    joined = rows(api, api.ok("POST", "/datasets/concat", json={"parts": parts}))
    assert joined == {"x": [3, 1, 2, 1, 2], "file": [None, "a.csv", "a.csv", "b.csv", "b.csv"]}


def test_concat_adds_constants_and_outlives_its_parts(api):
    first, second = upload(api, b"x,kind\n1,oak\n2,oak\n"), upload(api, b"kind,x\nelm,2.5\n")
    parts = [
        {"dataset_id": first["id"], "values": {"site": "a", "dose": 5}},
        {"dataset_id": second["id"], "values": {"site": "b"}},
    ]
    response = api.post("/datasets/concat", json={"name": "both", "parts": parts})
    api.ok("DELETE", f"/datasets/{first['id']}")
    joined = api.ok("GET", api.root + response.headers["Location"])
    assert (response.status_code, joined["name"], features(api, joined)) == (201, "both", ["x", "kind"])
    assert rows(api, joined) == {
        "x": [1, 2, 2.5],
        "kind": ["oak", "oak", "elm"],
        "site": ["a", "a", "b"],
        "dose": [5, 5, None],
    }
    for other, cause in [
        (parts[0], first["id"]),
        ({"dataset_id": upload(api, b"x\n1\n")["id"]}, "lacks 'kind'"),
        ({"dataset_id": second["id"], "values": {"x": 1}}, "already has a column 'x'"),
        ({"dataset_id": second["id"], "values": {"site": 1}}, "'site' holds numbers"),
    ]:
        assert cause in api.refused(422, "POST", "/datasets/concat", json={"parts": [parts[1], other]})


def test_a_vector_is_stored_shown_downloaded_and_projected(api):
    vectors = RANDOM.normal(size=(60, 32)).astype(np.float32).tolist()
    table = pa.table({"v": pa.array([*vectors, None], pa.list_(pa.float32()))})
    dataset = upload(api, as_parquet(table))
    assert dataset["columns"] == [{"name": "v", "type": "vector", "missing": 1}]
    path = f"/datasets/{dataset['id']}/rows?format="
    assert (
        rows(api, dataset)
        == pq.read_table(io.BytesIO(api.get(path + "parquet").content)).to_pydict()
        == table.to_pydict()
    )
    spread = upload(api, api.get(path + "csv").content)
    np.testing.assert_allclose(rows(api, spread)["v.32"], np.array(vectors)[:, -1], rtol=1e-6)
    for name, trained in {"of-vectors": dataset, "of-columns": spread}.items():
        api.run(dataset_id=trained["id"], name=name, **SMALL)
        units = api.ok("POST", f"/maps/{name}/project", json={"rows": [{"v": v} for v in vectors]})["results"]["unit"]
        assert rows(api, {"id": api.run(kind="project", map=name, dataset_id=dataset["id"])["dataset_id"]})["unit"] == [
            *units,
            None,
        ]
    assert api.ok("GET", "/maps/of-vectors")["features"] == ["v"]
    retrained = api.run(kind="train", dataset_id=dataset["id"], start_from="of-columns")["map_id"]
    assert api.ok("GET", f"/maps/{retrained}")["features"] == [f"v.{at + 1}" for at in range(32)]
    tensor = {"name": "v", "datatype": "FP32", "shape": [60, 32], "data": vectors}
    assert api.ok("POST", f"{api.root}/v2/models/of-vectors/infer", json={"inputs": [tensor]})["outputs"][0][
        "shape"
    ] == [60]


@pytest.mark.parametrize(("path", "body"), [("/datasets", b"a,b\n1,2\n"), ("/maps/import", b"1 rect 2 1\n0\n1\n")])
def test_a_repeat_under_its_key_gives_the_first_result(api, path, body):
    def send(key="once", content=body, name="repeated"):
        return api.post(path, content=content, params={"name": name}, headers={"Idempotency-Key": key})

    with ThreadPoolExecutor() as senders:
        (made,) = {response.json()["id"] for response in senders.map(send, ["once"] * 4)}
    assert (send().status_code, send().json()["id"]) == (201, made)
    assert send("other").json()["id"] != made
    assert send(content=body[:-2] + b"7\n").status_code == send(name="renamed").status_code == 422
    api.ok("DELETE", f"{path.removesuffix('/import')}/{made}")
    assert send().json()["id"] != made


def far_cell():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ALL100000"] = 1, 2
    return saved(book.save)


def one_string_in_every_cell():
    book = zipfile.ZipFile(io.BytesIO(as_workbook(data=[["x"] * 10] * 2000)))
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as changed:
        for name in book.namelist():
            changed.writestr(name, book.read(name).replace(b"<t>x</t>", b"<t>%s</t>" % (b"x" * 32_767)))
    return file.getvalue()


COSTLY = {
    "a far cell": far_cell,
    "one long string in every cell": one_string_in_every_cell,
    "empty lines under a wide table": lambda: (",".join(["1"] * 5000) + "\n") * 30 + "\n" * 100_000,
    "a key for every few records": lambda: "".join(f'{{"k{n % 15_000}":1}}\n' for n in range(60_000)),
    "a long key over a long list": lambda: json.dumps([{"k" * 300_000: list(range(15_000))}] * 2),
}


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(isolation, "LEAST_MEMORY", 400 << 20)
    monkeypatch.setattr(isolation, "MEMORY_PER_BYTE", 0)


@pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
@pytest.mark.parametrize("form", COSTLY)
def test_a_small_file_that_would_take_gigabytes_is_refused(api, form, little_memory):
    assert api.post("/datasets", content=COSTLY[form]()).status_code in (413, 422)
    assert upload(api, b"a,b\n1,2\n")["rows"] == 1


@pytest.mark.parametrize("new", [pa.ipc.new_file, pa.ipc.new_stream])
@pytest.mark.parametrize("compression", ["lz4", "zstd"])
def test_a_compressed_body_is_unpacked_elsewhere(new, compression):
    table = pa.table({"a": np.zeros(200_000)})
    body = as_arrow(table, new, compression)
    assert read_body(body, 2_000_000) == table
    with pytest.raises(TooLargeError, match="1,000,000 bytes"):
        read_body(body, 1_000_000)


def tell_process(files):
    yield psutil.Process().pid


def spin(files):
    yield from tell_process(files)
    while True:
        time.process_time()


def test_a_child_is_kept_until_it_takes_too_long(monkeypatch):
    monkeypatch.setattr(isolation, "_idle", [])  # an earlier test's child may have grown too large to keep
    (first,) = isolation.run(tell_process, [])
    monkeypatch.setattr(isolation, "LEAST_SECONDS", 0.4)
    items = isolation.run(spin, [])
    assert next(items) == first
    with pytest.raises(TooLargeError, match="0 s"):
        next(items)
    assert not psutil.pid_exists(first)


def test_reading_stops_when_its_client_leaves(api, monkeypatch):
    run, faults = isolation.run, []

    def endless(function, files, *arguments, **limits):
        try:
            yield list(run(spin, files, **limits))
        except InputError as error:
            faults.append(str(error))
            raise

    monkeypatch.setattr(isolation, "run", endless)
    with pytest.raises(Exception, match="timed out"):
        api.post("/datasets", content=b"a,b\n1,2\n", timeout=0.5)
    eventually(lambda: faults, seconds=20)
    assert "client left" in faults[0]
