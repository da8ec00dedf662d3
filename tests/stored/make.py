"""Keeps databases and exports of the present format, with their answers: `python -m tests.stored.make`.

Run it once for each released format, with SOMFUSE_TEST_POSTGRES set, and never again for it. The tables are generated.
"""

import json
import lzma
import os
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa

from somfuse.io.records import VERSION
from tests.service import cluster
from tests.service.harness import Deployment, empty_database, eventually
from tests.service.mapping import INCLUDES, people, train, upload

SPECS = {
    "consensus": {},
    "voronoi": {"fusion": {"method": "voronoi"}},
    "single": {"map": {"algorithm": "visom", "rows": 4, "cols": 4, "wrap": True}, "ensemble": {"size": 1}},
    "activation": {"map": {"algorithm": "sim", "winner": "activation"}},
    "gtm": {"map": {"algorithm": "gtm", "rows": 3, "cols": 4}, "columns": {"weights": {"b": 0, "c": 2}}},
    "gas": {"map": {"algorithm": "gng", "units": 12}},
    "target": {"columns": {"target": "c", "row_weight": "weight", "ignore": ["vector"]}},
    "series": {"columns": {"time": "day", "series": "shop", "ignore": ["vector"]}, "preprocess": {"window": 3}},
    "vector": {"columns": {"features": ["vector"]}, "preprocess": {"distance": "cosine"}},
}


def generated(rows, seed):
    table, rng = people(rows, seed), np.random.default_rng(seed)
    vectors = table["a"].to_numpy()[:, None] * np.linspace(0, 1, 32) + rng.normal(size=(rows, 32))
    extras = {
        "weight": rng.integers(1, 4, rows),
        "day": np.datetime64("2024-01-01") + np.arange(rows),
        "vector": vectors.round(2).tolist(),
    }
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | extras)


def answer_of_map(api, ref, question):
    """A question is a path under the map, with the rows to project if it has any."""
    if "rows" in question:
        return api.ok("POST", f"/maps/{ref}/{question['path']}", json={"rows": question["rows"]})["results"]
    return api.ok("GET", f"/maps/{ref}/{question['path']}")


def questions(name):
    rows = [row | {"day": str(row["day"])} for row in generated(5, seed=1).drop_columns(["id", "label"]).to_pylist()]
    rows += [rows[-1] | {"a": 9.5, "b": None, "c": 0, "shop": None}, rows[-1] | {"a": 40, "b": 0, "shop": "west"}]
    include = ",".join([*INCLUDES, "target"] if name == "target" else INCLUDES)
    paths = ["units", "units?member=0", "metrics", "clusterings", "clusterings/auto", "clusterings/halves"]
    projections = [f"project?include={include}&clustering=halves&false_alarm_rate=0.05", "project?include=cluster"]
    return [{"path": path} for path in paths] + [{"path": path, "rows": rows} for path in projections]


def fill(api):
    """Stores something of every kind, and gives the service's answers about it."""
    plain, rich = upload(api, people(120), name="people"), upload(api, generated(120, seed=0), name="rich")
    maps = {}
    for name, spec in SPECS.items():
        map_id = train(api, rich if name in ("target", "series", "vector") else plain, name="people", **spec)
        version = api.ok("GET", f"/maps/{map_id}")["version"]
        api.ok("PUT", f"/maps/people/aliases/{name}", json={"version": version})
        api.ok("PUT", f"/maps/{map_id}/clusterings/halves", json={"k": 2, "names": ["most", "rest"]})
        if name == "target":
            api.ok("PUT", f"/maps/{map_id}/clusterings/split", json={"from": "halves", "split": 0, "default": True})
        maps[f"people@{name}"] = {
            "export": api.get(f"/maps/{map_id}/export", params={"format": "json"}).text,
            "questions": [each | {"answer": answer_of_map(api, map_id, each)} for each in questions(name)],
        }
    study_id = api.run(kind="study", dataset_id=plain, fusions=["consensus"], sizes=[2], folds=2)["study_id"]
    api.run(kind="project", dataset_id=plain, map="people@consensus", include=["cluster"])
    paths = ["/datasets", "/maps?name=people", "/studies", f"/studies/{study_id}"]
    paths += [f"/datasets/{dataset['id']}/rows" for dataset in api.ok("GET", "/datasets")["items"]]
    paths += [f"/jobs/{job['id']}" for job in api.ok("GET", "/jobs")["items"]]
    return {"dataset_id": plain, "maps": maps, "paths": {path: api.ok("GET", path) for path in paths}}


def interrupt_a_job(deployment, api, dataset_id):
    spec = {"name": "unfinished", "map": {"algorithm": "visom"}, "ensemble": {"size": 50}}
    job = api.ok("POST", "/jobs", json={"kind": "train", "dataset_id": dataset_id, **spec})
    eventually(lambda: api.ok("GET", f"/jobs/{job['id']}")["status"] == "running")
    deployment.close()
    assert deployment.serve("--no-worker").ok("GET", f"/jobs/{job['id']}")["status"] == "running"
    return job


def dump(url, scratch):
    if url.startswith("postgresql"):
        return subprocess.check_output([cluster.programs() / "pg_dump", "--no-owner", "--no-privileges", url])
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
        connection.execute("VACUUM INTO ?", [f"{scratch}/copy.db"])
    return Path(scratch, "copy.db").read_bytes()


def make(folder):
    assert os.environ.get("SOMFUSE_TEST_POSTGRES"), "SOMFUSE_TEST_POSTGRES must name a server"
    assert not folder.exists(), f"{folder} is made only once"
    files = {}
    for backend in ("sqlite", "postgresql"):
        with tempfile.TemporaryDirectory() as scratch, empty_database(backend, scratch) as url:
            with closing(Deployment(url, Path(scratch), forked=False)) as deployment:
                answers = fill(api := deployment.serve())
                answers["unfinished"] = interrupt_a_job(deployment, api, answers["dataset_id"])
            files |= {f"{backend}.json": json.dumps(answers).encode(), f"{backend}.dump": dump(url, scratch)}
    folder.mkdir()
    for name, content in files.items():
        (folder / f"{name}.xz").write_bytes(lzma.compress(content))


if __name__ == "__main__":
    make(Path(__file__).with_name(f"format-{VERSION}"))
