"""What a single value means, however a caller has spelled it."""

import math
from datetime import UTC, date, datetime, time
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from somfuse._util.arrays import Floats, Ints
from somfuse.errors import InputError

MISSING = frozenset({"", "na", "n/a", "nan", "null", "?", "#n/a", "<na>"})
TRUE = frozenset({"true", "t", "yes", "y"})
FALSE = frozenset({"false", "f", "no", "n"})

Classes = list[str] | list[bool] | list[int] | list[float]
ColumnType = Literal["number", "category", "text", "datetime", "vector"]

_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_DAY = 86_400


def is_missing(value: object) -> bool:
    if isinstance(value, str):
        return value.strip().lower() in MISSING
    return value is None or (isinstance(value, float) and math.isnan(value))


def number(value: object) -> float:
    """The number that a value stands for, or NaN for a missing value. Raises ValueError if it is neither."""
    if is_missing(value):
        return math.nan
    if isinstance(value, str) and (word := value.strip().lower()) in ("true", "false"):
        return float(word == "true")
    try:
        return float(value)  # type: ignore[arg-type]
    except (TypeError, OverflowError) as error:
        raise ValueError from error


def seconds(value: object) -> float:
    """Like `number`, but a date also counts, in seconds since 1970, and a time of day, in seconds since midnight."""
    if isinstance(value, str) and not is_missing(value):
        text = value.strip()
        if text[2:3] == ":":
            value = time.fromisoformat(text)
        elif text[4:5] == "-":
            value = datetime.fromisoformat(text)
    if isinstance(value, time):
        value = datetime.combine(date(1970, 1, 1), value)
    if isinstance(value, datetime):
        return value.replace(tzinfo=value.tzinfo or UTC).timestamp()
    if isinstance(value, date):
        return seconds(datetime.combine(value, time()))
    return number(value)


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)


def is_time(kind: pa.DataType) -> bool:
    return pa.types.is_temporal(kind) and not pa.types.is_interval(kind)


def is_numeric(kind: pa.DataType) -> bool:
    """Whether a feature of this type is encoded as a number."""
    return is_number(kind) or is_time(kind)


def is_list(kind: pa.DataType) -> bool:
    """Whether its values are lists of numbers."""
    lists = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)
    return isinstance(kind, lists) and (is_number(kind.value_type) or pa.types.is_null(kind.value_type))


def is_vector(kind: pa.DataType) -> bool:
    return pa.types.is_fixed_size_list(kind) and pa.types.is_floating(kind.value_type)


def column_type(kind: pa.DataType) -> ColumnType:
    if is_number(kind) or is_vector(kind):
        return "number" if is_number(kind) else "vector"
    if pa.types.is_dictionary(kind) or pa.types.is_boolean(kind):
        return "category"
    return "datetime" if pa.types.is_temporal(kind) else "text"


def as_matrix(column: pa.Array | pa.ChunkedArray, width: int) -> np.ndarray:
    """Lists of `width` numbers as rows of floats, with NaN for missing values. It may be a read-only view."""
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    values = column.flatten()
    is_single = values.type in (pa.float32(), pa.float16(), pa.int8(), pa.uint8(), pa.int16(), pa.uint16())
    values = values.cast(pa.float32() if is_single else pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if not column.null_count:
        return values.reshape(-1, width)
    matrix = np.full((len(column), width), np.nan, values.dtype)
    matrix[np.asarray(column.is_valid())] = values.reshape(-1, width)
    return matrix


def as_floats(column: pa.Array | pa.ChunkedArray) -> Floats:
    """A column of numbers or times, with NaN for missing values. It may be a read-only view."""
    kind = column.type
    if is_time(kind):
        ticks = as_floats(column.cast(pa.int32() if kind.bit_width == 32 else pa.int64()))
        return ticks * _DAY if pa.types.is_date32(kind) else ticks / _PER_SECOND[getattr(kind, "unit", "ms")]
    if pa.types.is_decimal(kind):
        column = column.cast(pa.float64())
    return column.to_numpy(zero_copy_only=False).astype(float, copy=False)


def as_text(column: pa.Array | pa.ChunkedArray, name: str) -> pa.Array | pa.ChunkedArray:
    try:
        return column.cast(pa.string())
    except pa.ArrowInvalid:
        raise InputError(f"Column {name!r} holds bytes that are not UTF-8. Decode them, or leave it out.") from None


def unwrap(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without the types for which Arrow lacks most functions: extensions, and the string views of Polars."""
    kind = cells.type
    if isinstance(kind, pa.UuidType):
        return pa.chunked_array([[value and str(value) for value in cells.to_pylist()]], pa.large_string())
    if isinstance(kind, pa.BaseExtensionType):
        return unwrap(cells.cast(kind.storage_type))
    if pa.types.is_dictionary(kind) and pa.types.is_string_view(kind.value_type):
        return cells.cast(pa.dictionary(pa.int32(), pa.large_string()))
    return cells.cast(pa.large_string()) if pa.types.is_string_view(kind) else cells


def factorise(column: pa.Array | pa.ChunkedArray) -> tuple[list[Any], Ints]:
    """The distinct values, with None last, and each row's place among them. Some may be in no row."""
    coded = unwrap(column).dictionary_encode()
    coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
    values = [*coded.dictionary.to_pylist(), None]
    return values, coded.indices.cast(pa.int64()).fill_null(len(values) - 1).to_numpy()
