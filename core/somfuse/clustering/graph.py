"""The default method: cut few edges of the rows' neighbour graph, in its valleys, for the entropy that is gained."""

from functools import lru_cache
from itertools import pairwise

import numpy as np
import scipy

from somfuse._util import threads
from somfuse._util.arrays import Floats, Ints
from somfuse.clustering.base import Clusterer
from somfuse.clustering.borders import Rule
from somfuse.clustering.consensus import consensus
from somfuse.clustering.kmeans import KMeans
from somfuse.clustering.lloyd import kmeans
from somfuse.clustering.microclusters import FEWEST_ROWS, Division, Microclusters
from somfuse.clustering.trees import Tree
from somfuse.kernels.search import Search

BULK = 0.9
"""A cluster with more than this share of the rows leaves them as good as undivided."""
_LINKAGES = (1.0, False), (0.5, False), (0.0, True)
_VALLEY, _VALLEY_ROWS, _DEPTHS = 1.5, 10, (-0.2, 3)
_PRICES, _USUAL_PRICE, _LEAST_PRICE, _FINE_PRICE = np.geomspace(2e-5, 2, 64), 0.05, 3e-4, 0.25
_WINDOW, _CHANCE_ROWS = 0.3, 0.2
_JUMP, _PER_ENTROPY, _PER_GROWTH, _PER_THINNESS, _CLEAR_JUMP = 0.15, 0.12, 0.28, 0.5, 0.7
_RIDGE_DEPTH, _RIDGE_JUMP = -0.35, 0.25
_TINY_ENTROPY = 0.02  # that of parting 0.3% of the rows from the rest
_AGREED, _WELL_AGREED = 0.7, 0.8


class GraphCut(Clusterer):
    name = "graph"

    def fit(self, data: Microclusters, k: int) -> Rule:
        """A continuum is left to k-means, unless the divisions agree well on where to cut it."""
        if k <= max(len(division.means) for division in data.divisions):
            natural, price = natural_clusters(data)
            partitions = _partitions(data, k, price or _USUAL_PRICE, natural)
            if price and k > natural:
                partitions = _slice_bulk(data, _partitions(data, natural, price), k - natural) or partitions
            if price or _agreement(data, partitions) >= _WELL_AGREED:
                return consensus(data, partitions)
        return KMeans().fit(data, k)


def natural_clusters(data: Microclusters) -> tuple[int, float | None]:
    """How many clusters there are, and the price of entropy that gives them. A continuum has no price.

    The less the trees are pruned, the more they cut for each gain in entropy. Clusters are where that slope jumps.
    """
    prunings = np.array(threads.each(_prunings, data.divisions))
    cuts, entropies = (np.append(0, prunings[..., column].mean(0)) for column in (0, 1))

    def slope(start: float, stop: float) -> Floats:
        ends = np.maximum(entropies + np.array([[start], [stop]]), 0)
        low, high = np.interp(ends, entropies, cuts) + _FINE_PRICE * np.maximum(ends - entropies[-1], 0)
        chance = _CHANCE_ROWS / data.sampled if start < 0 else 0
        return (high - low + chance) / np.maximum(ends[1] - ends[0], 1e-12) + _LEAST_PRICE

    before, after, later = slope(-_WINDOW, 0), slope(0, _WINDOW), slope(1 - _WINDOW, 1 + _WINDOW)
    # The slope of a single cluster rises too, and faster if it is long and thin.
    growth, thinness = np.log(later / after).clip(0, 1.2) ** 2, max(2 - data.dimension, 0)
    jumps = np.log(after / before) - _JUMP - _PER_ENTROPY * entropies - _PER_GROWTH * growth - _PER_THINNESS * thinness
    scores, tried = jumps.clip(0, _CLEAR_JUMP) * entropies, {1}
    for at in np.argsort(-scores)[: np.count_nonzero(scores)]:
        price = max(np.sqrt(before[at] * after[at]), after[at] / np.e)
        k = 1 + int(np.median(prunings[:, np.searchsorted(_PRICES[:-1], price), 2]))
        if k in tried or k * FEWEST_ROWS > data.sampled:  # mere combinations of levels are no clusters
            continue
        tried.add(k)
        depth = np.concatenate([_trees(division)[0].depths[1 - k :] for division in data.divisions]).mean()
        is_ridge = depth < _RIDGE_DEPTH and jumps[at] < _RIDGE_JUMP  # a faint jump, from cuts through dense rows
        if not is_ridge and _agreement(data, _partitions(data, k, price)) >= _AGREED:
            return k, float(price)
    return 1, None


