"""Learning a mixture. A sample chooses its regions, and their sums then add up over any number of rows."""

from typing import NamedTuple

import numpy as np
import scipy
from scipy.sparse import csr_array

from somfuse._util.arrays import Floats, Floats32, Ints
from somfuse.kernels.compiling import Doubles1, Doubles2, Ints1, OutDoubles2, Singles2, kernel
from somfuse.kernels.lanes import LANES, fma, load, splat, store, subtract
from somfuse.kernels.search import Search
from somfuse.prediction.base import LabelledRows
from somfuse.prediction.mixture import Mixture

FEWEST_ROWS = 5
"""In a region, so that none gives a row away."""
MOST_REGIONS = 64
NARROW = 64
"""Up to this many columns, all have local covariances."""
_WIDE_RANK, _MOST_COVARIANCES = 32, 150_000
_DOMINANT = 0.8  # of a region's variance in a column, from one row
_TARGET_SCALE = 0.3  # on the regions, beside all the features
_LEAST_VARIANCE = 1e-4
_BATCH = 128  # rows whose products one call of BLAS adds up
_MASS, _REMOTENESS = 0.07, 0.2  # of the distance to measure, and its weight beside the cost


class Hyperparameters(NamedTuple):
    size: float
    """Rows in a region, unless that makes too many."""
    ridge: float
    prior: float
    """Rows for each column, of the shape that all regions have in common."""
    degrees: int
    steps: int = 1
    """Of k-means."""
    most: int = MOST_REGIONS


DENSITY = Hyperparameters(size=10, ridge=0.01, prior=0.15, degrees=12)


