"""The client, against a real service. Faults are put in between the two by a transport."""

import re
import subprocess
import sys

import httpx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from somfuse_client import Client, Problem, connection, projecting

QUICK = {"ensemble": {"size": 2}, "map": {"rows": 4, "cols": 5}}
pytestmark = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    kinds = rng.integers(3, size=300)
    numbers = pd.DataFrame(rng.normal(8 * np.eye(3)[kinds]), columns=["a", "b", "c"], index=rng.permutation(300) + 7)
    return numbers.assign(colour=np.array(["red", "green", "blue"])[kinds])


@pytest.fixture(scope="module")
def client(api):
    with Client(api.root, frames="pandas", trust_env=False) as client:
        yield client


@pytest.fixture(scope="module")
def trained(client, table):
    return client.train(client.upload(table), name="client 1.5 ?#%", **QUICK)


class Faulty(httpx.HTTPTransport):
    """Each fault in turn replaces the service's answer, after the service has acted."""

    def __init__(self, *faults):
        super().__init__()
        self.faults, self.sent = list(faults), []

    def handle_request(self, request):
        self.sent.append(request)
        response = super().handle_request(request)
        if not self.faults:
            return response
        response.read()
        if isinstance(fault := self.faults.pop(0), Exception):
            raise fault
        return fault


@pytest.fixture
def pauses(monkeypatch):
    monkeypatch.setattr(connection, "time", type("Clock", (), {"sleep": (slept := []).append}))
    return slept


def test_importing_loads_neither_the_library_nor_a_frame_package(backend):
    code = "import sys, somfuse_client; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numba", "somfuse", "somfuse_service", "pandas", "polars"} & set(loaded)


def test_every_route_has_a_method(api, table, tmp_path):
    client = Client(api.root, transport=(transport := Faulty()))
    dataset = client.upload(table, "everything")
    both = client.concat([dataset, (dataset, {"half": "second"})])
    assert (both.rows, dataset in client.datasets(), client.dataset(both.id)) == (600, True, both)
    assert dataset.roles()["columns"]["features"] == list(table)
    assert dataset.read("a", [5, 2])["a"].to_pylist() == table["a"].iloc[[5, 2]].tolist()
    assert dataset.download("csv").startswith(b'"a","b"')

    map = client.train(dataset, **QUICK)
    assert client.maps("everything") == [map]
    assert map.metrics()["verdict"] and len(map.units()["hits"]) == 20
    results = client.project_dataset(map, dataset, ["cluster"]).read()
    assert results.equals(map.project(pa.table(table), "cluster").cast(results.schema))
    unit = results["unit"][0].as_py()
    assert len(map.unit_rows(unit)) == results["unit"].to_pylist().count(unit)
    assert map.neighbours(table[:3], k=1)["row_numbers"].explode().tolist() == [0, 1, 2]
    assert sum(map.aggregate(both, by="half")["rows"].to_pylist()) == map.summary(both)["overall"]["rows"] == 600

    assert map.anomalies(both)["rows"] == sum(map.timeline(both)["steps"]["rows"]) == 600
    assert map.download_rows().startswith(b'"a","b"') and client.access() == "admin"
    assert [feature["name"] for feature in map.describe_features()] == list(table)
    assert list(map.components("a")["values"]) == ["a"] and len(map.profile([unit])) == table.shape[1]

    assert map.cluster("three", k=3, default=True)["k"] == map.clustering()["k"] == len(map.examples()) == 3
    assert map.rename_cluster(1, "middle")["clusters"][1]["name"] == "middle"
    assert map.cluster("two", "three", merge=[[0, 2]])["k"] == 2
    map.delete_clustering("two")
    assert map.plot("hits").startswith(b"\x89PNG") and "middle" in map.report()._repr_mimebundle_()["text/html"]
    map.export().save(tmp_path / "map.json")
    assert client.import_map(tmp_path / "map.json", "everything").version == 2
    map.set_alias("live")
    assert client.map("everything@live").id == map.id
    map.delete_alias("live")

    study = client.compare(dataset, sizes=[2], folds=2, fusions=["best"])
    assert study["table"] and study["id"] in [each["id"] for each in client.studies()]
    assert b"<svg" in client.plot_study(study["id"], "svg")
    job = client.submit("train", dataset, ensemble={"size": 200})
    job.cancel()
    assert client.job(job.id) == client.jobs("train", "cancelled")[0]
    with pytest.raises(Problem, match="cancelled"):
        job.wait()
    client.delete_study(study["id"])
    map.delete()
    both.delete()

    sent = [f"{request.method} {request.url.path}" for request in transport.sent]
    paths = api.get(f"{api.root}/openapi.json").json()["paths"]
    routes = [f"{method.upper()} {path}" for path in paths for method in paths[path] if path.startswith("/api/")]
    patterns = {route: re.sub(r"\{\w+\}", "[^/]+", route) for route in routes}
    assert [route for route in routes if not any(re.fullmatch(patterns[route], each) for each in sent)] == []


