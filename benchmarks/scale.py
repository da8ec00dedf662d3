"""Default jobs over HTTP on wide tables, large maps and long tables, beside fastersom's one map.

python -m benchmarks.scale [CASE ...] [--avx2] [--no-peer] [--rounds N]

On a busy machine, set SOMFUSE_THREADS=1 and OMP_NUM_THREADS=1, and compare the CPU seconds.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import somfuse
from benchmarks.everything import generated
from benchmarks.harness import as_npy, clusters, deployment, machine, peak_megabytes, print_table, race, timed
from somfuse import kernels
from somfuse._util import threads
from somfuse._util.arrays import Floats32
from somfuse.algorithms import ALGORITHMS
from somfuse.fusion import FUSIONS
from somfuse.kernels.search import Search
from somfuse.training import costs
from tests.service.harness import Api


class Case(NamedTuple):
    rows: int
    width: int
    side: int
    target: str
    has_peer: bool = True


CASES = {
    "small": Case(100_000, 16, 20, "1"),
    "medium": Case(480_000, 36, 30, "0.2"),
    "wide": Case(200_000, 384, 30, "0.3, 1.2 GB"),
    "large": Case(1_000_000, 25, 100, "0.08, 1.2 GB"),
    "wide-large": Case(200_000, 384, 100, "3 GB", has_peer=False),
    "long": Case(30_000_000, 25, 30, "1.5 GB", has_peer=False),
}
HELD_OUT, ROWS_AT_ONCE = 10_000, 1_000_000
AVX2_ALONE = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+f16c,+lzcnt,+popcnt,+sse4.2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "ARROW_USER_SIMD_LEVEL": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}


def as_table(rows: Floats32) -> pa.Table:
    return pa.table({f"c{at}": column for at, column in enumerate(np.ascontiguousarray(rows.T))})


def upload_long(api: Api, rows: Floats32, count: int) -> str:
    """A Parquet file of the rows, over and over with fresh noise, which is never in memory."""
    rng = np.random.default_rng(0)

    def blocks(path: Path) -> Iterator[bytes]:
        with path.open("rb") as file:
            yield from iter(partial(file.read, 1 << 22), b"")

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "long.parquet")
        with pq.ParquetWriter(path, as_table(rows[:1]).schema, use_dictionary=False, compression="none") as writer:
            for _ in range(count // len(rows)):
                writer.write_table(as_table(rows + (rng.random(rows.shape, np.float32) - 0.5) / 10))
        return api.ok("POST", "/datasets", content=blocks(path), timeout=None)["id"]


def job(api: Api, dataset_id: str, side: int) -> str:
    request = {"kind": "train", "dataset_id": dataset_id, "map": {"rows": side, "cols": side, "lattice": "rect"}}
    found = api.ok("POST", "/jobs", json=request, params={"wait": 60})
    while found["status"] in ("queued", "running"):
        found = api.ended(found)
    assert found["status"] == "succeeded", found
    return found["result"]["map_id"]


def fastersom(rows: Floats32, side: int) -> Floats32:
    from fastersom import SOM

    return SOM(side, side, random_state=0).fit(rows).weights_


def msqe(weights: Any, rows: Floats32) -> float:
    return Search(np.reshape(weights, (-1, rows.shape[1]))).match(rows).squared.mean()


def cpu_seconds(pid: int) -> float:
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


def estimates(rows: Floats32, case: Case) -> dict[str, float]:
    asked = somfuse.Spec(map={"rows": case.side, "cols": case.side}), as_table(rows[:1000]), case.rows
    return {"Estimated CPU seconds": costs.seconds(*asked), "Estimated MB": costs.memory(*asked) / 1e6}


def measure(case: Case, rounds: int, with_peer: bool) -> dict[str, Any]:
    """The best of `rounds` turns each. The service is started afresh after the upload, so its peak is the job's."""
    held_out, rows = np.split(clusters(min(case.rows, ROWS_AT_ONCE) + HELD_OUT, case.width), [HELD_OUT])
    ours, theirs = [], []
    with deployment() as running:
        api = running.serve(max_upload_bytes=1 << 33)
        is_long = case.rows > len(rows)
        dataset = (
            upload_long(api, rows, case.rows) if is_long else api.ok("POST", "/datasets", content=as_npy(rows))["id"]
        )
        api.process.terminate()
        api.process.wait()
        api = running.serve(heartbeat_seconds=3, threads=os.environ.get("SOMFUSE_THREADS", threads.count()))
        job(api, api.ok("POST", "/datasets", content=as_npy(rows[:2000, :16]))["id"], 10)
        idle = peak_megabytes(api.process.pid)
        if with_peer:
            fastersom(rows[:2000], 10)
        for _ in range(rounds):
            time.sleep(0.15)
            before = cpu_seconds(api.process.pid)
            ours.append((*timed(partial(job, api, dataset, case.side)), cpu_seconds(api.process.pid) - before))
            if with_peer:
                before = time.process_time()
                theirs.append((*timed(partial(fastersom, rows, case.side)), time.process_time() - before))
        seconds, map_id, cpu = min(ours)
        found = {"Seconds": seconds, "CPU seconds": cpu, "Peak MB": peak_megabytes(api.process.pid)}
        found |= estimates(rows, case) | {"Added MB": found["Peak MB"] - idle}
        found["MSQE"] = msqe(api.ok("GET", f"/maps/{map_id}/units")["weights"], held_out)
    if theirs:
        peer, weights, peer_cpu = min(theirs, key=lambda turn: turn[0])
        found |= {"fastersom, s": peer, "Its MSQE": msqe(weights, held_out), "Share of its time": seconds / peer}
        found |= {"Its CPU seconds": peer_cpu, "Share of its CPU time": cpu / peer_cpu}
    return {"Work": f"{case.rows:,} × {case.width} on {case.side} × {case.side}", "Target": case.target} | found


