"""What a map keeps of its table in order to cluster it: several divisions of the rows into micro-clusters."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Annotated, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt

from somfuse._util import threads
from somfuse._util.arrays import Bools, Floats, Floats32, Ints, distinct_rows
from somfuse.clustering.lloyd import kmeans, seeds
from somfuse.clustering.neighbours import NeighbourGraph
from somfuse.clustering.space import Space
from somfuse.io.records import MOST_ROWS, Reader, Record
from somfuse.kernels.nearest import nearest
from somfuse.kernels.search import Search
from somfuse.kernels.sums import totals
from somfuse.maps.map import Map
from somfuse.maps.unit_stats import UnitStats

FEWEST_ROWS = 4
"""In any mean that is stored."""
_DIVISIONS, _RESAMPLES, _MICROCLUSTERS, _LLOYD_STEPS = 16, 6, 300, 2
_SAMPLE, _SAMPLED_VALUES = 16_000, 20_000_000
_OUTLYING = 20
_SMALL_KS = range(2, 9)
_ROWS_PER_UNIT = 5


@dataclass(frozen=True, eq=False)
class Division:
    """The rows in micro-clusters, with the edges of their neighbour graph summed between each pair."""

    means: Floats32
    weights: Floats
    pairs: Ints
    """The two ends of each edge."""
    edges: Floats32
    densities: Floats32
    """The mean logarithm of the density along each edge."""
    rows: float
    """How many distinct rows the graph was made of."""

    def restrict(self, kept: Bools) -> Self:
        inside, rows = kept[self.pairs].all(0), self.rows * self.weights[kept].sum() / self.weights.sum()
        pairs, edges, densities = (kept.cumsum() - 1)[self.pairs[:, inside]], self.edges[inside], self.densities[inside]
        return type(self)(self.means[kept], self.weights[kept], pairs, edges, densities, max(rows, 1))


@dataclass(frozen=True, eq=False)
class Microclusters:
    space: Space
    divisions: tuple[Division, ...]
    resamples: tuple[Division, ...]
    """The first few divisions again, with the rows weighted as in a Bayesian bootstrap (Rubin 1981)."""
    variance: float
    """Of a row about the mean of its micro-cluster, in one dimension."""
    centres: dict[int, Floats32]
    """Those of k-means for each small k. Only the rows themselves can place them steadily."""
    dimension: float
    """The intrinsic dimension of the rows."""
    seed: int

    @classmethod
    def of(cls, rows: Floats32, weights: Floats, map: Map, seed: int) -> Self:
        """Of a sample of rows in model space. The map fills in their missing values."""
        rng = np.random.default_rng(seed)
        rows, copies, weights = _distinct(rows, weights)
        filled = np.where(np.isnan(rows), map.codebook[map.bmus(rows)], rows) if np.isnan(rows).any() else rows

        labels, means = _divide(filled, copies, rng)
        distances = np.sqrt(Search(means).match(filled).squared)
        # A lone row far from all others would drag its micro-cluster away. Similar rows go together, for speed.
        kept = np.flatnonzero(distances <= _OUTLYING * (np.quantile(distances, 0.9) or np.inf))
        kept = kept[labels[kept].argsort(kind="stable")]
        space = Space.fit(rows[kept], float(np.sqrt(np.mean(distances[kept] ** 2))), rng)
        points, copies, weights = space.transform(filled[kept]), copies[kept], weights[kept] / weights.mean()
        graph = NeighbourGraph.of(points, labels[kept], rng)

        def divide(rng: np.random.Generator) -> tuple[Division, Division, Ints]:
            labels, means = _divide(points, copies, rng)
            weightings = [weights, weights * rng.gamma(copies) / copies]
            pairs, edges, densities = graph.sum_over(labels, *weightings)
            plain, resampled = (
                Division(means, np.bincount(labels, each).astype(float), pairs, its_edges, densities, len(points))
                for each, its_edges in zip(weightings, edges, strict=True)
            )
            return plain, resampled, labels

        divisions, resamples, labellings = zip(*threads.each(divide, rng.spawn(_DIVISIONS)), strict=True)
        variance = float(np.mean((points - divisions[0].means[labellings[0]]) ** 2))
        solutions = threads.each(lambda k: kmeans(points, weights, k, np.random.default_rng([seed, k])), _SMALL_KS)
        centres = {
            k: found.centres
            for k, found in zip(_SMALL_KS, solutions, strict=True)
            if np.bincount(found.labels, copies, k).min() >= FEWEST_ROWS
        }
        return cls(space, divisions, resamples[:_RESAMPLES], variance, centres, graph.dimension, seed)

    @classmethod
    def of_units(cls, map: Map, stats: UnitStats) -> Self:
        """For a map that came without micro-clusters: of rows drawn around the means of its units."""
        (means, weights), rng = stats.occupied, np.random.default_rng(0)
        size = min(max(_ROWS_PER_UNIT * len(means), 100), sample_size(means.shape[1]))
        picks = rng.permutation(np.arange(len(means)).repeat(np.ceil(size * weights / weights.sum()).astype(int)))
        spreads = np.sqrt(nearest(means, means, 2)[1].sum(1, keepdims=True) / means.shape[1]) / 2
        rows = means[picks] + spreads[picks] * rng.standard_normal((len(picks), means.shape[1]))
        data = cls.of(rows.astype(np.float32), weights[picks] / np.bincount(picks)[picks], map, 0)
        return replace(data, resamples=())

    @cached_property
    def points(self) -> Floats32:
        """The means of every division, which together stand in for the rows."""
        return np.vstack([division.means for division in self.divisions])

    @cached_property
    def weights(self) -> Floats:
        return np.concatenate([division.weights for division in self.divisions]) / len(self.divisions)

    @cached_property
    def homes(self) -> list[Ints]:
        """For each division, the micro-cluster in which each of the points falls."""
        return [Search(division.means).bmus(self.points) for division in self.divisions]

    @cached_property
    def rows(self) -> Floats32:
        """The points in model space."""
        return self.space.invert(self.points)

    @property
    def sampled(self) -> int:
        return round(self.divisions[0].rows)

    def crosstab(self, first: Ints, second: Ints) -> Floats:
        """The weight of the points under each pair of labels, as a square."""
        size = int(max(first.max(), second.max())) + 1
        return np.bincount(first * size + second, self.weights, size**2).reshape(size, size).astype(float)

    @property
    def most_clusters(self) -> int:
        """So many that each can have a few rows, though even a tiny table may be cut in a few."""
        return max(self.sampled // FEWEST_ROWS, len(self.divisions[0].means), min(self.sampled, max(_SMALL_KS)))

    def restrict(self, kept: Bools) -> Self | None:
        """To some of the points, if there are any."""
        parts = zip(self.divisions, self._spans, strict=True)
        divisions = tuple(division.restrict(kept[span]) for division, span in parts if kept[span].any())
        if kept.all() or not divisions:
            return self if divisions else None
        return replace(self, divisions=divisions, resamples=(), centres={})

    def resampled(self) -> list[tuple[Self, slice]]:
        """Each resample by itself, and which of the points are its own."""
        return [
            (replace(self, divisions=(resample,), resamples=(), centres={}, seed=self.seed + 1 + at), span)
            for at, (resample, span) in enumerate(zip(self.resamples, self._spans, strict=False))
        ]

    @cached_property
    def _spans(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise([0, *accumulate(len(each.means) for each in self.divisions)])]

    def store(self) -> Record:
        def store_division(at: int) -> Record:
            plain, both = self.divisions[at], [self.divisions[at], *self.resamples[at : at + 1]]
            return {
                "means": plain.means,
                "pairs": plain.pairs[0] * len(plain.means) + plain.pairs[1],
                "edges": np.vstack([each.edges for each in both]),
                "densities": plain.densities,
                "weights": np.vstack([each.weights for each in both]),
            }

        return {
            "space": self.space.store(),
            "divisions": list(map(store_division, range(len(self.divisions)))),
            "variance": self.variance,
            "kmeans": [{"centres": centres} for centres in self.centres.values()],
            "sampled": self.sampled,
            "dimension": self.dimension,
            "seed": self.seed,
        }

    @classmethod
    def load(cls, record: Reader, width: int) -> Self:
        space, pairs = Space.load(record.child("space"), width), []
        sampled = record.value("sampled", Annotated[int, Field(ge=1, le=MOST_ROWS)])
        for at, part in enumerate(record.children("divisions", _DIVISIONS)):
            lines = 2 if at < _RESAMPLES else 1
            size = len(means := part.array("means", np.float32, [None, space.width]))
            part.require(0 < size <= _MICROCLUSTERS, f"means must number from 1 to {_MICROCLUSTERS}")
            ends = np.array(np.divmod(part.array("pairs", np.int64, [None], 0, size**2 - 1), size))
            edges = part.array("edges", np.float32, [lines, len(ends[0])], 0)
            weights = part.array("weights", np.float64, [lines, size], 1e-300)
            densities = part.array("densities", np.float32, [len(ends[0])])
            pairs.append([Division(means, w, ends, e, densities, sampled) for w, e in zip(weights, edges, strict=True)])
        record.require(pairs, "divisions is empty")
        centres = [each.array("centres", np.float32, [None, space.width]) for each in record.children("kmeans", 100)]
        return cls(
            space=space,
            divisions=tuple(pair[0] for pair in pairs),
            resamples=tuple(pair[1] for pair in pairs[:_RESAMPLES]),
            variance=record.value("variance", NonNegativeFloat),
            centres={len(each): each for each in centres},
            dimension=record.value("dimension", NonNegativeFloat),
            seed=record.value("seed", NonNegativeInt),
        )


def sample_size(width: int) -> int:
    return min(_SAMPLE, _SAMPLED_VALUES // width)


def _distinct(rows: Floats32, weights: Floats) -> tuple[Floats32, Floats, Floats]:
    """Each different row with its count and its weight. Copies would be each other's only neighbours."""
    firsts, places = distinct_rows(rows)
    return rows[firsts], np.bincount(places).astype(float), np.bincount(places, weights).astype(float)


