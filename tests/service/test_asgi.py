"""The service as an ordinary ASGI app."""

import gc
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

from somfuse_service.app import create_app, lifespan
from somfuse_service.http.limits import Meter
from somfuse_service.settings import Settings

LINE = "1 rect 3 1 gaussian\n0\n10\n20\n"
TABLE = "a,b\n" + "".join(f"{n / 2},{n % 7}\n" for n in range(30))
KEY = "k" * 24


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/somfuse.db"


def test_projection_works_under_the_test_client_with_a_new_event_loop_for_each_request(url):
    client = TestClient(create_app(Settings(database_url=url), with_worker=False))
    assert client.post("/api/v1/maps/import?name=line", content=LINE).status_code == 201
    tensor = {"name": "rows", "shape": [1, 1], "datatype": "FP64", "data": [19]}
    for _ in range(3):
        assert client.post("/api/v1/maps/line/project", json={"rows": [[9]]}).json()["results"]["unit"] == [1]
        assert client.post("/v2/models/line/infer", json={"inputs": [tensor]}).json()["outputs"][0]["data"] == [2]
    assert client.get("/api/v1/maps/line/project").status_code == 405


def test_a_request_is_freed_without_the_garbage_collector(url):
    client = TestClient(create_app(Settings(database_url=url), with_worker=False))
    client.post("/api/v1/maps/import?name=line", content=LINE)
    gc.collect()
    gc.disable()
    try:
        for _ in range(20):
            assert client.post("/api/v1/maps/line/project", json={"rows": [[9]]}).status_code == 200
        assert sum(type(each) is Meter for each in gc.get_objects()) < 5
    finally:
        gc.enable()


def train_and_project(url, prefix):
    app = create_app(Settings(database_url=url))
    outer = Starlette(routes=[Mount(prefix, app)], lifespan=lambda _: lifespan(app)) if prefix else app
    with TestClient(outer) as client:
        dataset = client.post(f"{prefix}/api/v1/datasets", content=TABLE).json()
        spec = {"kind": "train", "dataset_id": dataset["id"], "name": "made", "ensemble": {"size": 2}}
        location = client.post(f"{prefix}/api/v1/jobs", json=spec).headers["location"]
        status = client.get(location, params={"wait": 60}).json()["status"]
        return status, len(client.post(f"{prefix}/api/v1/maps/made/project", json={"rows": [[1, 2]]}).json()["results"])


def test_the_lifespan_runs_jobs_alone_and_then_mounted_in_another_app(url):
    context = multiprocessing.get_context("forkserver")  # a process has one worker, and this one's is taken
    context.set_forkserver_preload(["tests.service.toy", "tests.service.warmed"])
    with ProcessPoolExecutor(1, context) as process:
        assert list(process.map(train_and_project, [url] * 2, ["", "/som"])) == [("succeeded", 4)] * 2


def test_a_mounted_app_still_needs_its_keys_and_keeps_its_forms_of_error(url):
    app = create_app(Settings(database_url=url, admin_keys=KEY), with_worker=False)
    client = TestClient(Starlette(routes=[Mount("/som", app)]))
    paths = ["/api/v1/maps", "/metrics", "/v2", "/health/live", "/"]
    assert [client.get(f"/som{path}").status_code for path in paths] == [401, 401, 401, 200, 200]
    assert list(client.post("/som/v2/models/none/infer").json()) == ["error"]
    assert client.get("/som/openapi.json").json()["servers"] == [{"url": "/som"}]


def test_a_route_that_states_no_access_level_is_refused(url):
    app = create_app(Settings(database_url=url), with_worker=False)
    app.get("/forgotten")(lambda: "secret")
    response = TestClient(app).get("/forgotten")
    assert (response.status_code, "no access level" in response.text) == (403, True)


def test_without_keys_another_machine_is_refused_whatever_server_runs_the_app(url):
    app = create_app(Settings(database_url=url), with_worker=False)
    assert TestClient(app, "http://localhost", client=("192.0.2.1", 1)).get("/api/v1/maps").status_code == 403
