"""Any columns of a table, by cluster or unit and by group. It is added up a chunk at a time."""

import re
from tempfile import SpooledTemporaryFile
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from somfuse._util import parsing
from somfuse._util.arrays import Floats, Ints
from somfuse._util.estimators import model_of
from somfuse._util.options import Options
from somfuse.clustering.clusters import Clustering
from somfuse.errors import InputError
from somfuse.kernels.compiling import Doubles1, Ints1, OutDoubles2, kernel
from somfuse.model import Model
from somfuse.preprocessing.category import BLANK
from somfuse.preprocessing.fitting import read_numbers
from somfuse.reports.medians import Medians
from somfuse.reports.scanning import Groups, PlacedRows, Tables, column_of, grown, scan
from somfuse.reports.words import WordCounts

MAX_ROWS, MAX_CELLS, MAX_LEVELS = 1_000_000, 10_000_000, 1_000
_PERIODS = {"s": "second", "min": "minute", "h": "hour", "d": "day", "w": "week", "mo": "month", "y": "year"}
_EVERY = f"^([1-9][0-9]{{0,3}})({'|'.join(_PERIODS)})$"
_BYTES_IN_MEMORY = 32 << 20


class Aggregation(Options):
    per: Literal["cluster", "unit"] = "cluster"
    by: list[str] = []
    """The columns whose values make the groups."""
    every: str | None = Field(None, pattern=_EVERY)
    """Buckets the dates in `by`, such as `15min`, `6h`, `1d`, `1w`, `3mo` or `1y`."""
    column: list[str] = []
    """The columns to summarise, features or not."""
    stat: list[Literal["mean", "median"]] = ["mean"]
    """For each number. A category gets the share of each level."""


class _NumberTotals:
    """A column's weight and weighted sum in each cell."""

    def __init__(self, model: Model, name: str) -> None:
        self._model, self._name, self.totals = model, name, np.zeros((0, 2))

    def add(self, column: pa.ChunkedArray, cells: Ints, weights: Floats, count: int) -> Floats:
        values = np.ascontiguousarray(read_numbers(column, self._name, self._model.encoding.preprocess))
        self.totals = grown(self.totals, count, 2)
        _add_values(cells, weights, values, self.totals)
        return values

    def results(self, totals: Floats) -> dict[str, Floats]:
        return {self._name: _divide(totals[:, 1], totals[:, 0])}


class _LevelTotals:
    """The weight of each of a column's levels in each cell."""

    def __init__(self, model: Model, name: str) -> None:
        refusal = f"Column {name!r} has more than {MAX_LEVELS:,} values. Only numbers and categories add up."
        self._levels, self.totals = Groups(MAX_LEVELS, refusal), np.zeros((0, 0))
        self._is_tick_box = name in (model.encoding.preprocess.tick_boxes or ())

    def add(self, column: pa.ChunkedArray, cells: Ints, weights: Floats, count: int) -> None:
        levels = self._levels.of([column.cast(pa.string()) if column.type == pa.bool_() else column], len(cells))
        _check_size(count * len(self._levels.places))
        self.totals = grown(self.totals, count, len(self._levels.places))
        np.add.at(self.totals.reshape(-1), cells * self.totals.shape[1] + levels, weights)

    def results(self, totals: Floats) -> dict[str, Floats]:
        known = {key: at for (key,), at in self._levels.in_order().items() if key is not None or self._is_tick_box}
        totals = totals[:, list(known.values())]
        names = [BLANK if key is None else str(key) for key in known]
        return dict(zip(names, _divide(totals.T, totals.sum(1)), strict=True))


def aggregate(model: Model, tables: Tables, clustering: Clustering | str | None = None, **options: Any) -> pa.Table:
    """A row for each group and each cluster or unit, with the options of `Aggregation`.

    `tables` is a data frame or an Arrow table, or an iterable of the consecutive parts of one.
    """
    listed = {name: [one] for name in ("by", "column", "stat") if isinstance(one := options.get(name), str)}
    return Aggregates(model_of(model), tables, clustering, Aggregation(**options | listed)).table()


