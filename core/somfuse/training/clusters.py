"""The clusterings that a training gives its map: found afresh, or taken over from the map that it starts from."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from somfuse._util.arrays import Floats, Floats32, Ints
from somfuse.clustering import clusters
from somfuse.clustering.borders import Borders
from somfuse.clustering.clusters import AUTO, SUGGESTED, Clustering
from somfuse.clustering.microclusters import Microclusters, sample_size
from somfuse.clustering.stability import stability
from somfuse.clustering.totals import Chunk
from somfuse.maps.map import Map
from somfuse.model import Model
from somfuse.training.inheritance import inherit
from somfuse.training.splits import TrainingData


class FoundClusters(NamedTuple):
    """Their borders and stability are known, and their rows are yet to be counted."""

    microclusters: Microclusters
    by_name: dict[str, Clustering]
    """`auto` is among them. Several names may share one clustering."""
    inherited: set[Clustering]

    @classmethod
    def of(cls, data: TrainingData, bmus: Ints, model: Model, seed: int, parent: Model | None) -> Self:
        """Found in the training rows and the held-out ones, whose BMUs are `bmus`."""
        rows, weights = _sample(data, bmus, seed)
        found = Microclusters.of(rows, weights, model.map, seed)
        own = {AUTO: clusters.automatic(found)}
        inherited = inherit(parent, own[AUTO], found, rows, weights) if parent else {}
        if SUGGESTED not in inherited:
            own[SUGGESTED] = clusters.suggested(found, own[AUTO])

        @cache
        def rate(borders: Borders, names: tuple[str | None, ...]) -> Clustering:
            clustering = clusters.with_borders(borders, model.unit_stats.means, names)
            return replace(clustering, stability=stability(found, borders, clustering.k))

        kept = {name: rate(*named) for name, named in inherited.items()}
        return cls(found, {name: rate(borders, ()) for name, borders in own.items()} | kept, set(kept.values()))

    def count_rows(self, map: Map, chunks: Iterable[Chunk], classes: int) -> dict[str, Clustering]:
        """Over the whole table. New clusters are then numbered by size."""
        distinct, finished = list(dict.fromkeys(self.by_name.values())), {}
        for uncounted, counted in zip(distinct, clusters.count(distinct, map, chunks, classes), strict=True):
            assert counted.totals
            is_new = uncounted not in self.inherited
            finished[uncounted] = counted.largest_first(counted.totals.weights) if is_new else counted
        return {name: finished[clustering] for name, clustering in self.by_name.items()}


def _sample(data: TrainingData, bmus: Ints, seed: int) -> tuple[Floats32, Floats]:
    """Stratified by unit, so that chance cannot leave a small population out."""
    starts, rng = np.cumsum([0, *(len(part.rows) for part in data.parts)]), np.random.default_rng([seed, 1])
    picks, size, rows, weights = rng.permutation(starts[-1]), sample_size(data.encoding.width), [], []
    if len(picks) > size:
        by_unit = picks[bmus.astype(np.int16)[picks].argsort(kind="stable")]
        picks = by_unit[np.linspace(0, len(picks) - 1, size).astype(int)]
    for part, (start, stop) in zip(data.parts, pairwise(starts), strict=True):
        own = picks[(start <= picks) & (picks < stop)] - start
        rows.append(part.rows[own])
        weights.append(part.counted[own])
    return np.vstack(rows), np.concatenate(weights)
