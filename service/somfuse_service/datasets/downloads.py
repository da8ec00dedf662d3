"""Tables as JSON columns, or as CSV or Parquet a chunk at a time."""

import io
from collections.abc import Generator, Iterable
from typing import Any
from urllib.parse import quote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from starlette.concurrency import run_in_threadpool
from starlette.responses import StreamingResponse

from somfuse._util import threads
from somfuse.io.frames import split_vectors
from somfuse.io.reading.column import by_value
from somfuse_service.datasets.chunks import parquet_options

FORMULA = r"^([\t\r\n]|\s*[-=+@＝＋－＠])"
MEDIA_TYPES = {"csv": "text/csv", "parquet": "application/vnd.apache.parquet"}
FILE = {"type": "string", "format": "binary"}
CONTENT = {media_type: {"schema": FILE} for media_type in MEDIA_TYPES.values()}
"""Of a `Download`, for the OpenAPI document."""


class Download(StreamingResponse):
    """Lets go of its threads and chunks as soon as the client leaves."""

    def __init__(self, tables: Iterable[pa.Table], name: str, format: str) -> None:
        self._blocks = as_csv(tables) if format == "csv" else as_parquet(tables)
        super().__init__(self._blocks, headers=attachment(f"{name}.{format}"), media_type=MEDIA_TYPES[format])

    async def __call__(self, *connection: Any) -> None:
        try:
            await super().__call__(*connection)
        finally:
            await run_in_threadpool(self._blocks.close)


def attachment(file_name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(file_name, safe='')}"}


def as_columns(table: pa.Table) -> dict[str, list[Any]]:
    return {
        name: _as_iso(column, "T").to_pylist() for name, column in zip(table.column_names, table.columns, strict=True)
    }


def as_csv(tables: Iterable[pa.Table]) -> Generator[bytes]:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front, which keeps it text."""

    def written(numbered: tuple[int, pa.Table]) -> bytes:
        index, table = numbered
        table = split_vectors(table, table.column_names)
        names = _defused(pa.array(table.column_names)).to_pylist()
        columns = [_for_spreadsheets(cells.combine_chunks()) for cells in table.columns]
        sink = io.BytesIO()
        pyarrow.csv.write_csv(pa.table(columns, names=names), sink, pyarrow.csv.WriteOptions(include_header=not index))
        return sink.getvalue()

    return threads.stream(written, enumerate(tables))


def _for_spreadsheets(cells: pa.Array) -> pa.Array:
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    return by_value(_defused, cells) if kind in (pa.string(), pa.large_string()) else _as_iso(cells, " ")


def _as_iso(cells: pa.Array, between: str) -> pa.Array:
    """Dates and times as text, in UTC if they have a zone. Other columns stay as they are."""
    if not pa.types.is_temporal(cells.type):
        return cells
    if getattr(cells.type, "tz", None):
        cells = cells.cast(pa.timestamp("us", "UTC"))
    return pc.replace_substring(pc.replace_substring(cells.cast(pa.string()), ".000000", ""), " ", between)


def _defused(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, FORMULA, r"'\1", max_replacements=1)


def as_parquet(tables: Iterable[pa.Table]) -> Generator[bytes]:
    sink, writer = io.BytesIO(), None

    def written() -> bytes:
        data = sink.getvalue()
        sink.seek(0)
        sink.truncate()
        return data

    for table in threads.prefetch(tables):
        writer = writer or pq.ParquetWriter(sink, table.schema, compression="snappy", **parquet_options(table))
        writer.write_table(table)
        yield written()
    if writer:
        writer.close()
        yield written()
