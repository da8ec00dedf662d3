"""The graph that joins each row to its nearest neighbours, and the density of the rows along its edges."""

from typing import NamedTuple, Self

import numpy as np
import scipy

from somfuse._util import threads
from somfuse._util.arrays import Floats, Floats32, Ints
from somfuse.kernels.compiling import Ints2, OutSingles2, Singles2, kernel
from somfuse.kernels.nearest import nearest
from somfuse.kernels.sums import totals

_NEIGHBOURS, _DECAY, _ONE_SIDED = 40, 4, 0.05
_CANDIDATES = 4_000  # on cytometry, they hold 99% of the true neighbours
_GAP = 25  # between one neighbour and the next, as a multiple of the mean spacing of evenly scattered rows
_JITTER, _TINY = 1e-3, 1e-30


class NeighbourGraph(NamedTuple):
    others: Ints
    """Each row's neighbours, nearest first."""
    weights: Floats32
    """Of the edges to them. A pair that is listed by both its rows has half its weight in each place."""
    densities: Floats
    """The logarithm of each row's."""
    dimension: float
    """The intrinsic one, from how fast the distances to neighbours grow (Levina and Bickel 2004)."""

    @classmethod
    def of(cls, points: Floats32, cells: Ints, rng: np.random.Generator) -> Self:
        """Mutual neighbours count most (Brito et al. 1997), by their ranks. Those beyond a gap do not count.

        The points are in the order of their `cells`, which are small groups of similar points.
        """
        others, squared = _find_neighbours(points, cells, min(_NEIGHBOURS, int(2 * np.sqrt(len(points)))), rng)
        distances, ranks = np.sqrt(squared) + np.float32(_TINY), np.arange(others.shape[1])
        spacings = np.diff(np.log(distances)) * ranks[1:].astype(np.float32)  # exponential, with mean 1 / dimension
        typical = np.median(spacings[:2000]) if spacings.size else 0
        dimension = float(np.clip(np.log(2) / max(typical, _TINY), 1, points.shape[1]))
        by_rank = np.tile(np.exp(-_DECAY * ranks / max(len(ranks), 1), dtype=np.float32), (len(points), 1))
        by_rank[:, 1:] *= ~np.logical_or.accumulate((spacings * dimension > _GAP) & (ranks[1:] > 3), axis=1)
        densities = -dimension * np.log(distances.sum(1, dtype=np.float64) + _TINY)
        return cls(others, _mutual(others, by_rank), densities, dimension)

    def sum_over(self, labels: Ints, weights: Floats, resampled: Floats) -> tuple[Ints, Floats32, Floats32]:
        """The pairs of groups that edges join, their weight under each weighting of the rows, and their density."""
        size = int(labels.max()) + 1
        sums = np.zeros((size * size, 3), np.float32)
        rows = np.column_stack([np.sqrt(weights), np.sqrt(resampled), self.densities / 2, labels]).astype(np.float32)
        _add_edges(self.others, self.weights, rows, size, sums)
        found = sums[pairs := np.flatnonzero(sums[:, 0])]
        return np.array(np.divmod(pairs, size)), found[:, :2].T.copy(), found[:, 2] / found[:, 0]


def _find_neighbours(points: Floats32, cells: Ints, count: int, rng: np.random.Generator) -> tuple[Ints, Floats32]:
    """As in an inverted file index, a point's neighbours are sought only in the cells nearest to its own."""
    _, firsts, cells, sizes = np.unique(cells, return_index=True, return_inverse=True, return_counts=True)
    means = totals(points, cells, len(sizes)).sums / sizes[:, None]
    members, apart = np.split(np.arange(len(points)), firsts[1:]), scipy.spatial.distance.cdist(means, means)
    ranked = apart.argsort(1)
    # Equal distances would favour the nearest cells, and so part a table of flags. A little noise breaks the ties.
    spacing = np.median(np.take_along_axis(apart, ranked[:, :2], 1).max(1))
    points = points + np.float32(_JITTER * spacing) * rng.random(points.shape, np.float32)

    def search(cell: int) -> tuple[Ints, Floats32]:
        near = ranked[cell, : sizes[ranked[cell]].cumsum().searchsorted(_CANDIDATES) + 1]
        return nearest(points[members[cell]], points, count + 1, np.concatenate([members[each] for each in near]))

    others, squared = zip(*threads.each(search, range(len(sizes))), strict=True)
    return np.vstack([each[:, 1:] for each in others]), np.vstack([each[:, 1:] for each in squared])


@kernel
def _mutual(others: Ints2, by_rank: Singles2) -> OutSingles2:
    weights = np.empty(others.shape, np.float32)
    for row in range(len(others)):
        for rank in range(others.shape[1]):
            other, back = others[row, rank], np.float32(0)
            for place in range(others.shape[1] if other > row else 0):
                back += by_rank[other, place] if others[other, place] == row else np.float32(0)
            weights[row, rank] = _ONE_SIDED * by_rank[row, rank] + np.sqrt(by_rank[row, rank] * back)
    return weights


@kernel
def _add_edges(others: Ints2, weights: Singles2, rows: Singles2, size: int, sums: OutSingles2) -> None:
    """A line of `rows` has the roots of a row's two weights, half its log density, and its group."""
    for i in range(len(others)):
        root, resampled, density, group = rows[i, 0], rows[i, 1], rows[i, 2], int(rows[i, 3])
        for rank in range(others.shape[1]):
            j, weight = np.uint64(others[i, rank]), weights[i, rank]
            pair = np.uint64(min(group, int(rows[j, 3])) * size + max(group, int(rows[j, 3])))
            sums[pair, 0] += weight * root * rows[j, 0]
            sums[pair, 1] += weight * resampled * rows[j, 1]
            sums[pair, 2] += weight * root * rows[j, 0] * (density + rows[j, 2])
