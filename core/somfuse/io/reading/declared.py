"""Columns whose type the file states. They keep it, within the kinds that a dataset has."""

from collections.abc import Collection, Iterable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from somfuse._util.limits import MAX_COLUMNS, MIN_VECTOR
from somfuse._util.parsing import as_matrix, is_list, is_number, is_time
from somfuse.errors import InputError
from somfuse.io.reading import numbers, words
from somfuse.io.reading.column import Column, Convert, among, by_value, without
from somfuse.io.reading.source import Source, quoted, setting

# Parquet gives these back as it was given them, which it does not for every unit of time.
STORED_TIMES = {pa.date32().id: pa.date32(), pa.date64().id: pa.date32()}
STORED_TIMES |= {pa.time32("s").id: pa.time64("us"), pa.time64("us").id: pa.time64("us")}


def decide(source: Source, column: Column) -> dict[str, Convert]:
    """The columns that it becomes: itself, none, or one for each place in short lists."""
    name, kind, missing = column.name, column.field.type, source.overrides.missing
    is_text = name in source.overrides.text
    if pa.types.is_null(kind):
        return {name: lambda cells: pa.nulls(len(cells), pa.float64())}
    if (is_number(kind) or is_time(kind)) and not is_text:
        return {name: partial(_measure, name, missing)}
    if lists := decide_lists(name, kind, column, missing):
        source.spool.count("lists", sum(map(len, column)) * len(lists))
        return lists
    try:
        sizes = [pc.sum(by_value(lambda values: pc.binary_length(values.cast(pa.string())), cells)) for cells in column]
    except pa.ArrowException:
        source.note("left out, since its lists or binary values fit in no cell.", name)
        return {}
    source.spool.count("text", sum(size.as_py() or 0 for size in sizes))
    return {name: decide_strings(kind, [] if is_text else column, missing)}


def decide_strings(kind: pa.DataType, pieces: Iterable[pa.Array], missing: Collection[str] = ()) -> Convert:
    def clean(values: pa.Array) -> pa.Array:
        values = values.cast(pa.string())
        return without(values, among(values, ["", *missing]))

    levels, is_category = words.find_levels(pieces, clean)
    return words.as_category(levels, clean) if is_category or (levels and pa.types.is_dictionary(kind)) else clean


def decide_lists(name: str, kind: pa.DataType, pieces: Iterable[pa.Array], missing: list[str]) -> dict[str, Convert]:
    """Lists of numbers, all of one length, are a vector if they are long. Other lists give no column."""
    if not is_list(kind):
        return {}
    lengths = {length for cells in pieces for length in pc.unique(pc.list_value_length(cells)).drop_null().to_pylist()}
    if len(lengths) != 1 or (width := lengths.pop()) > MAX_COLUMNS:
        return {}
    if width >= MIN_VECTOR:
        return {name: partial(_to_vectors, width, missing)}

    def element(at: int, cells: pa.Array) -> pa.Array:
        return _measure(name, missing, pc.list_element(cells, at) if len(cells) else pa.nulls(0, kind.value_type))

    return {f"{name}.{at + 1}": partial(element, at) for at in range(width)}


def _to_vectors(width: int, missing: list[str], cells: pa.Array) -> pa.Array:
    values = pa.array(as_matrix(cells, width).ravel())
    if missing:
        values = numbers.without_codes(values, missing).fill_null(np.nan)
    return pa.FixedSizeListArray.from_arrays(values, width, mask=cells.is_null() if cells.null_count else None)


def _measure(name: str, missing: list[str], cells: pa.Array) -> pa.Array:
    kind = cells.type
    if pa.types.is_duration(kind):
        return pc.divide(cells, pa.scalar(1, pa.duration("s")))
    if is_time(kind):
        return cells.cast(STORED_TIMES.get(kind.id) or pa.timestamp("us", kind.tz), safe=False)
    if pa.types.is_decimal(kind):
        try:  # whole ones are how databases export long ids, and the direct cast of others is off in the last digit
            cells = cells.cast(pa.string()).cast(pa.float64()) if kind.scale else cells.cast(pa.int64())
        except pa.ArrowInvalid:
            raise InputError(
                f"The column {quoted(name)} has whole numbers too long to keep every digit. "
                f"Leave it as text with {setting('text', name)}"
            ) from None
    if pa.types.is_floating(kind):
        cells = cells.cast(pa.float32()) if pa.types.is_float16(kind) else cells
        cells = without(cells, pc.is_nan(cells))
    return numbers.without_codes(cells, missing)
