"""One SOM as a library call against other SOM packages, with each map's held-out quality.

All maps are rectangular, which is the only lattice that fastersom has. Peers run with their own defaults.
"""

import contextlib
import io
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from fastersom import SOM
from minisom import MiniSom
from somoclu import Somoclu
from xpysom import XPySom

from benchmarks.harness import clusters, machine, print_table, race, redrawn, timed
from somfuse._util import threads
from somfuse._util.arrays import Floats, Floats32
from somfuse.algorithms.som import Som
from somfuse.evaluation import metrics
from somfuse.maps import Lattice
from somfuse.maps.map import Map
from somfuse.training.bagging import Bagging

TABLES = {"generated": clusters, "real": redrawn}
SIZES = [(100_000, 16, 20), (500_000, 36, 30)]
HELD_OUT = 20_000


def one_som(rows: Floats32, side: int) -> Floats32:
    return Bagging(rows, Som(rows=side, cols=side, lattice="rect")).single().codebook


def fastersom(rows: Floats32, side: int) -> Floats32:
    return SOM(side, side, random_state=0).fit(rows).weights_


def xpysom(rows: Floats32, side: int) -> Floats:
    with contextlib.redirect_stdout(io.StringIO()):
        som = XPySom(side, side, rows.shape[1], random_seed=0, xp=np)
        som.train(rows, 10)
    return som.get_weights()


def minisom(rows: Floats32, side: int) -> Floats:
    som = MiniSom(side, side, rows.shape[1], random_seed=0)
    som.train(rows, len(rows))
    return som.get_weights()


def somoclu(rows: Floats32, side: int) -> Floats32:
    som = Somoclu(side, side)
    som.train(rows)
    return som.codebook


def held_out_quality(weights: Any, side: int, rows: Floats32) -> dict[str, float]:
    map = Map(np.reshape(weights, (side * side, -1)), Lattice(side, side, "rect"))
    (measures,) = metrics.measure(map, [metrics.Split(rows)])
    return {"MSQE": measures.msqe, "Topographic error": measures.topographic_error}


def compare(table: str, count: int, width: int, side: int, slow_peers: bool) -> list[dict[str, Any]]:
    rows, held_out = np.split(TABLES[table](count + HELD_OUT, width), [count])
    calls = {"fastersom": partial(fastersom, rows, side), "somfuse": partial(one_som, rows, side)}
    seconds = race(calls, rounds=5 if slow_peers else 2)
    weights = {name: call() for name, call in calls.items()}
    for name, train in {"XPySom": xpysom, "MiniSom": minisom, "Somoclu": somoclu}.items() if slow_peers else ():
        seconds[name], weights[name] = timed(partial(train, rows, side))
    return [
        {"Table": f"{table}, {count:,} × {width}", "Library": name, "Seconds": took}
        | {"Share of fastersom's time": took / seconds["fastersom"]}
        | held_out_quality(weights[name], side, held_out)
        for name, took in seconds.items()
    ]


def two_threads() -> list[dict[str, Any]]:
    """How much faster two threads are than one."""
    rows = clusters(500_000, 16)
    bagging = Bagging(rows, Som(rows=20, cols=20))
    work = {
        "search": partial(bagging.single().bmus, rows),
        "20 members": partial(threads.each, bagging.member, range(20)),
    }

    def on(count: int, task: Callable[[], Any]) -> None:
        threads.set_count(count)
        task()
        threads.set_count(None)

    found = {name: race({"one": partial(on, 1, task), "two": partial(on, 2, task)}) for name, task in work.items()}
    return [{"Work": name, "Gain from a second thread": took["one"] / took["two"]} for name, took in found.items()]


def run() -> None:
    found = [row for size in SIZES for table in TABLES for row in compare(table, *size, slow_peers=size == SIZES[0])]
    print_table(found)
    print_table(two_threads())


if __name__ == "__main__":
    print(machine(), "\n")
    run()
