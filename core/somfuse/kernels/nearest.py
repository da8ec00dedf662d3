"""Exact k-nearest-neighbour search, with a block of rows in the vector lanes."""

import numpy as np

from somfuse._util import threads
from somfuse._util.arrays import Floats32, Ints
from somfuse.kernels.compiling import Ints1, OutInts2, OutSingles2, Singles2, inlined, kernel
from somfuse.kernels.lanes import LANES, Lanes, any_less, fma, load, splat, store, where_less
from somfuse.kernels.tiles import fill_block, new_block

_ROWS_PER_TASK = 512
_MOST_POINTS = 1 << 24  # a lane holds a point's number as a float32


def nearest(rows: Floats32, points: Floats32, most: int, among: Ints | None = None) -> tuple[Ints, Floats32]:
    """Rows × `most`: the points, nearest first, and their squared distances over the values that the row has.

    Points have no missing values. If only those `among` them count, it is quickest with the likeliest first.
    """
    rows, points = np.ascontiguousarray(rows, np.float32), np.ascontiguousarray(points, np.float32)
    assert rows.shape[1] == points.shape[1]
    assert len(points) <= _MOST_POINTS
    candidates = np.arange(len(points)) if among is None else among
    shape = len(rows), min(most, len(candidates))
    found, squared = np.empty(shape, np.int64), np.empty(shape, np.float32)
    threads.each(
        lambda part: _nearest(rows[part], points, candidates, found[part], squared[part]),
        threads.slices(len(rows) if found.size else 0, _ROWS_PER_TASK),
    )
    return found, squared


@inlined
def _insert(distance: Lanes, point: Lanes, distances: OutSingles2, numbers: OutSingles2) -> None:
    """Into each lane's ordered list, whose last entry drops out. Line 0 is no entry, and is lower than any."""
    at = (len(distances) - 1) * LANES
    while any_less(distance, load(distances, at)):
        own, before = load(distances, at), load(distances, at - LANES)
        number = where_less(distance, own, point, load(numbers, at))
        store(numbers, at, where_less(distance, before, load(numbers, at - LANES), number))
        store(distances, at, where_less(distance, before, before, where_less(distance, own, distance, own)))
        at -= LANES


@kernel
def _nearest(rows: Singles2, points: Singles2, candidates: Ints1, found: OutInts2, squared: OutSingles2) -> None:
    width, most, picks = rows.shape[1], found.shape[1], np.arange(len(rows))
    block, masks, distances, numbers = new_block(width), new_block(width), new_block(most + 1), new_block(most + 1)
    for start in range(0, len(rows), LANES):
        fill_block(rows, picks, start, block)
        for at in range(0, width * LANES, LANES):
            values = load(block, at)
            store(masks, at, where_less(values, splat(np.inf), splat(-1), splat(0)))
            store(block, at, where_less(values, splat(np.inf), values, splat(0)))
        for line in range(most + 1):
            store(distances, line * LANES, splat(np.inf if line else -1))
            store(numbers, line * LANES, splat(0))
        for point in candidates:
            total = splat(0)
            for column in range(width):
                offset = fma(load(masks, column * LANES), splat(points[point, column]), load(block, column * LANES))
                total = fma(offset, offset, total)
            _insert(total, splat(point), distances, numbers)
        for lane in range(min(LANES, len(rows) - start)):
            for place in range(most):
                found[start + lane, place] = numbers[place + 1, lane]
                squared[start + lane, place] = distances[place + 1, lane]