def _divide(points: Floats32, copies: Floats, rng: np.random.Generator) -> tuple[Ints, Floats32]:
    """Each point's micro-cluster, and their means."""
    centres = seeds(points, copies, int(np.clip(copies.sum() // (FEWEST_ROWS + 1), 1, _MICROCLUSTERS)), rng)
    labels = Search(centres).bmus(points)
    for _ in range(_LLOYD_STEPS):
        centres = totals(points, labels, len(centres), weights=copies).means(centres).astype(np.float32)
        labels = Search(centres).bmus(points)
    left = np.ones(len(centres), bool)
    while left.sum() > 1 and len(
        small := np.flatnonzero(left & (np.bincount(labels, copies, len(left)) < FEWEST_ROWS))
    ):
        left[small[::2]] = False  # not all at once, since some will take in the rows of the others
        orphans = np.flatnonzero(~left[labels])
        labels[orphans] = np.flatnonzero(left)[Search(centres[left]).bmus(points, orphans)]
    labels = (left.cumsum() - 1)[labels]
    # With exact means, two micro-clusters that differ by one row would give that row away.
    blurred = totals(points, labels, left.sum(), weights=copies * rng.uniform(0.5, 1.5, len(copies)))
    return labels, blurred.means(centres[left]).astype(np.float32)