class Regions:
    """k-means cells that lie within one class, or that are drawn with the target as a further column.

    Rows are in an ensemble's coordinates, and have no missing values. `cell_scales` apply to k-means alone.
    """

    def __init__(
        self,
        sample: LabelledRows,
        hyperparameters: Hyperparameters,
        rng: np.random.Generator,
        columns: Ints | slice = slice(None),
        scales: Floats32 | float = 1.0,
        cell_scales: Floats | float = 1.0,
        classes: int = 0,
    ) -> None:
        self._settings, self._columns = hyperparameters, np.arange(sample.rows.shape[1])[columns]
        self._selection, self._scales = columns, np.full(len(self._columns), scales, np.float32)
        points, self._targets = self._points(sample), int(sample.targets is not None)  # a leading column
        self._cell_scales = np.full(points.shape[1], cell_scales, np.float32)
        if self._targets:
            self._cell_scales[0] = _TARGET_SCALE * np.sqrt(points[:, 1:].var(0).sum())
        self._partition(points * self._cell_scales, sample, rng, classes)
        count, width = len(self._owners), len(self._columns)
        rank = min(width if width <= NARROW else _WIDE_RANK, int(np.sqrt(2 * _MOST_COVARIANCES / count)))
        self._core, self._weights, self._votes = rank + self._targets, np.zeros(count), np.zeros((count, classes))
        self._sums, self._squares = np.zeros((2, count, points.shape[1]))
        self._products = np.zeros((count, self._core**2))
        self._origins = np.ascontiguousarray(self._centres / self._cell_scales.clip(1e-30))
        self._extremes, self._extreme_weights = np.zeros((2, count, self._core))

    def add(self, rows: LabelledRows) -> None:
        points, weights = self._points(rows), rows.counted
        regions = self._assign(points * self._cell_scales, rows.labels)
        moments = self._sums, self._squares, self._products, self._extremes, self._extreme_weights
        order, ends = regions.astype(np.int16).argsort(kind="stable"), np.bincount(regions).cumsum()
        _add_moments(points, order, ends, weights, self._origins, *moments)
        self._weights += np.bincount(regions, weights, len(self._weights))
        if rows.labels is not None:
            np.add.at(self._votes, (regions, rows.labels), weights)

    def estimate(self, extra_variance: Floats | float = 0.0) -> Mixture:
        """`extra_variance` is what each column is allowed beyond what was seen."""
        targets, core, counts, width = self._targets, self._core, self._weights, len(self._columns)
        means, rank, extra = self._sums / counts[:, None], core - targets, np.broadcast_to(extra_variance, width)
        spreads, centres = (self._squares - self._sums * means).clip(0), means[:, :core]
        scatters = self._products.reshape(-1, core, core) - self._sums[:, :core, None] * centres[:, None]
        # A value that makes nearly all of a column's variance is left out. It would make its like look normal, and
        # the column's covariances would spell its row out.
        apart, own = self._extremes - centres, self._extreme_weights
        kept = own * apart**2 <= _DOMINANT * spreads[:, :core]
        shifts = np.where(kept, 0, own * apart / (counts[:, None] - own).clip(1e-9))
        centres -= shifts
        spreads[:, :core] = (spreads[:, :core] - shifts * apart * counts[:, None]).clip(0)
        scatters = np.where(kept[:, :, None] & kept[:, None], scatters, 0)
        scatters[:, range(core), range(core)] = spreads[:, :core]

        prior, sizes = self._settings.prior * (rank + 2) + 1, spreads[:, :core].sum(1)
        sizes = ((sizes / (sizes.sum() / counts.sum() + 1e-12) + 1) / (counts + 1))[:, None, None]
        covariances = scatters + prior / counts.sum() * (scatters / sizes).sum(0) * sizes
        covariances /= (counts + prior)[:, None, None]
        tails = spreads[:, core:].sum(1)
        tails = (tails + prior * tails.sum() / counts.sum()) / (counts + prior)
        inner = covariances[:, targets:, targets:]
        floors = self._settings.ridge * (np.trace(inner, axis1=1, axis2=2) + tails) / width + _LEAST_VARIANCE
        inner = inner + (floors[:, None] + extra[:rank])[:, None] * np.eye(rank)
        whiteners = _whiten(inner.reshape(-1, rank)).reshape(inner.shape)
        tails = (tails + extra[rank:].sum()) / max(width - rank, 1) + floors

        power = (self._settings.degrees + width + 1) // 2
        volumes = (width - rank) / 2 * np.log(tails) - np.log(np.diagonal(whiteners, axis1=1, axis2=2)).sum(1)
        factors = np.exp((volumes - np.log(counts / counts.sum())) / power)
        terms = [factors * self._settings.degrees, factors / tails, 0 * counts, 0 * counts]
        if targets:
            white = np.einsum("kij,kj->ki", whiteners, covariances[:, 1:, 0])
            slopes = np.einsum("kij,ki->kj", whiteners, white)
            terms[2:] = covariances[:, 0, 0] - (white**2).sum(1), means[:, 0] - (slopes * centres[:, 1:]).sum(1), slopes
        elif not self._votes.size:
            far = _distance_to_measure(means, counts, spreads.sum(1) / counts + extra.sum()) + 1e-6
            terms[3] = _REMOTENESS * width * factors * far / np.average(far, weights=counts)
        whiteners = whiteners[:, np.tri(rank, dtype=bool)] * np.sqrt(factors)[:, None]
        arrays = np.ones(width), means[:, targets:], whiteners, np.column_stack(terms)
        ones, locations, packed, table = (np.ascontiguousarray(array, np.float32) for array in arrays)
        shares = csr_array(self._votes / counts[:, None])
        return Mixture(self._columns, self._scales, ones, locations, packed, table, power, shares)

    def _points(self, rows: LabelledRows) -> Floats32:
        points = np.multiply(rows.rows[:, self._selection], self._scales, order="C")
        return points if rows.targets is None else np.hstack([rows.targets[:, None], points], dtype=np.float32)

    def _partition(self, points: Floats32, sample: LabelledRows, rng: np.random.Generator, classes: int) -> None:
        """From random rows. The rows of a class that is too rare for a region join the nearest region of any."""
        labels = np.zeros(len(points), np.int64) if sample.labels is None else sample.labels
        counts, order = np.bincount(labels, minlength=classes), np.lexsort((rng.random(len(points)), labels))
        wanted = np.maximum(np.round(counts / max(self._settings.size, len(points) / self._settings.most)), 1)
        wanted[counts < min(FEWEST_ROWS, counts.max())] = 0
        seeds = order[np.arange(len(order)) - (counts.cumsum() - counts)[labels[order]] < wanted[labels[order]]]
        self._centres, self._owners, weights, steps = points[seeds], labels[seeds], sample.counted, self._settings.steps
        while True:
            regions, count = self._assign(points, sample.labels), len(self._owners)
            totals = np.bincount(regions, weights, count)
            effective = totals**2 / np.bincount(regions, weights**2, count).clip(1e-300)
            if count > 1 and len(small := np.flatnonzero(effective < FEWEST_ROWS - 1e-6)):
                dropped = small[np.argsort(effective[small], kind="stable")[: (len(small) + 1) // 2]]
                self._centres, self._owners = np.delete(self._centres, dropped, 0), np.delete(self._owners, dropped)
            elif (steps := steps - 1) >= 0:
                members = csr_array((weights / totals[regions], regions, np.arange(len(points) + 1)))
                self._centres = (members.T @ points).astype(np.float32)
            else:
                return

    def _assign(self, points: Floats32, labels: Ints | None) -> Ints:
        if labels is None:
            return Search(self._centres).bmus(points)
        bounds = np.searchsorted(self._owners, np.arange(labels.max(initial=0) + 2))
        centres = np.zeros((points.shape[1], len(self._owners) + LANES), np.float32)
        centres[:, :-LANES] = self._centres.T
        return _nearest_own(points, labels, centres, bounds)


def _distance_to_measure(means: Floats, counts: Floats, spreads: Floats) -> Floats:
    """Each region's mean squared distance to the nearest _MASS of the rows, from which no clump of outliers hides."""
    squared, wanted = scipy.spatial.distance.cdist(means, means, "sqeuclidean") + spreads, _MASS * counts.sum()
    order = squared.argsort(1)
    taken = np.diff(counts[order].cumsum(1).clip(max=wanted), axis=1, prepend=0)
    return (taken * np.take_along_axis(squared, order, 1)).sum(1) / wanted


@kernel
def _nearest_own(points: Singles2, labels: Ints1, centres: Singles2, bounds: Ints1) -> Ints1:
    """The nearest centre of each point's class, or of any if it has none. Centres are columns, by class, and padded."""
    found, squared = np.empty(len(points), np.int64), np.empty(centres.shape[1], np.float32)
    for row in range(len(points)):
        first, end = bounds[labels[row]], bounds[labels[row] + 1]
        first, end = (first, end) if end > first else (0, centres.shape[1] - LANES)
        for at in range(first, end, LANES):
            total = splat(0)
            for j in range(points.shape[1]):
                apart = subtract(splat(points[row, j]), load(centres, j * centres.shape[1] + at))
                total = fma(apart, apart, total)
            store(squared, at, total)
        best, low = first, np.float32(np.inf)
        for at in range(np.uint64(first), np.uint64(end)):
            best, low = (np.int64(at), squared[at]) if squared[at] < low else (best, low)
        found[row] = best
    return found


@kernel
def _add_moments(
    points: Singles2,
    order: Ints1,
    ends: Ints1,
    weights: Doubles1,
    origins: Singles2,
    sums: OutDoubles2,
    squares: OutDoubles2,
    products: OutDoubles2,
    extremes: OutDoubles2,
    extreme_weights: OutDoubles2,
) -> None:
    """`order` lists the points by region, and `ends` says where each region's end in it."""
    core, start = extremes.shape[1], 0
    scaled, farthest = np.empty((_BATCH, core)), np.empty(core)
    for k in range(len(ends)):
        for j in range(core):
            farthest[j] = extreme_weights[k, j] * (extremes[k, j] - origins[k, j]) ** 2
        for first in range(start, ends[k], _BATCH):
            count = min(_BATCH, ends[k] - first)
            for line in range(count):
                row = order[first + line]
                weight, root, is_extreme = weights[row], np.sqrt(weights[row]), False
                for j in range(points.shape[1]):
                    sums[k, j] += weight * points[row, j]
                    squares[k, j] += weight * points[row, j] * points[row, j]
                for j in range(core):
                    scaled[line, j] = root * points[row, j]
                    is_extreme |= weight * (np.float64(points[row, j]) - origins[k, j]) ** 2 > farthest[j]
                for j in range(core if is_extreme else 0):
                    squared = weight * (np.float64(points[row, j]) - origins[k, j]) ** 2
                    if squared > farthest[j]:
                        farthest[j], extremes[k, j], extreme_weights[k, j] = squared, points[row, j], weight
            found = np.dot(scaled[:count].T, scaled[:count])
            for j in range(core):
                for i in range(core):
                    products[k, j * core + i] += found[j, i]
        start = ends[k]


@kernel
def _whiten(covariances: Doubles2) -> Doubles2:
    """The inverse of the Cholesky factor of each matrix, where they lie one under another."""
    rank, whiteners = covariances.shape[1], np.zeros(covariances.shape)
    for first in range(0, len(covariances), rank):
        for j in range(rank):
            line, variance = whiteners[first + j], covariances[first + j, j]
            line[j] = 1
            for i in range(j):
                earlier, part = whiteners[first + i], 0.0
                for at in range(i + 1):
                    part += earlier[at] * covariances[first + j, at]
                for at in range(i + 1):
                    line[at] -= part * earlier[at]
                variance -= part * part
            line /= np.sqrt(max(variance, _LEAST_VARIANCE))
    return whiteners
