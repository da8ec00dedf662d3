"""Routes that take a map out of the service, and bring one in."""

import asyncio
import os
import re
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from somfuse._util.limits import MAX_UNITS
from somfuse._util.messages import format_list
from somfuse.clustering.clusters import AUTO
from somfuse.errors import InputError
from somfuse.export import document
from somfuse.export.cod import from_cod, to_cod
from somfuse.model import Model
from somfuse_service.datasets.downloads import FILE, attachment
from somfuse_service.datasets.receiving import received
from somfuse_service.db.engine import Database
from somfuse_service.errors import TooLarge
from somfuse_service.http import access, idempotency, parsing
from somfuse_service.http.dependencies import AppDatabase, AppSettings
from somfuse_service.maps import clusterings, names, repository
from somfuse_service.maps.catalog import ClusteredMap
from somfuse_service.maps.models import MapRow
from somfuse_service.maps.names import Name
from somfuse_service.maps.schemas import MapInfo

router = APIRouter(prefix="/maps", tags=["maps"])

_IMPORTER, _MEMORY_PER_BYTE = ThreadPoolExecutor(1, "import"), 10
_MEDIA_TYPES = {"json": "application/json", "cod": "text/plain", "onnx": "application/octet-stream"}
_FILE = {"schema": FILE, "example": "2 rect 2 1 gaussian\n0 0\n1 1\n"}


@router.get(
    "/{ref}/export",
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type in _MEDIA_TYPES.values()}}},
)
@access.read
def export_map(stored: ClusteredMap, format: Literal["json", "cod", "onnx"] = "json") -> Response:
    """`json` holds all of the map. SOM_PAK's `cod` and `onnx` hold less, and refuse a map that they would get wrong.
    `clustering` is the one that an ONNX model gives."""
    with stored.database.reading() as session:
        model = clusterings.attach(session, stored.id, stored.model)
    if format == "onnx":
        from somfuse.export.onnx import to_onnx  # slow to import

        content = to_onnx(model, stored.clustering)
    else:
        content = to_cod(model) if format == "cod" else document.to_json(model)
    file_name = f"{stored.name}-v{stored.version}.{format}"
    return Response(content, media_type=_MEDIA_TYPES[format], headers=attachment(file_name))


@router.post(
    "/import",
    status_code=201,
    response_model=MapInfo,
    openapi_extra={"requestBody": {"required": True, "content": {"application/octet-stream": _FILE}}},
)
@access.upload
async def import_map(
    request: Request,
    database: AppDatabase,
    settings: AppSettings,
    name: Annotated[Name | None, Query(description="The file's, or else `imported`, by default")] = None,
    idempotency_key: idempotency.Key = None,
) -> MapRow:
    """The body is an exported `json` map or a SOM_PAK `cod` file, as it is or as the multipart `file`."""
    async with received(request) as [(file_name, file)]:
        if file.seek(0, os.SEEK_END) > (most := settings.job_memory_bytes // _MEMORY_PER_BYTE):
            raise TooLarge(f"There is memory to import {most:,} bytes. SOMFUSE_JOB_MEMORY_BYTES sets how much.")
        name = name or names.nearest(file_name or "imported")
        return await asyncio.wrap_future(_IMPORTER.submit(_import, database, file, name, idempotency_key))


def _parse(text: bytes) -> Model:
    if re.match(rb"\s*\{", text):
        return document.from_document(parsing.loads(text, "values", room=4))
    if text.count(b"\n") + text.count(b"\r") > 10 * MAX_UNITS:
        raise InputError(f"This is not a SOM_PAK codebook, which has a line for each of at most {MAX_UNITS:,} units.")
    return from_cod(text)


def _import(database: Database, file: IO[bytes], name: str, key: str | None) -> MapRow:
    attempt = idempotency.Attempt.of(key, name, [("", file)])
    file.seek(0)
    model = _parse(file.read())
    if unusable := [given for given in model.clusterings if given == AUTO or given != names.nearest(given)]:
        raise InputError(
            f"The map has a clustering named {format_list(unusable)}, which an address cannot hold. Rename it."
        )
    with database.writing() as session:
        if earlier := attempt.find_earlier(session, MapRow):
            return earlier
        attempt.mark(made := repository.add(session, model, name))
    return made