def test_results_come_in_the_kind_of_frame_that_was_given(api, trained, table):
    rows = table.to_dict("records")
    units = api.ok("POST", f"/maps/{trained.id}/project", json={"rows": rows})["results"]["unit"]
    given = {pd.DataFrame: table, pl.DataFrame: pl.from_pandas(table), pa.Table: pa.table(table)}
    for kind, frame in [*given.items(), (pd.DataFrame, rows)]:
        results = trained.project(frame, ["cluster"])
        assert isinstance(results, kind) and np.array(results["unit"]).tolist() == units
    assert trained.project(table).index.equals(table.index)
    assert list(trained.project(table[:0])) == ["unit", "x", "y", "distance"]
    with pytest.raises(TypeError, match="not this Series"):
        trained.project(table.iloc[0])


def test_several_files_or_frames_are_stacked_under_their_names(client, table, tmp_path):
    paths = [tmp_path / folder / "cells.csv" for folder in ("ill", "well")]
    for path in paths:
        path.parent.mkdir()
        table.to_csv(path, index=False)
    assert set(client.upload(paths).read("file")["file"]) == {"ill/cells.csv", "well/cells.csv"}
    assert client.upload(str(paths[0]), missing=["red", "blue"]).columns[-1]["missing"] > 150
    assert client.upload(table.rename_axis("customer")).read()["customer"].tolist() == table.index.tolist()
    stacked = client.upload({"x": table, "y": pl.from_pandas(table[:5])}).read()
    assert stacked["file"].value_counts().to_dict() == {"x": 300, "y": 5}


def test_a_long_table_goes_in_parts_to_one_version(api, trained, table, monkeypatch):
    whole, near = trained.project(table, ["cluster", "anomaly"]), trained.neighbours(table, 3)
    monkeypatch.setattr(projecting, "PART_ROWS", 70)
    client = Client(api.root, transport=(transport := Faulty()))
    pd.testing.assert_frame_equal(client.project(trained.name, table, ["cluster", "anomaly"]), whole, atol=1e-5)
    assert [trained.id in request.url.path for request in transport.sent] == [False] + [True] * 5
    assert trained.neighbours(table, 3)["row_numbers"].explode().equals(near["row_numbers"].explode())


def test_parts_overlap_by_the_window_of_each_series(client, table, monkeypatch):
    readings = table.rename(columns={"colour": "machine"}).astype({"machine": "category"})
    map = client.train(client.upload(readings), columns={"series": "machine"}, preprocess={"window": 9}, **QUICK)
    whole = map.project(readings, "anomaly")
    monkeypatch.setattr(projecting, "PART_ROWS", 40)
    pd.testing.assert_frame_equal(map.project(readings, "anomaly"), whole, atol=1e-5)


