"""Rows in any form that callers send, as one block of floats: numbers as they are, categories as their places."""

from collections import defaultdict
from collections.abc import Collection, Container, Mapping, Sequence
from itertools import chain, compress
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from somfuse._util import parsing
from somfuse._util.arrays import Floats, Ints
from somfuse._util.messages import format_list
from somfuse.errors import InputError
from somfuse.preprocessing.category import Category
from somfuse.preprocessing.number import Number
from somfuse.preprocessing.vector import Vector

_Arrow: TypeAlias = pa.Table | pa.RecordBatch
Rows: TypeAlias = _Arrow | np.ndarray | Sequence[Any]

UNSEEN = -1.0
"""The place of a level that training never saw."""
_LISTS = (list, tuple, np.ndarray)
_TENSOR_TYPES = {pa.float32(), pa.float64(), pa.int32(), pa.int64()}
_NEEDED = "which the map needs. Use null for a missing value."


class Findings:
    """Where a reading has got to, and what it has to report. Dicts stand for sets that keep their order."""

    def __init__(self, first_row: int) -> None:
        self.first_row = first_row
        self.unseen: dict[str, dict[object, None]] = {}
        self.unseen_rows: dict[str, list[Ints]] = {}
        self.codes: dict[float, dict[str, None]] = defaultdict(dict)
        self.infinite: dict[str, None] = {}
        self.too_far: dict[str, None] = {}
        self.has_zero_vectors = False

    def refusal(self, row: int, fault: str) -> InputError:
        return InputError(f"Row {self.first_row + row + 1}{fault}")

    def notes(self) -> list[str]:
        notes = [
            f"Column {name!r} holds {format_list(values)}, never seen in training and so treated as a missing value."
            for name, values in self.unseen.items()
        ]
        notes += [
            f"The value {code:.15g} is treated as missing in {format_list(names)}, by the map's preprocess.gap_codes."
            for code, names in self.codes.items()
        ]
        if self.infinite:
            notes.append(f"Infinite values in {format_list(self.infinite)} are treated as missing.")
        if self.has_zero_vectors:
            notes.append("Some rows have no direction to compare, as when all are zeros. They are treated as missing.")
        if self.too_far:
            notes.append(
                f"Some values of {format_list(self.too_far)} are so far out that their distance is understated."
            )
        return notes


class RowReader:
    """Its block has a line for each scalar: a number, a category, or one dimension of a vector."""

    def __init__(self, features: Sequence[Number | Category | Vector], optional: Collection[str]) -> None:
        self.scalars: list[Number | Category] = []
        self.places: list[int | slice] = []
        for feature in features:
            at = len(self.scalars)
            self.scalars += feature.numbers if isinstance(feature, Vector) else [feature]
            self.places.append(slice(at, len(self.scalars)) if isinstance(feature, Vector) else at)
        self._features = {feature.name: place for feature, place in zip(features, self.places, strict=True)}
        self._names, self._optional = [column.name for column in self.scalars], optional
        self._categories = [(at, column) for at, column in enumerate(self.scalars) if isinstance(column, Category)]
        self._pick, self._lists = itemgetter(*self._names), _find_lists(self.scalars)
        self._located: dict[tuple[bool, ...], dict[str, int | slice]] = {}

    def locate(self, available: Container[str]) -> dict[str, int | slice]:
        """The columns to read, in order, and their lines in the block."""
        if not self._lists:
            return self._features
        as_lists = tuple(
            name in available or f"{name}.1" not in available
            if name in self._features
            else name in available and f"{name}.1" not in available
            for name in self._lists
        )
        if (located := self._located.get(as_lists)) is None:
            lines: list[tuple[str, int | slice]] = [(name, at) for at, name in enumerate(self._names)]
            for name, span in reversed(list(compress(self._lists.items(), as_lists))):
                lines[span] = [(name, span)]
            self._located = {as_lists: (located := dict(lines))}
        return located

    def select(self, rows: Rows) -> Rows:
        """Refuses rows of the wrong shape, and cuts a table down to the features, in their order."""
        if isinstance(rows, _Arrow):
            if (present := rows.schema.names) == self._names:
                return rows
            names = self.locate(present)
            for name in self._optional:
                if name not in present:
                    rows = rows.append_column(name, pa.nulls(len(rows)))
            found = [rows.schema.get_all_field_indices(name) for name in names]
            if missing := [name for name, places in zip(names, found, strict=True) if not places]:
                raise InputError(f"The rows lack {format_list(missing)}, {_NEEDED}")
            if repeated := [name for name, places in zip(names, found, strict=True) if len(places) > 1]:
                raise InputError(f"The rows have more than one column named {format_list(repeated)}. Keep one.")
            return rows.select([places[0] for places in found])
        if isinstance(rows, np.ndarray) and (rows.ndim != 2 or rows.shape[1] != len(self._names)):
            raise InputError(f"The rows have shape {rows.shape}, but each needs {self._in_order()}.")
        return rows

    def read(self, rows: Rows, findings: Findings) -> Floats:
        """A new scalars × rows block of the rows that `select` gave."""
        if isinstance(rows, np.ndarray):
            if rows.dtype.kind in "fiub" and not self._categories:
                return np.array(rows.T, np.float64, order="C")
            return self._from_records(rows.tolist(), findings)
        return self._from_table(rows, findings) if isinstance(rows, _Arrow) else self._from_records(rows, findings)

    def _from_table(self, rows: _Arrow, findings: Findings) -> Floats:
        names = rows.schema.names
        if len(rows) and names == self._names and not self._categories and _TENSOR_TYPES.issuperset(rows.schema.types):
            (batch,) = rows.combine_chunks().to_batches() if isinstance(rows, pa.Table) else [rows]
            return np.array(batch.to_tensor(null_to_nan=True, row_major=False), np.float64).T
        block = np.empty((len(self._names), len(rows)))
        for (name, at), values in zip(self.locate(names).items(), rows.columns, strict=True):
            if isinstance(at, slice):
                block[at] = _from_arrow_lists(name, at.stop - at.start, values, findings).T
            else:
                block[at] = _from_arrow(self.scalars[at], values, findings)
        return block

    def _from_records(self, rows: Sequence[Any], findings: Findings) -> Floats:
        flat, width = self._flatten(rows, findings), len(self._names)
        for at, category in self._categories:
            try:
                flat[at::width] = [category.places[value] for value in flat[at::width]]
            except (KeyError, TypeError):
                flat[at::width] = _cells(category, flat[at::width], findings)
        try:
            block = np.fromiter(flat, np.float64, len(flat))
        except (ValueError, TypeError, OverflowError):
            for at, column in enumerate(self.scalars):
                if isinstance(column, Number):
                    flat[at::width] = _cells(column, flat[at::width], findings)
            block = np.array(flat, np.float64)
        return np.ascontiguousarray(block.reshape(-1, width).T)

    def _flatten(self, rows: Sequence[Any], findings: Findings) -> list[Any]:
        width, kinds = len(self._names), set(map(type, rows))
        if kinds == {list} and set(map(len, rows)) == {width}:
            return list(chain.from_iterable(rows))
        if kinds == {dict}:
            try:
                return list(chain.from_iterable(map(self._pick, rows)) if width > 1 else map(self._pick, rows))
            except KeyError:
                pass
        return [value for at, row in enumerate(rows) for value in self._checked(at, row, findings)]

    def _checked(self, at: int, row: object, findings: Findings) -> Sequence[Any] | np.ndarray:
        if not isinstance(row, Mapping):
            if not isinstance(row, _LISTS):
                raise findings.refusal(at, f" must be an object of values by column, or a list of {self._in_order()}.")
            if len(row) == len(self._names):
                return row
            if len(row) != len(self._features):
                raise findings.refusal(at, f" has {len(row)} values, but needs {self._in_order()}.")
            row = dict(zip(self._features, row, strict=True))
        located, values = self.locate(row), list[Any]()
        if missing := [name for name in located if name not in row and name not in self._optional]:
            raise findings.refusal(at, f" lacks {format_list(missing)}, {_NEEDED}")
        for name, place in located.items():
            value, width = row.get(name), place.stop - place.start if isinstance(place, slice) else 0
            if width and value is not None and not (isinstance(value, _LISTS) and len(value) == width):
                raise findings.refusal(at, _wrong_list(name, width))
            values.extend(value if width and value is not None else [value] * (width or 1))
        return values

    def _in_order(self) -> str:
        return f"{len(self._names)} values, in the order {format_list(self._features)}"


