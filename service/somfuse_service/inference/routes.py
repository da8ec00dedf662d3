"""Rows in, and their results or their nearest rows out."""

from functools import lru_cache
from typing import Annotated

import numpy as np
import pyarrow as pa
from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, Field
from starlette.datastructures import QueryParams

from somfuse.prediction.projection import Projection, concatenate
from somfuse.preprocessing.series import History
from somfuse.reports.neighbours import MAX_K, nearest_rows
from somfuse_service.datasets.downloads import FILE
from somfuse_service.http import access, problems
from somfuse_service.http.responses import by_column, json_response, to_json
from somfuse_service.http.routing import PlainRoute, receive_body
from somfuse_service.inference import bodies
from somfuse_service.inference.bodies import RowsToProject, read_rows
from somfuse_service.maps.asking import Asked
from somfuse_service.maps.catalog import FoundMap
from somfuse_service.maps.schemas import EXAMPLE_ROW, Cell, DatasetId, Ref
from somfuse_service.maps.stored import Stored

ARROW = "application/vnd.apache.arrow.stream"
_ROWS_BODY = {
    "required": True,
    "content": {
        "application/json": {
            "schema": {"$ref": "#/components/schemas/RowsToProject"},
            "example": {"rows": [EXAMPLE_ROW]},
        },
        "text/csv": {"schema": {"type": "string"}},
        "application/octet-stream": {"schema": FILE},
    },
}

router = APIRouter(tags=["maps"])
plain_router = APIRouter(prefix="/api/v1", tags=["maps"], responses=problems.RESPONSES, route_class=PlainRoute)


class Projected(BaseModel):
    map_id: str
    results: dict[str, list[Cell]] = Field(description="Each field's value for every row, in the order sent")
    notes: list[str]


def _project_takes(ref: Ref, asked: Annotated[Asked, Query()], rows: RowsToProject) -> None: ...


@plain_router.post(
    "/maps/{ref}/project",
    dependencies=[Depends(_project_takes)],
    response_model=Projected,
    responses={200: {"content": {ARROW: {"schema": FILE}}}},
    openapi_extra={"requestBody": _ROWS_BODY},
)
@access.project
async def project(request: Request) -> Response:
    """Where rows land on the map. The body is JSON, CSV, Arrow IPC or .npy; `Accept` chooses JSON or Arrow back."""
    state = request.app.state
    asked = _asked(request.scope["query_string"])
    stored = await state.catalog.find_cached(request.path_params["ref"], asked.clustering)
    body = await receive_body(request)
    wants_arrow = ARROW.encode() in dict(request.scope["headers"]).get(b"accept", b"")

    def respond() -> Response:
        history, notes = History(), list[str]()
        parts = read_rows(body, stored.model.encoding, notes)
        projection = concatenate([asked.project(stored.model, stored.clustering, rows, history) for rows in parts])
        projection.notes[:0] = notes
        if wants_arrow:
            return _as_arrow(stored, projection)
        results = by_column(projection.results) if history.rows > 1000 else projection.results
        return json_response({"map_id": stored.id, "results": results, "notes": projection.notes})

    return await state.offloader.run(respond, body, stored.model, asked.include)


@lru_cache(maxsize=256)
def _asked(query_string: bytes) -> Asked:
    query = QueryParams(query_string)
    return bodies.validate(Asked, {**query, "include": query.getlist("include")})


def _as_arrow(stored: Stored, projection: Projection) -> Response:
    """With the window, the series and the time, which a caller needs in order to send a long table in parts."""
    about = {"window": str(stored.model.encoding.preprocess.window), "series": stored.model.series or ""}
    about |= {"time": stored.model.time or "", "map_id": stored.id, "notes": to_json(projection.notes).decode()}
    table = projection.table().replace_schema_metadata(about)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return Response(memoryview(sink.getvalue()), media_type=ARROW)


class NearestRows(BaseModel):
    row_numbers: list[list[int]] = Field(description="For each row sent, offsets in the dataset, nearest first")
    distances: list[list[float]] = Field(description="In model space, like a projection's `distance`")


@router.post("/maps/{ref}/neighbours", response_model=NearestRows, openapi_extra={"requestBody": _ROWS_BODY})
@access.search
def find_neighbours(
    stored: FoundMap,
    body: Annotated[bytes, Depends(receive_body)],
    dataset_id: DatasetId = None,
    k: Annotated[int, Query(ge=1, le=MAX_K)] = 10,
) -> Response:
    """For each row of a projection body, the `k` nearest rows of a dataset."""
    encoding = stored.model.encoding
    parts = [np.empty((0, encoding.width), np.float32)]
    for rows in read_rows(body, encoding, []):
        parts.append(encoding.encode(rows, sum(map(len, parts))).matrix)
    found = nearest_rows(stored.model, np.vstack(parts), stored.chunks(dataset_id), k)
    counts = (found.row_numbers >= 0).sum(1)
    lists = {name: [row[:count] for row, count in zip(of, counts, strict=True)] for name, of in found._asdict().items()}
    return json_response(lists)
