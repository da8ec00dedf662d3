"""Tables as compressed Parquet chunks, each small enough for a short transaction."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from somfuse._util.parsing import as_matrix, is_vector

VECTOR = b"somfuse.vector"
CHUNK_BYTES = 16 << 20
CHUNK_BYTES_PER_COLUMN = 4 << 10  # Parquet's cost per column would swamp a wide chunk of few rows
_TRIED_ROWS, _MOST_DISTINCT = 256, 0.95


def parquet_options(table: pa.Table) -> dict[str, Any]:
    """The fastest to write and to load of those measured. The small limit soon ends a dictionary that does not pay."""
    repeating = [name for name, column in zip(table.column_names, table.columns, strict=True) if _repeats(column)]
    return {"use_dictionary": repeating, "dictionary_pagesize_limit": 32 << 10, "write_statistics": False}


def split(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    for table in tables:
        size = max(CHUNK_BYTES, CHUNK_BYTES_PER_COLUMN * table.num_columns)
        step = max(1, size * table.num_rows // max(1, table.nbytes))
        for start in range(0, table.num_rows, step):
            yield table.slice(start, step)


def encode(table: pa.Table) -> bytes:
    for at, field in enumerate(table.schema):
        if is_vector(field.type):  # as one value for each row, since Parquet's lists cost time for each number
            metadata = (field.metadata or {}) | {VECTOR: str(field.type.value_type)}
            packed = pa.binary(field.type.list_size * field.type.value_type.byte_width)
            matrix = pa.py_buffer(np.ascontiguousarray(as_matrix(table[at], field.type.list_size)))
            cells = pa.Array.from_buffers(packed, len(table), [_validity(table[at]), matrix])
            table = table.set_column(at, pa.field(field.name, packed, metadata=metadata), cells)
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="lz4", **parquet_options(table))
    return sink.getvalue().to_pybytes()


def decode(parquet: bytes, columns: Sequence[str] | None = None) -> pa.Table:
    file = pq.ParquetFile(pa.py_buffer(parquet))
    # Parquet takes "a" to mean "a.b" as well.
    table = file.read() if columns is None else file.read(list(columns)).select(list(columns))
    for at, field in enumerate(table.schema):
        if pa.types.is_fixed_size_binary(field.type):
            cells, metadata = table[at].combine_chunks(), field.metadata
            kind = pa.type_for_alias(metadata.pop(VECTOR).decode())
            width = field.type.byte_width // kind.byte_width
            values = pa.Array.from_buffers(kind, len(cells) * width, [None, cells.buffers()[1]])
            vectors = pa.Array.from_buffers(pa.list_(kind, width), len(cells), [_validity(cells)], children=[values])
            table = table.set_column(at, pa.field(field.name, vectors.type, metadata=metadata), vectors)
    return table


def _repeats(column: pa.ChunkedArray) -> bool:
    """Whether a dictionary may pay. For distinct numbers it takes more room, and ten times as long to write."""
    if not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        return True
    return len((first := column[:_TRIED_ROWS]).unique()) <= _MOST_DISTINCT * len(first)


def _validity(cells: pa.Array | pa.ChunkedArray) -> pa.Buffer | None:
    return pa.py_buffer(np.packbits(np.asarray(cells.is_valid()), bitorder="little")) if cells.null_count else None