def _find_lists(scalars: Sequence[Number | Category]) -> dict[str, slice]:
    """The runs of numbers named `v.1`, `v.2` and so on, which a row may give as one list `v`."""
    lists: dict[str, slice] = {}
    for at, column in enumerate(scalars):
        name, _, place = column.name.rpartition(".")
        run = lists.get(name, slice(at, at))
        if isinstance(column, Number) and run.stop == at and place == str(at - run.start + 1):
            lists[name] = slice(run.start, at + 1)
    return lists


def _wrong_list(name: str, width: int) -> str:
    return f", column {name!r}: the map needs a list of {width} numbers, or null."


def _from_arrow_lists(name: str, width: int, values: pa.Array | pa.ChunkedArray, findings: Findings) -> np.ndarray:
    if values.null_count == len(values):
        return np.full((len(values), width), np.nan)
    is_wrong = pc.not_equal(pc.list_value_length(values), width) if parsing.is_list(values.type) else values.is_valid()
    if (row := pc.index(is_wrong, True).as_py()) >= 0:
        raise findings.refusal(row, _wrong_list(name, width))
    return parsing.as_matrix(values, width)


def _from_arrow(column: Number | Category, values: pa.Array | pa.ChunkedArray, findings: Findings) -> Floats:
    kind = values.type
    if isinstance(column, Number) and (parsing.is_number(kind) or (column.is_time and parsing.is_time(kind))):
        return parsing.as_floats(values)
    if pa.types.is_nested(kind):
        raise InputError(f"Column {column.name!r} is of type {kind}, but must hold one value in each row.")
    distinct, indices = parsing.factorise(values)
    first_use = np.full(len(distinct), -1)
    first_use[indices[::-1]] = np.arange(len(indices))[::-1]
    meanings = np.full(len(distinct), np.nan)
    for index in np.flatnonzero(first_use >= 0).tolist():
        meanings[index] = _cell(column, distinct[index], first_use[index], findings)
    return meanings[indices]


def _cells(column: Number | Category, values: list[object], findings: Findings) -> list[float]:
    return [_cell(column, value, row, findings) for row, value in enumerate(values)]


def _cell(column: Number | Category, value: object, row: int, findings: Findings) -> float:
    try:
        meaning = column.read(value)
    except ValueError:
        is_time = isinstance(column, Number) and column.is_time
        wanted = "a single value" if isinstance(column, Category) else "an ISO date or time" if is_time else "a number"
        fault = f", column {column.name!r}: {format_list([value])} is not {wanted}."
        raise findings.refusal(row, f"{fault} Correct it, or use null for a missing value.") from None
    if meaning is None:
        findings.unseen.setdefault(column.name, {})[value] = None
        return UNSEEN
    return meaning
