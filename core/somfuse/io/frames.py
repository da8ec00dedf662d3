"""Data frames and Arrow tables, typed as the same table in a Parquet file would be."""

from collections.abc import Container
from typing import Any, TypeAlias

import pyarrow as pa

from somfuse._util.limits import MIN_VECTOR
from somfuse._util.parsing import as_matrix, is_vector, unwrap
from somfuse.errors import InputError
from somfuse.io import hints
from somfuse.io.reading import declared

Frame: TypeAlias = Any
"""A pandas or polars frame, an Arrow table, or anything else that exports an Arrow stream of rows."""


def is_frame(data: object) -> bool:
    return hasattr(data, "__arrow_c_stream__") and len(getattr(data, "shape", "2d")) == 2


def to_arrow(frame: Frame) -> pa.Table:
    """With its values as they are. A pandas index is left out."""
    if not is_frame(frame):
        raise InputError(f"The table must be a data frame or an Arrow table, not {type(frame).__name__}.")
    try:
        is_pandas = hasattr(frame, "iloc")
        table = pa.Table.from_pandas(_without_spans(frame), preserve_index=False) if is_pandas else pa.table(frame)
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"Each column must hold values of one type. {': '.join(reversed(error.args))}") from None
    for at, cells in enumerate(table.columns):
        if (plain := unwrap(cells)) is not cells:
            table = table.set_column(at, table.field(at).name, plain)
    return table


def to_typed_table(frame: Frame) -> pa.Table:
    """Plain strings become a category or text, unless the reader has decided that, and lists a vector or columns."""
    table, fields, columns = to_arrow(frame), [], []
    for field, cells in zip(table.schema, table.columns, strict=True):
        converts = {}
        if field.type in (pa.string(), pa.large_string()) and hints.role(field) != hints.TEXT and len(cells):
            converts = {field.name: declared.decide_strings(field.type, cells.chunks)}
        elif not (is_vector(field.type) and field.type.list_size >= MIN_VECTOR):
            converts = declared.decide_lists(field.name, field.type, cells.chunks, [])
        typed = {name: pa.chunked_array(map(convert, cells.chunks)) for name, convert in converts.items()}
        for name, column in (typed or {field.name: cells}).items():
            columns.append(column)
            fields.append(pa.field(name, column.type, metadata=field.metadata))
    return pa.table(columns, pa.schema(fields))


def split_vectors(table: pa.Table, names: Container[str]) -> pa.Table:
    """With each named vector `v` as the columns `v.1`, `v.2` and so on."""
    columns = []
    for field, cells in zip(table.schema, table.columns, strict=True):
        if is_vector(field.type) and field.name in names:
            numbers = [pa.array(values, from_pandas=True) for values in as_matrix(cells, field.type.list_size).T]
            columns += [(pa.field(f"{field.name}.{at}", each.type), each) for at, each in enumerate(numbers, 1)]
        else:
            columns.append((field, cells))
    return pa.table([cells for _, cells in columns], pa.schema(field for field, _ in columns))


def _without_spans(frame: Any) -> Any:
    """The bins of `pandas.cut` become levels such as "(0, 18]", and a period becomes its start."""
    frame = frame.copy(deep=False)
    for at, kind in enumerate(frame.dtypes):
        categories = getattr(kind, "categories", None)
        if (kind if categories is None else categories.dtype).name == "interval":
            frame.isetitem(at, frame.iloc[:, at].astype("category").cat.rename_categories(str))
        elif kind.name.startswith("period"):
            frame.isetitem(at, frame.iloc[:, at].dt.start_time)
    return frame
