"""A clustering of a map's rows, and the two that every map is given."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from somfuse._util import threads
from somfuse._util.arrays import Floats, Floats32, Ints
from somfuse.clustering import CLUSTERERS, DEFAULT
from somfuse.clustering.borders import Assignment, Borders
from somfuse.clustering.graph import BULK, natural_clusters
from somfuse.clustering.kmeans import KMeans
from somfuse.clustering.microclusters import Microclusters
from somfuse.clustering.totals import Chunk, ClusterTotals
from somfuse.io.records import Reader, Record
from somfuse.maps.map import Map
from somfuse.maps.unit_stats import UnitStats

AUTO, SUGGESTED = "auto", "suggested"

_SEGMENTS, _SMALLEST_SEGMENT, _LARGEST_SEGMENT = (4, 5, 3, 2), 0.03, 0.6


@dataclass(frozen=True, eq=False)
class Clustering:
    units: Ints
    """The commonest cluster in each unit."""
    names: tuple[str | None, ...]
    """One for each cluster."""
    borders: Borders | None = None
    """Without them, a row takes the cluster of its unit."""
    totals: ClusterTotals | None = None
    """Over the whole table. Without them, those of the units stand in."""
    is_estimated: bool = True
    """Whether the totals were worked out without the table."""
    stability: Floats | None = None

    @property
    def k(self) -> int:
        return len(self.names)

    def assign(self, rows: Floats32, bmus: Ints) -> Assignment:
        """The clusters of rows in model space."""
        return self.borders.assign(rows) if self.borders else Assignment(self.units[bmus], np.ones(len(bmus)))

    def as_borders(self, map: Map, unit_means: Floats32) -> Borders:
        """Its own, or else those of its units."""
        prototypes = map.codebook if map.winner == "distance" else unit_means
        return self.borders or Borders.of_units(prototypes, self.units, self.k, DEFAULT)

    def renumber(self, numbers: Ints) -> Self:
        """Clusters that get the same number are merged, and take the first name that they have."""
        members = numbers == np.arange(numbers.max() + 1)[:, None]
        return replace(
            self,
            units=numbers[self.units],
            names=tuple(next(filter(None, np.array(self.names, object)[each]), None) for each in members),
            borders=self.borders and self.borders.renumber(numbers),
            totals=self.totals and self.totals.mix(members.astype(float)),
            stability=None if self.stability is None else self.stability[members.argmax(1)],
        )

    def largest_first(self, sizes: Floats | Ints) -> Self:
        return self.renumber(np.argsort(-sizes, kind="stable").argsort())

    def store(self) -> Record:
        return {
            "units": self.units,
            "names": self.names,
            "borders": self.borders and self.borders.store(),
            "totals": self.totals and self.totals.store(),
            "counted": not self.is_estimated or None,
            "stability": self.stability,
        }

    @classmethod
    def load(cls, record: Reader, map: Map) -> Self:
        names, width = record.value("names", tuple[str | None, ...]), map.codebook.shape[1]
        k = len(names)
        return cls(
            units=record.array("units", np.int64, [map.units], 0, k - 1),
            names=names,
            borders=Borders.load(record.child("borders"), width, k) if "borders" in record else None,
            totals=ClusterTotals.load(record.child("totals"), k, width) if "totals" in record else None,
            is_estimated="counted" not in record,
            stability=record.array("stability", np.float64, [k], 0, 1) if "stability" in record else None,
        )


def with_borders(borders: Borders, unit_means: Floats32, names: tuple[str | None, ...] = ()) -> Clustering:
    """Until its rows are counted, each unit is given the cluster of its mean."""
    unnamed = (None,) * (int(borders.clusters.max()) + 1 - len(names))
    return Clustering(borders.assign(unit_means).clusters, names + unnamed, borders)


def divide(data: Microclusters, k: int, method: str = DEFAULT) -> Borders:
    """Into `k` clusters, or as many as there can be."""
    if k == 1:
        return Borders.whole()
    rule = CLUSTERERS[method].fit(data, k)
    return Borders.whole().split(0, rule, method, np.arange(rule.k))


def automatic(data: Microclusters) -> Borders:
    return divide(data, natural_clusters(data)[0])


def of_codebook(map: Map, stats: UnitStats) -> Clustering:
    """The automatic clusters of a map that has nothing but its units."""
    found = automatic(Microclusters.of_units(map, stats)).assign(map.codebook).clusters
    _, units, sizes = np.unique(found, return_inverse=True, return_counts=True)
    return Clustering(units, (None,) * len(sizes)).largest_first(sizes)


def suggested(data: Microclusters, auto: Borders) -> Borders:
    """`auto` unless one cluster holds nearly all the rows, and otherwise k-means segments of a useful size."""

    def shares(borders: Borders) -> Floats:
        return np.bincount(borders.assign(data.rows).clusters, data.weights) / data.weights.sum()

    if shares(auto).max() <= BULK:
        return auto
    misses = {auto: np.inf}
    for k in (k for k in _SEGMENTS if k in data.centres):
        found = shares(segments := divide(data, k, KMeans.name))
        misses[segments] = max(_SMALLEST_SEGMENT / (found.min() + 1e-12), found.max() / _LARGEST_SEGMENT)
        if misses[segments] <= 1:
            break
    return min(misses, key=misses.__getitem__)


def count(clusterings: Sequence[Clustering], map: Map, chunks: Iterable[Chunk], classes: int) -> list[Clustering]:
    """The clusterings with their totals over a table, and with the commonest cluster of each unit that has rows."""
    nothing = Chunk(map.codebook[:0]), np.zeros(0, np.int64)
    totals = [ClusterTotals.of(*nothing, each.k, classes) for each in clusterings]
    unweighted = totals.copy()
    in_units = [np.eye(each.k)[each.units].ravel() * 1e-300 for each in clusterings]
    for chunk in (whole.take(part) for whole in chunks for part in threads.row_slices(*whole.rows.shape)):
        bmus = map.bmus(chunk.rows) if chunk.bmus is None else chunk.bmus
        for at, each in enumerate(clusterings):
            clusters = each.assign(chunk.rows, bmus).clusters
            plain = ClusterTotals.of(chunk._replace(weights=None), clusters, each.k, classes)
            unweighted[at] += plain
            totals[at] += plain if chunk.weights is None else ClusterTotals.of(chunk, clusters, each.k, classes)
            in_units[at] += np.bincount(bmus * each.k + clusters, chunk.weights, len(in_units[at]))
    return [
        replace(
            each,
            units=found.reshape(-1, each.k).argmax(1),
            totals=sums.suppress_small_counts(plain),
            is_estimated=False,
        )
        for each, sums, plain, found in zip(clusterings, totals, unweighted, in_units, strict=True)
    ]
