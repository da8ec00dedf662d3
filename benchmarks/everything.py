"""Every feature through every interface: time, peak memory, and growth at ten times the rows.

python -m benchmarks.everything [--rows 150 100000 1000000] [--tables narrow …] [--only WORD …]

PostgreSQL is included if SOMFUSE_TEST_POSTGRES names a server. Each path's best of up to five runs counts. CPU time
is the mean of those runs, in every process but PostgreSQL's.
"""

import argparse
import gc
import os
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import pyarrow as pa

from benchmarks import paths
from benchmarks.harness import clusters, machine, peak_megabytes, print_table, service, timed
from benchmarks.subject import Megabytes, Subject
from somfuse import kernels
from somfuse_service import cli, memory
from tests.service.harness import Api

TABLES = {"narrow": (8, False), "narrow, mixed": (8, True), "wide": (100, False), "wide, mixed": (100, True)}
MAPS_STORED = 10_000
SECONDS_FOR_REPEATS = 0.3


def generated(rows: int, width: int, mixed: bool) -> pa.Table:
    """Numbers and a label. A mixed table also has an id, two categories, and 5% missing in a quarter of its numbers."""
    rng, values = np.random.default_rng(7), clusters(rows, width, seed=7)
    columns = {
        f"x{index}": pa.array((50 + 20 * column.astype(float)).round(3), mask=rng.random(rows) < 0.05 * incomplete)
        for index, column in enumerate(values.T)
        for incomplete in [mixed and index % 4 == 0]
    }

    def category(column: int, levels: int) -> pa.Array:
        codes = np.digitize(values[:, column], np.linspace(-2, 2, levels - 1)).astype(np.int32)
        return pa.DictionaryArray.from_arrays(codes, [f"level {code}" for code in range(levels)])

    if mixed:
        columns |= {
            "id": np.char.add("r", np.arange(rows).astype(str)),
            "kind": category(1, 3),
            "shop": category(2, 12),
        }
    return pa.table(columns | {"label": category(3, 4)})


def cpu_seconds(pid: int) -> float:
    """Of this process and the commands that it has run, and of the service `pid` and its readers."""
    service = [] if pid == os.getpid() else [psutil.Process(pid), *psutil.Process(pid).children()]
    return time.process_time() + sum(os.times()[2:4]) + sum(sum(each.cpu_times()[:4]) for each in service)


def measure(work: Callable[[], Any], pid: int) -> dict[str, float]:
    """The memory is that of the process that did the work, which a command gives as its result."""
    memory.release()
    peak_megabytes(pid, reset=True)
    before = cpu_seconds(pid)
    seconds, result = timed(work)
    megabytes = result if isinstance(result, Megabytes) else peak_megabytes(pid)
    repeats = min(int(SECONDS_FOR_REPEATS / seconds), 4)
    seconds = min([seconds, *(timed(work)[0] for _ in range(repeats))])
    return {"Seconds": seconds, "CPU s": (cpu_seconds(pid) - before) / (repeats + 1), "Peak MB": megabytes}


def figures(table_name: str, rows: int, apis: dict[str, Api], only: list[str]) -> Iterator[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        subject = Subject(generated(rows, *TABLES[table_name]), Path(folder), apis)
        paths.import_late_modules(subject)
        for feature, interfaces in paths.of(subject, only):
            for interface, work in interfaces.items():
                api = apis.get(interface.split(",")[0])
                place = {"Feature": feature, "Interface": interface, "Table": table_name, "Rows": rows}
                yield place | measure(work, api.process.pid if api else os.getpid())


def listings(apis: dict[str, Api]) -> Iterator[dict[str, Any]]:
    """On 100,000 narrow, mixed rows, before and after the other maps are stored."""
    with tempfile.TemporaryDirectory() as folder:
        subject = Subject(generated(100_000, *TABLES["narrow, mixed"]), Path(folder), apis)
        for backend, api in apis.items():
            works = paths.among_many_maps(subject, api)
            alone = {name: measure(work, api.process.pid)["Seconds"] for name, work in works.items()}
            for index in range(MAPS_STORED):
                api.ok("POST", "/maps/import", params={"name": f"stored {index % 100}"}, content=paths.CODEBOOK)
            for name, work in works.items():
                among = measure(work, api.process.pid)["Seconds"]
                seconds = {"With one map": alone[name], f"With {MAPS_STORED:,}": among}
                yield {"Feature": name, "Interface": backend} | seconds


def compared(found: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """With each time beside the library's, and beside its own at a tenth of the rows."""
    seconds = {(row["Feature"], row["Table"], row["Interface"], row["Rows"]): row["Seconds"] for row in found}
    for (feature, table, interface, rows), row in zip(seconds, found, strict=True):
        others = {"× library": (feature, table, "library", rows), "Growth": (feature, table, interface, rows / 10)}
        row |= {name: row["Seconds"] / seconds[key] if key in seconds else "" for name, key in others.items()}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[150, 100_000, 1_000_000])
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--only", nargs="+", choices=[*paths.GROUPS, "lists"], default=[*paths.GROUPS, "lists"])
    options = parser.parse_args()
    print(machine(), end="\n\n")
    kernels.warm()
    warnings.simplefilter("ignore", UserWarning)  # the notes on each table
    gc.set_threshold(cli.YOUNG_OBJECTS)  # as the service and the commands do
    backends = {"SQLite": "sqlite"} | ({"PostgreSQL": "postgresql"} if os.getenv("SOMFUSE_TEST_POSTGRES") else {})
    found: list[dict[str, Any]] = []
    for table in options.tables if set(options.only) - {"lists"} else ():
        of_table: list[dict[str, Any]] = []
        for rows in options.rows:
            with ExitStack() as stack:
                apis = {name: stack.enter_context(service(backend)) for name, backend in backends.items()}
                of_table += figures(table, rows, apis, options.only)
        print_table(compared(of_table))
        found += of_table
    if "lists" in options.only:
        with ExitStack() as stack:
            print_table(list(listings({name: stack.enter_context(service(kind)) for name, kind in backends.items()})))
    large = [row for row in found if row["Rows"] == max(options.rows)]
    for name in ("Seconds", "× library", "Growth"):
        if highest := sorted((row for row in large if row[name]), key=lambda row: -row[name])[:10]:
            print(f"The ten highest in {name}:\n")
            print_table(highest)


if __name__ == "__main__":
    main()
