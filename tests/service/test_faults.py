"""Real processes that die, freeze, stop and lose their database."""

import os
import resource
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import pytest
from sqlalchemy import make_url, select, text

from somfuse_service.datasets.models import ChunkRow, DatasetRow
from somfuse_service.datasets.repository import ABANDONED_AFTER
from somfuse_service.jobs import service
from somfuse_service.jobs.heartbeats import FAIL_AFTER_CRASHES
from somfuse_service.jobs.models import Job, JobPart
from tests.service import cluster
from tests.service.harness import Deployment, eventually
from tests.service.toy import Toy

LONG = 100
NEVER_DEAD = {"heartbeat_seconds": 1000}


@pytest.fixture
def api(api_with):
    with api_with() as api:
        yield api


@pytest.fixture
def database(own_database):
    return own_database


def supervised(deployment, api, toys, workers=1):
    """The toys' jobs once they have ended, with each worker that dies replaced."""

    def ended():
        if sum(process.poll() is None for process in deployment.processes) < workers:
            deployment.start("worker", threads=1, heartbeat_seconds=0.1)
        jobs = [api.ok("GET", toy.path, params={"wait": 0.05}) for toy in toys]
        return all(job["seconds"] is not None for job in jobs) and jobs

    return eventually(ended)


@pytest.mark.parametrize("seconds", [0, LONG], ids=["short", "long"])
def test_a_job_outlives_a_kill_at_every_step_and_is_stored_once(api, database, deployment, tmp_path, seconds):
    toy = Toy(api, tmp_path, seconds=seconds, faults=dict.fromkeys(["load", "1", "finish", "store"], "die once"))
    [job] = supervised(deployment, api, [toy])
    assert (job["result"], toy.times_stored(database)) == ({"joined": "0 1 2"}, 1)
    assert (len(toy.at("finish")), len(toy.at("store"))) == (3, 2)
    assert len(toy.at("0")) == (1 if seconds else 4)  # a long job keeps the parts that were done
    with database.reading() as session:
        assert not session.scalars(select(JobPart)).all()


def test_a_job_that_kills_its_workers_fails_and_its_neighbour_does_not(api, deployment, tmp_path):
    poison = Toy(api, tmp_path, hold=["0"], faults={"0": "die"})
    neighbour = Toy(api, tmp_path, hold=["0"])
    for death in (1, 2):
        worker = deployment.start("worker", heartbeat_seconds=0.1)
        eventually(lambda death=death: len(poison.at("0")) == len(neighbour.at("0")) == death)
        worker.kill()
        worker.wait()
    poison.go()
    neighbour.go()
    failed, spared = supervised(deployment, api, [poison, neighbour])
    assert (failed["status"], spared["status"]) == ("failed", "succeeded")
    assert "died" in failed["error"]
    assert (len(poison.at("0")), len(neighbour.at("0"))) == (FAIL_AFTER_CRASHES, 3)


def test_parts_spread_to_a_worker_that_joins_late_and_come_back_when_it_dies(api, database, deployment, tmp_path):
    first = deployment.start("worker", threads=1)
    toy = Toy(api, tmp_path, seconds=LONG, parts=4, hold=["0", "3"])
    eventually(lambda: toy.at("0"))
    second = deployment.start("worker", threads=1)
    eventually(lambda: toy.at("3"))
    second.kill()
    toy.go()
    assert api.ended(toy.job)["result"] == {"joined": "0 1 2 3"}
    assert [toy.at(part) for part in range(4)] == [[first.pid], [second.pid], [second.pid], [second.pid, first.pid]]
    assert (toy.at("finish"), toy.times_stored(database)) == ([first.pid], 1)


@pytest.fixture
def calm_and_disturbed(api, database, deployment, monkeypatch):
    """A job's result from one worker, and from two others that share what is left after that one is killed."""

    def run_twice(parts, **request):
        table = "a,b\n" + "".join(f"{row * row % 101 / 7},{row % 13}\n" for row in range(300))
        request |= {"dataset_id": api.ok("POST", "/datasets", content=table)["id"], "map": {"rows": 4, "cols": 5}}
        doomed = deployment.start("worker", threads=1, heartbeat_seconds=0.1)
        calm = api.run(**request)
        monkeypatch.setattr(service, "queue_for", lambda seconds: "long")
        (deployment.folder / "die at part 2").touch()
        job = api.ok("POST", "/jobs", json=request)
        assert doomed.wait() == -signal.SIGKILL
        assert 0 < parts_done() < parts
        for threads in (1, 2):
            deployment.start("worker", threads=threads)
        return calm, api.ended(job)["result"]

    def parts_done():
        with database.reading() as session:
            return len(session.scalars(select(JobPart.number)).all())

    return run_twice