@pytest.mark.parametrize("roles", [{"time": "at"}, {"time": "at", "series": "colour"}])
def test_parts_follow_the_time_and_not_the_order_sent(client, table, monkeypatch, roles):
    readings = table.assign(at=np.arange(len(table)))
    map = client.train(client.upload(readings), columns=roles, preprocess={"window": 9}, **QUICK)
    whole, shuffled = map.project(readings), readings.sample(frac=1, random_state=0)
    monkeypatch.setattr(projecting, "PART_ROWS", 40)
    pd.testing.assert_frame_equal(map.project(shuffled), whole.loc[shuffled.index], atol=1e-5)


def test_an_error_in_a_later_part_says_where_that_began(trained, table, monkeypatch):
    monkeypatch.setattr(projecting, "PART_ROWS", 100)
    with pytest.raises(Problem, match=r"(?s)Row 51, column 'a'.* is its row 201\."):
        trained.project(table.assign(a=["1"] * 250 + ["x"] * 50))


def test_bins_and_options_from_pandas_are_sent_as_they_print(client, trained, table):
    dataset = client.upload(table.assign(band=pd.cut(table["a"], [-9, 4, 19])))
    found = trained.aggregate(dataset, by="band", column=table.columns[:2])
    assert (set(found["band"]), list(found)[-2:]) == ({"(-9, 4]", "(4, 19]"}, ["mean.a", "mean.b"])
    assert trained.cluster("pair", k=np.int64(2))["k"] == 2


def test_errors_carry_the_detail_and_notes_are_warnings(client, trained, table):
    with pytest.raises(Problem, match="'b'") as raised:
        trained.project(table.drop(columns="b"))
    assert (raised.value.status, raised.value.detail) == (422, str(raised.value))
    with pytest.warns(UserWarning, match="mauve") as warned:
        trained.project(table.assign(colour="mauve"))
    with pytest.warns(UserWarning, match="mauve") as also:
        trained.aggregate(client.upload(table.assign(colour="mauve")))
    assert warned[0].filename == also[0].filename == __file__


def test_a_name_cannot_reach_another_route(client, trained):
    with pytest.raises(Problem):
        trained.delete_clustering("..")
    assert client.map(trained.name) == trained


def test_a_lost_answer_makes_nothing_twice(api, client, table, pauses):
    lost = httpx.ReadError("lost")
    unlucky = Client(api.root, transport=(transport := Faulty(lost, httpx.Response(502))))
    dataset = unlucky.upload(table, "sent thrice")
    transport.faults += [lost]
    map = unlucky.train(dataset, **QUICK)
    assert [each.name for each in client.datasets()].count("sent thrice") == 1
    assert [job.request.get("dataset_id") for job in client.jobs()].count(dataset.id) == 1

    map.cluster("mine", k=4)
    transport.faults += [lost]
    with pytest.raises(httpx.ReadError):
        map.cluster("mine", merge=[[0, 1]])
    assert map.clustering("mine")["k"] == 3
    transport.faults += [lost]
    map.delete()
    assert client.maps("sent thrice") == []


def test_retries_wait_as_long_as_they_are_told_and_then_end(api, pauses):
    busy = [httpx.Response(429, headers={"Retry-After": "7"}), *[httpx.Response(503, text="down")] * 2]
    with pytest.raises(Problem, match="503 Service Unavailable: down"):
        Client(api.root, retries=2, transport=Faulty(*busy)).maps()
    assert len(pauses) == 2 and pauses[0] >= 7 > pauses[1]


def test_a_project_key_is_enough_to_project_a_long_table(api_with, trained, table, tmp_path, monkeypatch):
    monkeypatch.setattr(projecting, "PART_ROWS", 200)
    trained.export().save(path := tmp_path / "map.json")
    with api_with(admin_keys="a" * 16, project_keys="p" * 16) as api:
        Client(api.root, "a" * 16).import_map(path, "kept")
        client = Client(api.root, "p" * 16)
        assert client.project("kept", table)["unit"].equals(trained.project(table)["unit"])
        with pytest.raises(Problem) as raised:
            client.map("kept")
    assert raised.value.status == 403
