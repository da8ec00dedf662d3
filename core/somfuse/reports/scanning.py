"""A table's rows on a map, a chunk at a time, and the groups that they fall into. Every report reads them so."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from somfuse._util import parsing, threads
from somfuse._util.arrays import Floats, Ints
from somfuse._util.messages import format_list
from somfuse.clustering.clusters import Clustering
from somfuse.errors import InputError
from somfuse.io.frames import Frame, is_frame, to_arrow
from somfuse.model import Model
from somfuse.prediction.placement import FALSE_ALARM_RATE, Placement, place
from somfuse.preprocessing.series import History
from somfuse.training.row_weights import read_row_weights
from somfuse.training.splits import read_labels

Tables: TypeAlias = Frame | Iterable[Frame]
"""A table, or its consecutive parts."""
_MOST_SERIES = 10_000


@dataclass(frozen=True)
class PlacedRows:
    """The rows that have a value in some feature."""

    table: pa.Table
    row_numbers: Ints
    weights: Floats
    placement: Placement

    @cached_property
    def clusters(self) -> Ints:
        return self.placement.model.head("cluster").predict(self.placement)["cluster"]


def parts_of(model: Model, tables: Tables) -> Iterator[tuple[int, pa.Table]]:
    """Parts of a bounded size, each with the number of its first row."""
    first_row = 0
    for table in map(to_arrow, [tables] if is_frame(tables) else tables):
        for part in threads.row_slices(len(table), model.encoding.width):
            yield first_row + part.start, table[part]
        first_row += len(table)


def scan(
    model: Model, tables: Tables, clustering: Clustering | str | None = None, false_alarm_rate: float = FALSE_ALARM_RATE
) -> Iterator[PlacedRows]:
    """Each row counts once in a table that lacks the map's column of row weights."""
    weight = model.spec.columns.row_weight if model.spec else None
    history = History()
    for first_row, table in parts_of(model, tables):
        placement = place(model, table, clustering, false_alarm_rate, history)
        weights = read_row_weights(table, weight if weight in table.column_names else None, first_row)
        rows = placement.among_answered(np.arange(len(table)))
        answered = table if len(rows) == len(table) else table.take(rows)
        yield PlacedRows(
            answered, first_row + rows, np.ones(len(rows)) if weights is None else weights[rows], placement
        )


def column_of(table: pa.Table, name: str, option: str) -> pa.ChunkedArray:
    if name not in table.column_names:
        raise InputError(f"{option} names {name!r}, which the table lacks. It has {format_list(table.column_names)}.")
    if pa.types.is_nested(table[name].type):
        raise InputError(f"{option} names {name!r}, which holds lists. Name a column with one value in each row.")
    return table[name]


def one_series(tables: Iterable[pa.Table], by: str, series: str | None, met: dict[str, None]) -> Iterator[pa.Table]:
    """The rows that have `series` in the column `by`, by default the first series. Adds those it passes to `met`."""
    found = False
    for table in filter(len, tables):
        values = parsing.as_text(column_of(table, by, "by or columns.series"), by).fill_null("")
        met.update(dict.fromkeys(values.unique()[: _MOST_SERIES - len(met)].to_pylist()))
        series = values[0].as_py() if series is None else series
        found |= pc.any(chosen := pc.equal(values, series)).as_py()
        yield table.filter(chosen)
    if not found:
        raise InputError(f"series: no row has {series!r} in {by!r}")


def labels_of(model: Model, table: pa.Table) -> Ints | None:
    """Each row's place among the model's classes, or -1. None if the model or the table has no labels."""
    name = model.spec.columns.label if model.spec else None
    if not model.labels or name is None or name not in table.column_names:
        return None
    return read_labels(table, name, model.labels.classes)


class Groups:
    """Numbers each combination of some columns' values, in the order in which they are met."""

    def __init__(self, most: int, refusal: str) -> None:
        self._most, self._refusal = most, refusal
        self.places: dict[tuple[Any, ...], int] = {}

    def of(self, columns: Sequence[pa.ChunkedArray], rows: int) -> Ints:
        codes, keys = np.zeros(rows, np.int64), [tuple[Any, ...]()]
        for column in columns:
            values, own = parsing.factorise(column)
            pairs, codes = parsing.factorise(pa.array(codes * len(values) + own))
            keys = [(*keys[pair // len(values)], _finite(values[pair % len(values)])) for pair in pairs[:-1]]
        places = np.array([self.places.setdefault(key, len(self.places)) for key in keys], np.int64)
        if len(self.places) > self._most:
            raise InputError(self._refusal)
        return places[codes]

    def in_order(self) -> dict[tuple[Any, ...], int]:
        """The places, sorted by value with missing values last."""
        return dict(sorted(self.places.items(), key=lambda item: [(value is None, value) for value in item[0]]))


def _finite(value: object) -> object:
    return None if isinstance(value, float) and not np.isfinite(value) else value


def grown(totals: np.ndarray, *shape: int) -> np.ndarray:
    """With zeros for the groups that have been met since."""
    extra = [(0, new - old) for old, new in zip(totals.shape, shape, strict=True)]
    return totals if totals.shape == shape else np.pad(totals, extra)
