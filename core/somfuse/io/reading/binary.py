"""Parquet, Arrow and .npy, which state their columns' types."""

import io
import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import IO, Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from somfuse._util.parsing import unwrap
from somfuse.errors import InputError
from somfuse.io import hints
from somfuse.io.reading.source import Source, piece_bytes, start_of

NPY, ARROW_FILE, ARROW_STREAM = b"\x93NUMPY", b"ARROW1\0\0", b"\xff\xff\xff\xff"
FIRST_ROWS, MOST_ROWS = 64, 1 << 16
NpyHeader = tuple[tuple[int, ...], Literal["C", "F"], np.dtype]


def read_parquet(source: Source) -> Iterator[pa.Table]:
    file = pq.ParquetFile(source.file, buffer_size=1 << 20, pre_buffer=False, coerce_int96_timestamp_unit="us")
    first = next(file.iter_batches(FIRST_ROWS), None)
    rows = piece_bytes(len(file.schema_arrow)) * FIRST_ROWS // max(_size(first) if first else 0, 1)
    return _gather(file.iter_batches(min(max(rows, 1), MOST_ROWS)), file.schema_arrow)


def read_arrow(source: Source) -> Iterator[pa.Table]:
    if start_of(source.file, len(ARROW_FILE)) == ARROW_FILE:
        reader = pa.ipc.open_file(source.file)
        return _gather(map(reader.get_batch, range(reader.num_record_batches)), reader.schema)
    return _gather(reader := pa.ipc.open_stream(source.file), reader.schema)


def _size(batch: pa.RecordBatch) -> int:
    """Without dictionaries, which batches share."""
    return sum(getattr(cells, "indices", cells).nbytes for cells in batch.columns)


def _gather(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.Table]:
    held, size = [], 0
    for batch in batches:
        batch.validate(full=True)
        held.append(batch)
        if 2 * (size := size + _size(batch)) >= piece_bytes(len(schema)):
            yield declare(pa.Table.from_batches(held, schema))
            held, size = [], 0
    yield declare(pa.Table.from_batches(held, schema))


def declare(table: pa.Table) -> pa.Table:
    """With structs as columns such as `address.city`, and with what pandas says of its index and its categories."""
    pandas = table.schema.pandas_metadata or {}
    categories = {c.get("field_name") for c in pandas.get("columns", ()) if c.get("pandas_type") == "categorical"}
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    fields, columns = [], []
    for field, cells in zip(table.schema, map(unwrap, table.columns), strict=True):
        if field.name in categories:
            cells = cells.dictionary_encode()
        elif cells.type == pa.string():
            cells = cells.cast(pa.large_string())  # plain strings stand for cells whose type is yet to be found
        metadata = {hints.ROLE: hints.INDEX} if field.name.startswith("__index_level_") else field.metadata
        fields.append(pa.field(field.name, cells.type, metadata=metadata))
        columns.append(cells)
    return pa.table(columns, pa.schema(fields))


def read_npy_header(file: IO[bytes]) -> NpyHeader:
    version = file.read(8)[6:7]
    length = file.read(2 if version == b"\x01" else 4)
    return _parse_npy_header(version, length + file.read(min(int.from_bytes(length, "little"), 1 << 22)))


@lru_cache(16)  # parsing takes longer than projecting a row
def _parse_npy_header(version: bytes, header: bytes) -> NpyHeader:
    parse = np.lib.format.read_array_header_1_0 if version == b"\x01" else np.lib.format.read_array_header_2_0
    shape, by_column, dtype = parse(io.BytesIO(header), max_header_size=len(header))
    if version == b"\x03" and dtype.names:  # version 2, but for names in UTF-8
        dtype.names = tuple(name.encode("latin-1").decode() for name in dtype.names)
    kinds = [dtype[name] for name in dtype.names] if dtype.names else [dtype]
    if any(kind.kind not in "biufUSMm" or not kind.itemsize for kind in kinds):
        raise InputError(f"The array holds {dtype!s:.200}. Save numbers, booleans, strings or dates.")
    if len(shape) not in ((1,) if dtype.names else (1, 2)) or min(shape) < 0:
        raise InputError(f"The array has the shape {shape}. Reshape it to rows by columns.")
    return shape, "F" if by_column else "C", dtype


def read_npy(source: Source) -> Iterator[pa.Table]:
    shape, order, dtype = read_npy_header(source.file)
    rows, width, origin = shape[0], math.prod(shape[1:]), source.file.tell()

    def values(first: int, count: int) -> np.ndarray:
        source.file.seek(origin + first * dtype.itemsize)
        return np.frombuffer(source.file.read(count * dtype.itemsize), dtype, count)

    step = max(1, piece_bytes(width) // max(1, width * dtype.itemsize))
    for start in range(0, rows if width else 0, step):
        count = min(step, rows - start)
        if order == "F" and width > 1:
            columns = [values(column * rows + start, count) for column in range(width)]
        else:
            block = values(start * width, count * width)
            columns = [block[name] for name in dtype.names] if dtype.names else list(block.reshape(count, width).T)
        yield declare(pa.table(list(map(from_numpy, columns)), names=list(dtype.names or [""] * width)))


def from_numpy(column: np.ndarray) -> pa.Array:
    is_moment = column.dtype.kind in "Mm" and column.dtype != "M8[D]"
    return pa.array(column.astype(f"{column.dtype.kind}8[us]" if is_moment else column.dtype.newbyteorder("=")))