def confidence(width: int, side: int) -> dict[str, Any]:
    table = as_table(clusters(200_000, width))
    model = somfuse.fit(table, somfuse.Spec(map={"rows": side, "cols": side}))
    took = race({name: partial(somfuse.project, model, table, name.split()) for name in ("", "confidence")})
    return {"Work": f"{width} columns on {side} × {side}", "Over a plain projection": took["confidence"] / took[""]}


def time_estimates() -> Iterator[dict[str, Any]]:
    """For other jobs than the default one, in the library and on one thread."""
    labelled, narrow = generated(100_000, 16, mixed=True), as_table(clusters(20_000, 16))
    jobs: dict[str, tuple[pa.Table, dict[str, Any]]] = {
        "150 × 4": (as_table(clusters(150, 4)), {}),
        "150 × 16, labelled": (labelled[:150], {}),
        "3,000 × 16, labelled": (labelled[:3000], {}),
        "100,000 × 16, labelled": (labelled, {}),
        "The same, with a target": (labelled, {"columns": {"target": "x1"}}),
        "1,000,000 × 8, labelled": (generated(1_000_000, 8, mixed=False), {}),
        "20,000 × 200, labelled": (generated(20_000, 200, mixed=False), {}),
        "5,000 × 1,000": (as_table(clusters(5_000, 1_000)), {}),
        "20,000 × 16 on 60 × 60": (narrow, {"map": {"rows": 60, "cols": 60}}),
    }
    jobs |= {f"20,000 × 16, {kind().algorithm}": (narrow, {"map": kind()}) for kind in ALGORITHMS}
    jobs |= {f"20,000 × 16, {kind().method}": (narrow, {"fusion": kind()}) for kind in FUSIONS}
    threads.set_count(1)
    somfuse.fit(labelled[:100])
    for name, (table, options) in jobs.items():
        spec, before = somfuse.Spec(**options), time.process_time()
        somfuse.fit(table, spec)
        took, estimate = time.process_time() - before, costs.seconds(spec, table[:1000], len(table))
        yield {"Job": name, "CPU seconds": took, "Estimate": estimate, "Ratio": estimate / took}
    threads.set_count(None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)}, confidence and estimates; all by default")
    parser.add_argument("--avx2", action="store_true", help="keep both sides from using AVX-512")
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if options.avx2 and not AVX2_ALONE.items() <= os.environ.items():  # the libraries read these as they load
        os.execve(sys.executable, sys.orig_argv, os.environ | AVX2_ALONE)
    kernels.warm()
    print(machine(), "with AVX2 alone\n" if options.avx2 else "\n")
    for name in options.cases or [*CASES, "confidence", "estimates"]:
        if name == "confidence":
            print_table([confidence(*shape) for shape in ((4, 10), (16, 20), (36, 30), (384, 30))])
        elif name == "estimates":
            print_table(list(time_estimates()))
        else:
            print_table([measure(CASES[name], options.rounds, CASES[name].has_peer and not options.no_peer)])


if __name__ == "__main__":
    main()
