"""Weighted k-means by Lloyd's algorithm, from seeds like those of k-means++ (Arthur and Vassilvitskii 2007)."""

from typing import NamedTuple

import numpy as np

from somfuse._util.arrays import Floats, Floats32, Ints
from somfuse.kernels.compiling import (
    Doubles1,
    OutDoubles1,
    OutDoubles2,
    OutInts1,
    OutSingles2,
    Singles1,
    Singles2,
    inlined,
    kernel,
)
from somfuse.kernels.lanes import LANES, any_less, fma, least, load, multiply, splat, store, subtract, where_less
from somfuse.kernels.tiles import fill_block, new_block, squared_distance

_MOST_STEPS, _MOST_RESTARTS, _DISTANCES_IN_ALL_RUNS = 100, 40, 600_000
_SETTLED = 1 / 4000  # the share of the points that may still change cluster in the last step


class Solution(NamedTuple):
    labels: Ints
    centres: Floats32
    inertia: float


def kmeans(points: Floats32, weights: Floats, k: int, rng: np.random.Generator) -> Solution:
    """The best of several runs, more where they are cheap. Too few distinct points give fewer than `k` centres."""
    restarts = np.clip(_DISTANCES_IN_ALL_RUNS // (k * len(points)), 1, _MOST_RESTARTS)
    runs = (lloyd(points, weights, seeds(points, weights, k, rng)) for _ in range(restarts))
    return min(runs, key=lambda run: run.inertia)


def seeds(points: Floats32, weights: Floats, k: int, rng: np.random.Generator) -> Floats32:
    """Up to `k` distinct points, each likelier the farther it is from those before it."""
    chances = (weights / weights.mean() / rng.exponential(size=len(points))).astype(np.float32)
    return points[_seeds(np.ascontiguousarray(points, np.float32), chances, k)]


def lloyd(points: Floats32, weights: Floats, centres: Floats32) -> Solution:
    """Moves the centres until hardly any point changes its cluster."""
    assert centres.shape[1] == points.shape[1]
    assert len(weights) == len(points)
    centres, labels = np.array(centres, np.float32), np.full(len(points), -1)
    return Solution(labels, centres, _lloyd(np.ascontiguousarray(points, np.float32), weights, centres, labels))


@kernel
def _seeds(points: Singles2, chances: Singles1, k: int) -> OutInts1:
    """Each seed is the point with the highest score: its chance times its squared distance to the nearest seed.

    A score can only fall, so it is brought up to date only when it might be the highest.
    """
    count, width = points.shape
    found, columns = np.empty(k, np.int64), np.full((width, k + LANES), np.inf, np.float32)
    scores, compared = np.zeros(count + LANES, np.float32), np.ones(count, np.int64)
    best = int(chances.argmax())
    for point in range(count):
        scores[point] = chances[point] * squared_distance(points, point, points, best)
    for seed in range(k):
        found[seed], highest = best, np.float32(0)
        for column in range(width):
            columns[column, seed] = points[best, column]
        for start in range(0, count if seed + 1 < k else 0, LANES):
            if not any_less(splat(highest), load(scores, start)):
                continue
            for point in range(start, min(start + LANES, count)):
                while scores[point] > highest and compared[point] <= seed:
                    total = splat(0)
                    for column in range(width):
                        seeds = load(columns, column * columns.shape[1] + compared[point])
                        offset = subtract(seeds, splat(points[point, column]))
                        total = fma(offset, offset, total)
                    scores[point] = min(scores[point], chances[point] * least(total))
                    compared[point] = min(compared[point] + LANES, seed + 1)
                if scores[point] > highest:
                    best, highest = point, scores[point]
        if not highest:
            return found[: seed + 1]
    return found


@kernel
def _lloyd(points: Singles2, weights: Doubles1, centres: OutSingles2, labels: OutInts1) -> float:
    """A point changes the sums only when it changes its cluster."""
    (count, width), k, picks = points.shape, len(centres), np.arange(len(points))
    blocks = -(-count // LANES)
    columns, nearest, squared = new_block(blocks * width), new_block(blocks), new_block(blocks)
    for block in range(blocks):
        fill_block(points, picks, block * LANES, columns[block * width : (block + 1) * width])
        store(nearest, block * LANES, splat(-1))
    sums, masses, moved, step = np.zeros((k, width)), np.zeros(k), count, 0
    while moved > _SETTLED * count and step < _MOST_STEPS:
        moved, step = 0, step + 1
        for block in range(blocks):
            low, best = splat(np.inf), splat(0)
            for centre in range(k):
                total = splat(0)
                for column in range(width):
                    offset = subtract(load(columns, (block * width + column) * LANES), splat(centres[centre, column]))
                    total = fma(offset, offset, total)
                best, low = where_less(total, low, splat(centre), best), where_less(total, low, total, low)
            change = subtract(best, load(nearest, block * LANES))
            store(nearest, block * LANES, best)
            store(squared, block * LANES, low)
            if not any_less(splat(0), multiply(change, change)):
                continue
            for point in range(block * LANES, min((block + 1) * LANES, count)):
                old, new = labels[point], int(nearest[block, point % LANES])
                if new != old:
                    _add_point(points, point, weights[point], new, sums, masses)
                    if old >= 0:
                        _add_point(points, point, -weights[point], old, sums, masses)
                    labels[point], moved = new, moved + 1
        negligible = 1e-9 * masses.max()
        for centre in range(k):
            for column in range(width if masses[centre] > negligible else 0):
                centres[centre, column] = sums[centre, column] / masses[centre]
    inertia = 0.0
    for point in range(count):
        inertia += weights[point] * squared[point // LANES, point % LANES]
    return inertia


@inlined
def _add_point(
    points: Singles2, point: int, weight: float, centre: int, sums: OutDoubles2, masses: OutDoubles1
) -> None:
    masses[centre] += weight
    for column in range(points.shape[1]):
        sums[centre, column] += weight * points[point, column]