class Aggregates:
    """Arrays with a value for each cell. A cell is a group's cluster or unit, and groups are in the order met."""

    def __init__(
        self,
        model: Model,
        tables: Tables,
        clustering: Clustering | str | None,
        asked: Aggregation,
        words: WordCounts | None = None,
    ) -> None:
        """`words` are counted on the way, since the tables may be readable only once."""
        self._model, self._asked, self._clustering = model, asked, model.find_clustering(clustering)
        self._size = model.map.units if asked.per == "unit" else self._clustering.k
        most = MAX_ROWS // self._size
        self._groups = Groups(most, f"by makes more than {most:,} groups. Name coarser columns, or give every.")
        self.columns: dict[str, _NumberTotals | _LevelTotals] = {}
        self.rows, self.weights, self.notes = np.zeros(0, np.int64), np.zeros(0), dict[str, None]()
        with SpooledTemporaryFile(_BYTES_IN_MEMORY) as file:
            medians = Medians(file) if "median" in asked.stat else None
            for chunk in scan(model, tables, self._clustering):
                self._add(chunk, medians)
                if words:
                    words.add(chunk)
            if not self.rows.any():
                raise InputError("No row has a value in any feature, so there is nothing to add up.")
            weights = {
                name: each.totals[:, 0] for name, each in self.columns.items() if isinstance(each, _NumberTotals)
            }
            found = medians.find(np.array([*weights.values()])) if medians and weights else np.zeros(0)
        results = {name: each.results(each.totals) for name, each in self.columns.items()}
        self.means = {name: results.pop(name)[name] for name in weights}
        self.medians, self.shares = dict(zip(weights, found, strict=False)), results

    def table(self) -> pa.Table:
        groups, asked = self._groups.in_order(), self._asked
        group, place = np.divmod(np.arange(len(self.rows)), self._size)
        cells = np.array(list(groups.values()))[group] * self._size + place
        weights = self.weights[cells]
        results: dict[str, Any] = {asked.per: place}
        if asked.per == "cluster" and any(self._clustering.names):
            results["cluster_name"] = pa.array(self._clustering.names, pa.string()).take(place)
        results |= {"rows": self.rows[cells], "share": _divide(weights, np.bincount(group, weights)[group])}
        if self._model.unit_stats.weighted_hits is not None:
            results["weight"] = weights
        for name in self.columns:
            for stat in asked.stat if name in self.means else ():
                values = (self.means if stat == "mean" else self.medians)[name][cells]
                results[f"{stat}.{name}"] = _typed_like(self.schema.field(name).type, values)
            results |= {f"share.{name}.{level}": own[cells] for level, own in self.shares.get(name, {}).items()}
        keys = {}
        for at, name in enumerate(asked.by):
            kind = self.schema.field(name).type
            values = pa.array([key[at] for key in groups], getattr(kind, "value_type", kind))
            keys[f"input.{name}" if name in results else name] = values.take(group)
        return pa.table(keys | {name: pa.array(values, from_pandas=True) for name, values in results.items()})

    def _add(self, chunk: PlacedRows, medians: Medians | None) -> None:
        table, asked, self.schema = chunk.table, self._asked, chunk.table.schema
        groups = self._groups.of(
            _bucketed([column_of(table, name, "by") for name in asked.by], asked.every), len(table)
        )
        cells = groups * self._size + (chunk.placement.match.units if asked.per == "unit" else chunk.clusters)
        count, numbers = len(self._groups.places) * self._size, []
        self.rows = grown(self.rows, count) + np.bincount(cells, minlength=count)
        self.weights = grown(self.weights, count) + np.bincount(cells, chunk.weights, count)
        self.notes |= dict.fromkeys(chunk.placement.notes)
        for name in dict.fromkeys(asked.column):
            column = column_of(table, name, "column")
            if name not in self.columns:
                self.columns[name] = (_NumberTotals if parsing.is_numeric(column.type) else _LevelTotals)(
                    self._model, name
                )
            if (values := self.columns[name].add(column, cells, chunk.weights, count)) is not None:
                numbers.append(values)
            _check_size(sum(each.totals.size for each in self.columns.values()))
        if medians and numbers:
            medians.add(cells, chunk.weights, numbers)


def _typed_like(kind: pa.DataType, values: Floats) -> pa.Array | Floats:
    """The mean of dates is a date."""
    if not _is_date(kind):
        return values
    ticks = pa.array(np.round(values * 1e3), from_pandas=True).cast(pa.int64())
    return ticks.cast(pa.timestamp("ms", getattr(kind, "tz", None)))


def _bucketed(keys: list[pa.ChunkedArray], every: str | None) -> list[pa.ChunkedArray]:
    if not (period := re.match(_EVERY, every or "")):
        return keys
    if not any(_is_date(key.type) for key in keys):
        raise InputError("every buckets dates, but no column in by holds dates.")
    return [pc.floor_temporal(key, int(period[1]), _PERIODS[period[2]]) if _is_date(key.type) else key for key in keys]


def _is_date(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_date(kind)


def _divide(parts: Floats, wholes: np.ndarray) -> Floats:
    return parts / np.where(wholes > 0, wholes, np.nan)


def _check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"The result would hold over {MAX_CELLS:,} values. Ask for fewer groups or columns.")


@kernel
def _add_values(cells: Ints1, weights: Doubles1, values: Doubles1, totals: OutDoubles2) -> None:
    for row in range(len(cells)):
        if abs(values[row]) < np.inf:
            totals[cells[row], 0] += weights[row]
            totals[cells[row], 1] += weights[row] * values[row]
