"""The dots of a plot. They come from a table, because a map holds nothing about single rows."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from somfuse._util.arrays import Floats32, Ints
from somfuse.clustering.clusters import Clustering
from somfuse.errors import InputError
from somfuse.model import Model
from somfuse.plots.options import MOST_DOTS
from somfuse.reports.scanning import Tables, column_of, labels_of, scan


class Dots(NamedTuple):
    points: Floats32
    """In model space, with each missing value taken from the BMU."""
    bmus: Ints
    clusters: Ints
    table: pa.Table | None

    @classmethod
    def of_rows(cls, model: Model, tables: Tables, clustering: Clustering | None = None) -> Self:
        """A random sample, in the table's order. Rows are placed first, since a window needs their neighbours."""
        rng, arrays, rows = np.random.default_rng(0), list[list[np.ndarray]](), list[pa.Table]()
        for chunk in scan(model, tables, clustering):
            placed = chunk.placement
            arrays.append([rng.random(len(chunk.table)), placed.matrix, placed.match.units, chunk.clusters])
            joined = [np.concatenate(parts) for parts in zip(*arrays, strict=True)]
            picks = np.sort(np.argsort(joined[0])[:MOST_DOTS])
            arrays, rows = [[each[picks] for each in joined]], [pa.concat_tables([*rows, chunk.table]).take(picks)]
        if not any(map(len, rows)):
            raise InputError("No row has a value in any feature, so there are none to draw.")
        _, points, bmus, clusters = arrays[0]
        return cls(np.where(np.isnan(points), model.map.codebook[bmus], points), bmus, clusters, rows[0])

    @classmethod
    def of_units(cls, model: Model, clustering: Clustering) -> Self:
        """Without a table, the mean of each unit's rows stands for them."""
        if not len(units := np.flatnonzero(model.hits)):
            raise InputError("This map came without its training rows. Name a table of rows to draw.")
        return cls(model.unit_stats.means[units], units, clustering.units[units], None)

    @property
    def noun(self) -> str:
        return "unit means" if self.table is None else "rows"

    def column(self, name: str, option: str) -> pa.ChunkedArray:
        if self.table is None:
            raise InputError(f"{option} names a column, so it needs a table of rows to draw. Name one.")
        return column_of(self.table, name, option)

    def labels(self, model: Model) -> Ints | None:
        """Places among the model's classes, with -1 for none."""
        if self.table is None:
            return model.labels.shares[self.bmus].argmax(1) if model.labels else None
        return labels_of(model, self.table)
