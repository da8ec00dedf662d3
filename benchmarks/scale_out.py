"""A second worker's gain on one long job, projection's latency while a service trains, and what a start costs.

    python -m benchmarks.scale_out

The workers share a private PostgreSQL server on loopback.
"""

import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import as_npy, clusters, machine, peak_megabytes, print_table, timed
from tests.service.cluster import Cluster
from tests.service.harness import Api, Deployment, eventually

USUAL = {"heartbeat_seconds": 3}


def upload(api: Api, rows: int, width: int) -> dict[str, Any]:
    dataset = api.ok("POST", "/datasets", content=as_npy(clusters(rows, width)))
    return {"kind": "train", "dataset_id": dataset["id"]}


def long_job(api: Api, members: int) -> dict[str, Any]:
    spec = {"map": {"algorithm": "visom", "rows": 30, "cols": 30}, "ensemble": {"size": members}}
    return upload(api, 100_000, 32) | spec


def finished(api: Api, request: dict[str, Any]) -> str:
    job = api.ok("POST", "/jobs", json=request)
    while job["seconds"] is None:
        job = api.ended(job)
    return job["result"]["map_id"]


def workers(deployment: Deployment) -> list[dict[str, Any]]:
    api, runs = deployment.serve("--no-worker"), []
    request = long_job(api, members=100)
    for count in (1, 2):
        deployment.start("worker", threads=1, **USUAL)
        eventually(lambda count=count: deployment.log().count("takes jobs") == count)
        seconds, map_id = timed(lambda: finished(api, request))
        runs.append((seconds, api.ok("GET", f"/maps/{map_id}/units")["weights"]))
    return [
        {"One-thread workers": count, "Seconds": seconds, "Gain": runs[0][0] / seconds, "Same map": units == runs[0][1]}
        for count, (seconds, units) in enumerate(runs, 1)
    ]


def one_service(deployment: Deployment) -> list[dict[str, Any]]:
    ready, api = timed(lambda: deployment.serve(**USUAL))
    tiny = upload(api, 150, 4)
    first, map_id = timed(lambda: finished(api, tiny))
    finished(api, upload(api, 100_000, 16) | {"map": {"rows": 20, "cols": 20}})
    figures = {
        "Start until ready, on an empty database (s)": ready,
        "The first job, 150 × 4 (s)": first,
        "Peak memory after a job of 100,000 × 16 (MB)": peak_megabytes(api.process.pid),
    }
    # The projections take one of the cores, so this job is shorter than the workers'.
    for name, request in {"ViSOM": long_job(api, members=20), "SOM": upload(api, 1_000_000, 32)}.items():
        job, times = api.ok("POST", "/jobs", json=request), []
        figures[f"A job of 150 × 4 behind a long {name} job (s)"] = timed(lambda: finished(api, tiny))[0]
        while api.ok("GET", f"/jobs/{job['id']}")["seconds"] is None:
            path, row = f"/maps/{map_id}/project", {"rows": [[0, 1, 0, 1]]}
            times += [timed(lambda path=path, row=row: api.ok("POST", path, json=row))[0] for _ in range(100)]
        figures[f"Projection's 99th percentile during that {name} job (ms)"] = 1000 * np.quantile(times, 0.99)
    return [{"One service on SQLite": name, "Measured": value} for name, value in figures.items()]


def main() -> None:
    print(machine(), end="\n\n")
    with tempfile.TemporaryDirectory() as folder:
        with closing(Cluster()) as database, closing(Deployment(database.url, Path(folder), forked=False)) as shared:
            print_table(workers(shared))
        with closing(Deployment("sqlite:///somfuse.db", Path(folder), forked=False)) as alone:
            print_table(one_service(alone))


if __name__ == "__main__":
    main()
