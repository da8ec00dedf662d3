"""The sizes of clusters and the sums of their rows, which add up over the chunks of a table."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from somfuse._util.arrays import Floats, Floats32, Ints
from somfuse._util.limits import MAX_CLASSES
from somfuse.clustering.microclusters import FEWEST_ROWS
from somfuse.io.records import MOST_ROWS, Reader, Record
from somfuse.kernels.sums import totals

_LARGEST = 1e100


class Chunk(NamedTuple):
    rows: Floats32
    """In model space. Each has a value."""
    labels: Ints | None = None
    """Places among the classes, with -1 for none."""
    weights: Floats | None = None
    bmus: Ints | None = None
    """If they are known already."""

    def take(self, picks: np.ndarray | slice) -> "Chunk":
        return Chunk._make(None if each is None else each[picks] for each in self)


@dataclass(frozen=True, eq=False)
class ClusterTotals:
    """Each array has a line for each cluster. All but `rows` are weighted."""

    rows: Floats
    weights: Floats
    sums: Floats
    squares: Floats
    counts: Floats
    """Of the values present, in each dimension."""
    labels: Floats
    """Of the rows in each class."""

    @classmethod
    def of(cls, chunk: Chunk, clusters: Ints, k: int, classes: int) -> Self:
        rows, labels, weights, _ = chunk
        sums, counts, sizes = totals(rows, clusters, k, weights=weights)
        squares = totals(np.square(rows), clusters, k, weights=weights).sums
        slots = clusters * (classes + 1) + (0 if labels is None else labels + 1)
        by_class = np.bincount(slots, weights, k * (classes + 1)).reshape(k, -1)[:, 1:].astype(float)
        counted = np.bincount(clusters, minlength=k).astype(float)
        return cls(counted, sizes, sums, squares, np.broadcast_to(counts, sums.shape).copy(), by_class)

    @classmethod
    def stack(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(part.store().values() for part in parts), strict=True)))

    @property
    def means(self) -> Floats:
        """NaN where a cluster has no values."""
        return self.sums / np.where(self.counts > 0, self.counts, np.nan)

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.add, self.store().values(), other.store().values()))

    def mix(self, matrix: Floats) -> Self:
        """The totals of other groups. Each line of `matrix` says how much of each cluster one of them has."""
        return type(self)(*(matrix @ array for array in self.store().values()))

    def scale_to(self, rows: float, weight: float) -> Self:
        """As an estimate for so many rows of that weight."""
        scaled = self.mix(np.eye(len(self.rows)) * weight / (self.weights.sum() or 1))
        return replace(
            scaled, rows=np.diff(np.round(self.weights.cumsum() * rows / (self.weights.sum() or 1)), prepend=0)
        )

    def suppress_small_counts(self, unweighted: Self) -> Self:
        """Without the sums of so few values that they would give a row away."""
        enough, labelled = (counts >= FEWEST_ROWS for counts in (unweighted.counts, unweighted.labels.sum(1)[:, None]))
        sums, squares, counts = (np.where(enough, array, 0) for array in (self.sums, self.squares, self.counts))
        return replace(self, sums=sums, squares=squares, counts=counts, labels=self.labels * labelled)

    def store(self) -> Record:
        return {
            "rows": self.rows,
            "weights": self.weights,
            "sums": self.sums,
            "squares": self.squares,
            "counts": self.counts,
            "labels": self.labels,
        }

    @classmethod
    def load(cls, record: Reader, k: int, width: int) -> Self:
        loaded = cls(
            rows=record.array("rows", np.float64, [k], 0, MOST_ROWS),
            weights=record.array("weights", np.float64, [k], 0, _LARGEST),
            sums=record.array("sums", np.float64, [k, width], -_LARGEST, _LARGEST),
            squares=record.array("squares", np.float64, [k, width], 0, _LARGEST),
            counts=record.array("counts", np.float64, [k, width], -1e-3, _LARGEST),
            labels=record.array("labels", np.float64, [k, None], 0, _LARGEST),
        )
        record.require(loaded.labels.shape[1] <= MAX_CLASSES, "labels has too many classes")
        return loaded
