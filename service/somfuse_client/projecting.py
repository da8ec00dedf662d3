"""Rows of any number, sent in parts that the service takes."""

import io
from collections.abc import Callable

import httpx
import pyarrow as pa
import pyarrow.compute as pc

from somfuse_client import frames
from somfuse_client.connection import Connection, Json, Problem, address
from somfuse_client.frames import Frame

PART_ROWS, PART_BYTES = 50_000, 32 << 20


def project(connection: Connection, ref: str, rows: Frame, query: Json) -> Frame:
    return _ask(connection, ref, "project", rows, query, _read_arrow)


def find_neighbours(connection: Connection, ref: str, rows: Frame, query: Json) -> Frame:
    schema = pa.schema({"row_numbers": pa.list_(pa.int64()), "distances": pa.list_(pa.float64())})
    return _ask(connection, ref, "neighbours", rows, query, lambda response: pa.table(response.json(), schema))


def _ask(
    connection: Connection, ref: str, route: str, rows: Frame, query: Json, read: Callable[[httpx.Response], pa.Table]
) -> Frame:
    table, overlap, order = frames.to_arrow(rows), 0, None
    size = max(1, min(PART_ROWS, PART_BYTES * len(table) // max(table.nbytes, 1)))
    if len(table) > size:
        # An empty projection tells the window, and the version, which stays even if an alias moves meanwhile.
        about = _read_arrow(_post(connection, ref, "project", table.slice(0, 0), {})).schema.metadata
        ref, overlap = about[b"map_id"].decode(), int(about[b"window"]) - 1
        if overlap and (keys := _sort_keys(table, about[b"series"].decode(), about[b"time"].decode())):
            order = pc.sort_indices(pa.table(keys), [(name, "ascending") for name in keys])  # stable
            table = table.take(order)

    parts = []
    with connection.show_progress("Projecting", len(table)) as bar:
        for start in range(0, max(len(table), 1), size):
            first = max(start - overlap, 0)
            try:
                answer = read(_post(connection, ref, route, table[first : start + size], query))
            except Problem as problem:
                if first or order is not None:
                    sorting = "" if order is None else f", once the table is sorted by {' and '.join(map(repr, keys))}"
                    problem.add_note(f"The table went in parts. Row 1 of this one is its row {first + 1:,}{sorting}.")
                raise
            parts.append(answer[start - first :])
            bar.update(len(parts[-1]))

    frames.warn((note for part in parts for note in frames.notes_of(part)), stacklevel=5)
    results = pa.concat_tables(parts, promote_options="permissive")
    kind = frames.kind_of(rows, connection.frames)
    frame = frames.from_arrow(results if order is None else results.take(pc.sort_indices(order)), kind)
    return frame.set_axis(rows.index) if frames.kind_of(rows, "arrow") == "pandas" else frame


def _sort_keys(table: pa.Table, series: str, time: str) -> dict[str, pa.ChunkedArray]:
    """As the service orders one request. It ignores the times of series that it cannot tell apart."""
    keys = {series: table[series].cast(pa.string())} if series in table.column_names else {}
    if time in table.column_names and (keys or not series):
        keys[time] = table[time].cast(getattr(table[time].type, "value_type", table[time].type))
    return keys


def _post(connection: Connection, ref: str, route: str, table: pa.Table, query: Json) -> httpx.Response:
    frames.write_ipc(table, body := io.BytesIO())
    accept = {"Accept": "application/vnd.apache.arrow.stream"}
    return connection.send("POST", address("maps", ref, route), query, content=body.getvalue(), headers=accept)


def _read_arrow(response: httpx.Response) -> pa.Table:
    return pa.ipc.open_stream(response.content).read_all()
