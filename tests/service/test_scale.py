"""Estimates of memory, and bulk projections in parts."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from sqlalchemy import select

from somfuse_service.datasets import chunks
from somfuse_service.jobs.models import Job
from somfuse_service.maps import bulk
from tests.service import toy
from tests.service.mapping import INCLUDES, download, people, train, upload

RNG = np.random.default_rng(0)


def numbers(rows, width):
    return {f"n{at}": RNG.normal(size=rows) for at in range(width)}


def categories():
    levels = pa.array([f"level {at}" for at in range(50)])
    return {f"c{at}": pa.DictionaryArray.from_arrays(RNG.integers(50, size=5000), levels) for at in range(30)}


def unused_text():
    return numbers(30_000, 3) | {"text": [f"{at} " + "some words " * 400 for at in range(30_000)]}


def resident(pid, figure):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(figure))


@pytest.mark.skipif(not Path("/proc/self/clear_refs").exists(), reason="it reads Linux's count of a process's memory")
@pytest.mark.parametrize("backend", ["sqlite"])
@pytest.mark.parametrize("columns", [categories, unused_text, lambda: numbers(400_000, 12)])
def test_a_jobs_memory_is_within_twice_or_half_its_estimate(api_with, deployment, own_database, columns):
    with api_with() as uploader:
        small, dataset = upload(uploader, people(100)), upload(uploader, pa.table(columns()))
    api = deployment.serve(threads=2, heartbeat_seconds=5)
    train(api, small)
    before = resident(api.process.pid, "VmRSS")
    Path(f"/proc/{api.process.pid}/clear_refs").write_text("5")
    api.run(kind="train", dataset_id=dataset, map={"rows": 12, "cols": 12}, ensemble={"size": 4})
    with own_database.reading() as session:
        estimate = session.scalar(select(Job.memory).order_by(Job.created_at.desc()))
    used = resident(api.process.pid, "VmHWM") - before
    assert estimate / 2 < used < estimate * 2


def test_a_bulk_projection_that_two_workers_share_gives_what_one_pass_gives(api_with, deployment, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1)
    monkeypatch.setattr(bulk, "_seconds_per_row", toy.pace_projection)
    with api_with() as api:
        workers, dataset = [deployment.start("worker", threads=1) for _ in range(2)], upload(api, people(2800))
        job = {"kind": "project", "map": train(api, dataset), "dataset_id": dataset, "include": list(INCLUDES)}
        whole, divided = (api.run(**job, keep=["shop", "label"], name=name) for name in ("whole", "spread"))
        first, second = (download(api, made["dataset_id"]) for made in (whole, divided))
    spans = toy.processes_at(deployment.folder, "span")
    assert (len(spans), set(spans)) == (6, {worker.pid for worker in workers})
    assert divided["notes"] == whole["notes"]
    assert first.schema == second.schema and first.to_pydict() == second.to_pydict()