def test_a_training_that_is_spread_and_killed_gives_the_undisturbed_map(api, calm_and_disturbed):
    _, disturbed = calm_and_disturbed(8, kind="train", name="twice", ensemble={"size": 8}, fusion={"method": "voronoi"})
    assert disturbed["version"] == len(api.ok("GET", "/maps")["items"]) == 2
    for what in ("units", "metrics"):
        assert api.ok("GET", f"/maps/twice@1/{what}") == api.ok("GET", f"/maps/twice@2/{what}")


def test_a_study_that_is_spread_and_killed_gives_the_undisturbed_table(api, calm_and_disturbed):
    calm, disturbed = calm_and_disturbed(6, kind="study", folds=6, sizes=[2], algorithms=["som"], fusions=["voronoi"])
    assert (disturbed["table"], len(api.ok("GET", "/studies")["items"])) == (calm["table"], 2)


def test_an_upload_that_a_kill_interrupts_leaves_nothing(api, database, deployment):
    table, doomed = b"a,b\n" + b"1.5,2\n" * 1000, deployment.serve("--no-worker")
    head = f"POST /api/v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: {2 * len(table)}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", doomed.base_url.port)) as half_sent:
        half_sent.sendall(head.encode() + table)
        with pytest.raises(httpx.TransportError):
            doomed.post("/datasets", content=table, params={"name": "die"})
    assert api.ok("GET", "/datasets")["items"] == []
    with database.writing() as session:
        assert session.scalar(select(ChunkRow.rows)) == 1000
        session.scalars(select(DatasetRow)).one().written_at -= ABANDONED_AFTER

    def swept():
        with database.reading() as session:
            return not session.scalar(select(DatasetRow.id)) and not session.scalar(select(ChunkRow.rows))

    deployment.start("worker")
    eventually(swept)


def test_a_workflow_that_a_forgotten_worker_took_comes_back(api, database, deployment, tmp_path):
    toy = Toy(api, tmp_path)
    with database.writing() as session:
        taken = text("UPDATE workflow_status SET status = 'PENDING', executor_id = 'gone'")
        assert session.execute(taken).rowcount == 1
    deployment.start("worker")
    assert api.ended(toy.job)["status"] == "succeeded"


def test_a_workflow_that_a_living_worker_has_dropped_comes_back(api, database, deployment, tmp_path):
    deployment.start("worker", heartbeat_seconds=0.2)
    blocker = Toy(api, tmp_path, seconds=LONG, parts=0, hold=["finish"])
    eventually(lambda: blocker.at("finish"))
    toy = Toy(api, tmp_path, seconds=LONG)
    with database.writing() as session:
        taken = "UPDATE workflow_status SET status = 'PENDING', executor_id = (SELECT id FROM workers)"
        assert session.execute(text(f"{taken} WHERE status = 'ENQUEUED'")).rowcount == 1
    blocker.go()
    assert api.ended(toy.job)["status"] == "succeeded"


def test_jobs_that_do_not_fit_yet_keep_no_slot_and_go_to_a_worker_with_room(api, deployment, tmp_path):
    busy = deployment.start("worker", job_memory_bytes=100)
    long_one = Toy(api, tmp_path, seconds=LONG, memory=60, parts=0, hold=["finish"])
    eventually(lambda: long_one.at("finish"))
    large = [Toy(api, tmp_path, memory=60) for _ in range(2)]  # as many as the queue has slots
    assert api.ended(Toy(api, tmp_path, memory=40).job)["status"] == "succeeded"
    assert not any(toy.at("load") for toy in large)
    deployment.start("worker", job_memory_bytes=100)
    assert {api.ended(toy.job)["status"] for toy in large} == {"succeeded"}
    assert long_one.at("finish") == [busy.pid]