@lru_cache(maxsize=64)
def _trees(division: Division) -> list[Tree]:
    """A cut counts for less if it runs through a valley, by as much of its depth as chance cannot explain."""
    size, edges = len(division.means), division.edges / (2 * division.edges.sum(dtype=np.float64) or 1)
    (graph, densities), (first, second) = np.zeros((2, size, size), np.float32), division.pairs
    for matrix, values in (graph, edges), (densities, edges * division.densities):
        matrix[first, second] = values
        matrix[second, first] += values
    squared = scipy.spatial.distance.squareform(scipy.spatial.distance.pdist(division.means, "sqeuclidean"))
    trees = Tree.grow(graph, densities, (squared / (squared.mean() or 1)).astype(np.float32), _LINKAGES)
    for tree in trees:
        depths = tree.depths - 1 / np.sqrt(_VALLEY_ROWS + tree.cuts * division.rows)
        tree.cuts[:] *= np.exp(-_VALLEY * depths.clip(*_DEPTHS))
    return trees


def _prunings(division: Division) -> Floats:
    """For each price, the best pruning of any of the trees."""
    found = np.array([tree.prunings(_PRICES) for tree in _trees(division)])
    return found[(found[..., 0] - _PRICES * found[..., 1]).argmin(0), np.arange(len(_PRICES))]


def _partitions(data: Microclusters, k: int, price: float, natural: int = 0) -> list[Ints]:
    """For each division, the last k groups of its best tree. Of more `natural` clusters, the tiny ones are left out."""

    def partition(division: Division) -> Ints:
        options = []
        for tree in _trees(division):
            last = np.arange(len(tree.cuts))[::-1][: max(k, natural) - 1]
            undone = last[np.argsort(tree.entropies[last] < _TINY_ENTROPY, kind="stable")][: k - 1]
            options.append((tree.cuts[undone].sum() - price * tree.entropies[undone].sum(), tree, undone))
        _, tree, undone = min(options, key=lambda option: option[0])
        return tree.labels(undone)

    return list(map(partition, data.divisions))


def _slice_bulk(data: Microclusters, partitions: list[Ints], more: int) -> list[Ints] | None:
    """Where one cluster holds nearly all the rows, it is a continuum, and k-means cuts it to give `more` clusters."""
    pairs = list(zip(partitions, data.divisions, strict=True))
    inside = [labels == np.bincount(labels, division.weights).argmax() for labels, division in pairs]
    if data.weights[bulk := np.concatenate(inside)].sum() <= BULK * data.weights.sum():
        return None
    search = Search(kmeans(data.points[bulk], data.weights[bulk], more + 1, np.random.default_rng(data.seed)).centres)
    sliced = [
        np.unique(np.where(own, -1 - search.bmus(division.means), labels), return_inverse=True)[1]
        for own, (labels, division) in zip(inside, pairs, strict=True)
    ]
    return sliced if max(map(np.max, sliced)) == max(map(np.max, partitions)) + more else None


def _agreement(data: Microclusters, partitions: list[Ints]) -> float:
    """The mean adjusted Rand index between each division's partition and the next one's."""
    ballots, indices = [labels[homes] for labels, homes in zip(partitions, data.homes, strict=True)], []
    for first, second in pairwise(ballots):
        both = data.crosstab(first, second) / data.weights.sum()
        together, one, other = ((each**2).sum() for each in (both, both.sum(0), both.sum(1)))
        indices.append((together - one * other) / ((one + other) / 2 - one * other + 1e-12))
    return float(np.mean(indices or _AGREED))
