"""Trees of micro-clusters, grown from their graph, and the best ways to prune them."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from somfuse._util.arrays import Floats, Floats32, Ints
from somfuse.kernels.compiling import (
    Doubles1,
    Doubles3,
    Ints2,
    OutDoubles1,
    OutInts1,
    OutInts2,
    OutSingles1,
    Singles2,
    Singles3,
    inlined,
    kernel,
)
from somfuse.kernels.lanes import LANES, add, divide, load, multiply, splat, store, subtract, where_less
from somfuse.kernels.sweep import best_of
from somfuse.kernels.tiles import in_order

_GRAPH, _DENSITIES, _SQUARED = range(3)
_VOLUME, _POWERED, _ALIVE = range(3)
_TINY = 1e-12


class Tree(NamedTuple):
    pairs: Ints
    """The two groups that each step joins. The first number goes on to stand for both."""
    cuts: Floats
    """The weight of the edges between them."""
    entropies: Floats
    """The entropy that is lost by joining them."""
    depths: Floats
    """How far the log density along those edges lies below its mean in the sparser of the two."""

    @classmethod
    def grow(
        cls, graph: Floats32, densities: Floats32, squared: Floats32, linkages: Iterable[tuple[float, bool]]
    ) -> list[Self]:
        """Joins the pair with the most edges / (smaller volume × larger volume ** power), and so on until one is left.

        `graph` is symmetric and sums to 1, and `densities` is the same times each edge's log density. A linkage is
        the power, and whether the score is also divided by the pair's `squared` distance. Each gives a tree.
        """
        count, trees = len(graph), []
        matrices = np.zeros((3, count, -(-count // LANES) * LANES), np.float32)
        matrices[:, :, :count] = graph, densities, squared
        for power, by_distance in linkages:
            trees.append(tree := cls(np.zeros((count - 1, 2), np.int64), *np.zeros((3, count - 1))))
            _grow(matrices, power, by_distance, *tree)
        return trees

    def prunings(self, prices: Floats) -> Floats:
        """For each price: the cut, the entropy and the splits of the pruning with the least cut − price × entropy."""
        return _prune(self.pairs, self.cuts, self.entropies, prices)[0]

    def labels(self, undone: Ints) -> Ints:
        """Each leaf's group without those steps."""
        return _label(np.delete(self.pairs, undone, 0), len(self.pairs) + 1)


@kernel
def _label(pairs: Ints2, size: int) -> OutInts1:
    labels = np.arange(size)
    for kept, gone in pairs[::-1]:
        labels[gone] = labels[kept]
    return (np.cumsum(labels == np.arange(size)) - 1)[labels]


@inlined
def _choose_partner(
    i: int, matrices: Singles3, groups: Singles2, by_distance: bool, scores: OutSingles1
) -> tuple[int, float]:
    """The best partner of group `i`, and its score. Scores are negated, so that the best is the lowest."""
    size = matrices.shape[2]
    volume, powered = splat(groups[_VOLUME, i]), splat(groups[_POWERED, i])
    for j in range(0, size, LANES):
        smaller = in_order(volume, load(groups, _VOLUME * size + j))[0]
        larger = in_order(powered, load(groups, _POWERED * size + j))[1]
        distance = add(load(matrices, (_SQUARED * matrices.shape[1] + i) * size + j), splat(_TINY))
        edges = divide(load(matrices, (_GRAPH * matrices.shape[1] + i) * size + j), smaller)
        edges = add(edges, divide(splat(_TINY), distance))  # groups with no edges between them join by distance
        score = divide(edges, multiply(larger, distance) if by_distance else larger)
        store(scores, j, where_less(splat(0), load(groups, _ALIVE * size + j), subtract(splat(0), score), splat(1)))
    scores[i] = 1
    partner = best_of(scores, size)
    return partner, scores[partner]


@kernel
def _grow(
    given: Singles3,
    power: float,
    by_distance: bool,
    pairs: OutInts2,
    cuts: OutDoubles1,
    entropies: OutDoubles1,
    depths: OutDoubles1,
) -> None:
    count, size, matrices = given.shape[1], given.shape[2], given.copy()
    graph, densities, squared = matrices[_GRAPH], matrices[_DENSITIES], matrices[_SQUARED]
    groups, heights, partners = np.zeros((3, size), np.float32), np.zeros(count), np.zeros(count, np.int64)
    best, scores, spare = np.zeros(size, np.float32), np.zeros(size, np.float32), np.zeros(size, np.float32)
    volumes, powered, alive = groups[_VOLUME], groups[_POWERED], groups[_ALIVE]
    for i in range(count):
        volume, height = 1e-15, 0.0
        for j in range(count):
            volume, height = volume + graph[i, j], height + densities[i, j]
        volumes[i], powered[i], alive[i], heights[i] = volume, volume**power, 1, height
    for i in range(count):
        partners[i], best[i] = _choose_partner(i, matrices, groups, by_distance, scores)
    for step in range(count - 1):
        first = best_of(best, size)
        i, j = min(first, partners[first]), max(first, partners[first])
        a, b = np.float64(volumes[i]), np.float64(volumes[j])
        pairs[step, 0], pairs[step, 1], cuts[step] = i, j, 2 * graph[i, j]
        entropies[step] = a * np.log1p(b / a) + b * np.log1p(a / b)
        depths[step] = min(heights[i] / a, heights[j] / b) - densities[i, j] / graph[i, j] if graph[i, j] else 0
        own, other = np.float32(a / (a + b)), np.float32(b / (a + b))
        between = own * other * squared[i, j]
        for k in range(size):
            squared[i, k] = max(own * squared[i, k] + other * squared[j, k] - between, np.float32(0))
            graph[i, k] += graph[j, k]
            densities[i, k] += densities[j, k]
        heights[i] += heights[j]
        volumes[i], powered[i], alive[j], best[j] = a + b, (a + b) ** power, 0, 1
        partners[i], best[i] = _choose_partner(i, matrices, groups, by_distance, scores)
        for k in range(count):
            if alive[k] and k != i:
                graph[k, i], densities[k, i], squared[k, i] = graph[i, k], densities[i, k], squared[i, k]
                if scores[k] < best[k]:
                    partners[k], best[k] = i, scores[k]
                elif partners[k] == i or partners[k] == j:
                    partners[k], best[k] = _choose_partner(k, matrices, groups, by_distance, spare)


@kernel
def _prune(pairs: Ints2, cuts: Doubles1, entropies: Doubles1, prices: Doubles1) -> Doubles3:
    best = np.zeros((len(pairs) + 1, len(prices), 3))
    for step, (i, j) in enumerate(pairs):
        for at, price in enumerate(prices):
            cut, entropy = (
                best[i, at, 0] + best[j, at, 0] + cuts[step],
                best[i, at, 1] + best[j, at, 1] + entropies[step],
            )
            splits, kept = best[i, at, 2] + best[j, at, 2] + 1, cut < price * entropy
            best[i, at, 0], best[i, at, 1], best[i, at, 2] = kept * cut, kept * entropy, kept * splits
    return best