def test_jobs_spread_over_workers(api, deployment, tmp_path):
    workers = [deployment.start("worker") for _ in range(2)]
    toys = [Toy(api, tmp_path, seconds=LONG, parts=0, hold=["finish"]) for _ in range(2)]
    eventually(lambda: all(toy.at("finish") for toy in toys))
    assert {toy.at("finish")[0] for toy in toys} == {worker.pid for worker in workers}


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_frozen_worker_that_wakes_stores_nothing_and_works_on(api, database, deployment, tmp_path):
    frozen = deployment.start("worker")
    toy = Toy(api, tmp_path, hold=["load"])
    eventually(lambda: toy.at("load"))
    with database.writing():  # not while it holds SQLite's one lock, which nobody could take from it
        os.kill(frozen.pid, signal.SIGSTOP)
        eventually(lambda: "\nState:\tT" in Path(f"/proc/{frozen.pid}/status").read_text())
    toy.go()
    other = deployment.start("worker")
    assert api.ended(toy.job)["status"] == "succeeded"
    other.terminate()
    other.wait()
    os.kill(frozen.pid, signal.SIGCONT)
    # It may run to the end before it learns that the job is no longer its own.
    eventually(lambda: f"[{toy.job['id']}] Stopped" in deployment.log() or frozen.pid in toy.at("finish"))
    assert api.ended(Toy(api, tmp_path).job)["status"] == "succeeded"
    assert toy.times_stored(database) == 1


def test_sigterm_drains_requests_and_hands_work_back(database, deployment, tmp_path):
    api = deployment.serve(**NEVER_DEAD)
    toy = Toy(api, tmp_path, seconds=LONG, hold=["2"])
    eventually(lambda: toy.at("2"))
    body = b'{"kind": "toy", "folder": "."}'
    head = f"POST /api/v1/jobs HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
    with ThreadPoolExecutor() as client, socket.create_connection(("127.0.0.1", api.base_url.port)) as slow:
        waiting = client.submit(api.ended, toy.job)
        slow.sendall(f"{head}Content-Type: application/json\r\nExpect: 100-continue\r\n\r\n".encode())
        assert b" 100 " in slow.recv(1000)
        api.ok("GET", toy.path, params={"wait": 0.3})
        api.process.terminate()
        assert waiting.result(timeout=20)["status"] in ("running", "queued")
        slow.sendall(body)
        assert b" 202 " in slow.recv(1000)
    assert api.process.wait() == 0
    with database.reading() as session:
        assert {(job.status, job.crashes) for job in session.scalars(select(Job))} == {("queued", 0)}
    toy.go()
    assert deployment.serve(**NEVER_DEAD).ended(toy.job)["status"] == "succeeded"
    assert "Traceback" not in deployment.log()


@contextmanager
def full_disk(process, database):
    """SQLite meets a limit on the size of files. PostgreSQL turns read-only, as managed servers do when full."""
    if database.is_sqlite:
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        yield
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        return
    name = make_url(database.url).database
    with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        for read_only in ("on", "off"):
            connection.exec_driver_sql(f"ALTER DATABASE {name} SET default_transaction_read_only = {read_only}")
            connection.exec_driver_sql(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                f"WHERE datname = '{name}' AND pid <> pg_backend_pid()"
            )
            if read_only == "on":
                yield


def ride_out(outage, api, tmp_path):
    """A short and a long job come to store their work during the outage, and both end after it."""
    toys = [Toy(api, tmp_path, seconds=seconds, parts=0, hold=["finish"]) for seconds in (0, LONG)]
    eventually(lambda: all(toy.at("finish") for toy in toys))
    with outage:
        eventually(lambda: not api.is_ready())
        for toy in toys:
            toy.go()
        assert "database" in api.refused(503, "GET", f"{api.root}/health/ready")
        assert "password" not in api.refused(503, "POST", "/jobs", json={"kind": "toy", "folder": "."})
        assert api.ok("GET", f"{api.root}/health/live")
        assert "somfuse_request_seconds" in api.get(f"{api.root}/metrics").text
        time.sleep(0.3)
    eventually(api.is_ready)
    assert [api.ended(toy.job)["status"] for toy in [*toys, Toy(api, tmp_path)]] == ["succeeded"] * 3
    assert len(api.ok("GET", "/jobs")["items"]) == 3
    return toys


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_full_disk_is_a_503_and_loses_no_job(database, deployment, tmp_path):
    api = deployment.serve()
    toys = ride_out(full_disk(api.process, database), api, tmp_path)
    assert [toy.times_stored(database) for toy in toys] == [1, 1]


@pytest.mark.skipif(not os.environ.get("SOMFUSE_TEST_POSTGRES") or not cluster.programs(), reason="needs PostgreSQL")
def test_a_database_that_is_down_is_a_503_and_loses_no_job(tmp_path):
    @contextmanager
    def down():
        server.crash()
        yield
        time.sleep(2)  # long enough for DBOS to fail again, and to lengthen its pauses
        server.start()

    with closing(cluster.Cluster()) as server, closing(Deployment(server.url, tmp_path)) as deployment:
        ride_out(down(), deployment.serve(), tmp_path)
        assert "unchecked-password" not in deployment.log()
        assert "(attempt 3)" not in deployment.log()
