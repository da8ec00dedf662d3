"""Uploading, listing, downloading and deleting datasets."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Annotated, Literal

import pyarrow as pa
from fastapi import APIRouter, Query, Request, Response
from pydantic import Field
from starlette.requests import ClientDisconnect

from somfuse._util.limits import MAX_FILES
from somfuse._util.messages import format_list
from somfuse.errors import InputError
from somfuse.io.reading import Overrides, Reading, stacking
from somfuse.preprocessing.options import Columns
from somfuse.schema import roles
from somfuse_service.datasets import downloads, repository, uploads, writing
from somfuse_service.datasets.downloads import FILE, Download
from somfuse_service.datasets.models import DatasetRow
from somfuse_service.datasets.receiving import received, watch_client
from somfuse_service.datasets.repository import StoredTable
from somfuse_service.datasets.schemas import Concat, Dataset, Roles, Rows
from somfuse_service.errors import NotFound
from somfuse_service.http import access, idempotency
from somfuse_service.http.dependencies import AppDatabase, AppSettings
from somfuse_service.http.paging import Page, Paging
from somfuse_service.http.responses import json_response

READERS_AT_ONCE = 4
READERS = ThreadPoolExecutor(READERS_AT_ONCE, "upload")
"""So few uploads are read at once, which bounds their memory. The others wait on disk."""
PAGE_ROWS, MAX_PAGE_ROWS, MAX_PAGE_CELLS = 100, 100_000, 5_000_000
EXAMPLE = "age,income,channel\n23,19000,app\n25,21500,app\n41,62000,web\n44,,web\n68,33000,store\n71,30500,store\n"
BODY = {
    "required": True,
    "content": {
        "text/csv": {"schema": {"type": "string"}, "example": EXAMPLE},
        "application/octet-stream": {"schema": FILE},
        "multipart/form-data": {
            "schema": {"type": "object", "properties": {"file": {"type": "array", "items": FILE}}, "required": ["file"]}
        },
    },
}


class UploadQuery(Overrides):
    name: str | None = Field(default=None, max_length=200)
    """The dataset's name. Without one it takes its file's, or else its id."""


router = APIRouter(prefix="/datasets", tags=["Datasets"])


@router.post("", status_code=201, response_model=Dataset, openapi_extra={"requestBody": BODY})
@access.upload
async def upload_dataset(
    request: Request,
    response: Response,
    query: Annotated[UploadQuery, Query()],
    database: AppDatabase,
    settings: AppSettings,
    idempotency_key: idempotency.Key = None,
) -> DatasetRow:
    """Store a table: CSV or other delimited text, xlsx, xls, ods, Parquet, Arrow, JSON, JSON Lines, `.npy`, FCS, ARFF
    or SOM_PAK, gzipped or not. Several files, or a zip of them, are stacked. The format and layout are recognised
    from the bytes; a refusal names the override to set."""
    overrides = Overrides(**query.model_dump(exclude={"name"}))
    # Together, the readers may take as much memory as the jobs.
    limits = {"most_memory": settings.job_memory_bytes // READERS_AT_ONCE}

    def store(files: uploads.Files, is_wanted: Callable[[], bool]) -> DatasetRow:
        if not is_wanted():
            raise ClientDisconnect
        attempt, notes = idempotency.Attempt.of(idempotency_key, query, files), list[str]()
        with database.reading() as session:
            if earlier := attempt.find_earlier(session, DatasetRow):
                return earlier
        tables = uploads.read_upload(files, overrides, settings.max_upload_bytes, notes, is_wanted=is_wanted, **limits)
        with closing(tables):
            pending = writing.write(database, tables)
        with database.writing() as session:
            if earlier := attempt.find_earlier(session, DatasetRow):  # it overtook this one, which is swept away
                return earlier
            attempt.mark(dataset := pending.publish(session, query.name or files[0][0], notes))
        return dataset

    async with received(request, MAX_FILES) as files, watch_client(request) as is_wanted:
        dataset = await asyncio.wrap_future(READERS.submit(store, files, is_wanted))
    response.headers["Location"] = f"{request.url.path}/{dataset.id}"
    return dataset


@router.post("/concat", status_code=201, response_model=Dataset)
@access.admin
def concat_datasets(body: Concat, request: Request, response: Response, database: AppDatabase) -> DatasetRow:
    """A new dataset of the parts' rows, stacked by column name. The parts may be deleted afterwards."""
    parts = []
    for part in body.parts:
        try:
            table = StoredTable(database, part.dataset_id)
        except NotFound as error:  # named in the body, not in the address
            raise InputError(error.detail) from None
        reading = Reading(table.schema, table.rows, table.dataset.notes, table.dataset.empty, table.chunks)
        parts.append(stacking.Part(table.dataset.name, reading, part.values))
    reading = stacking.stack(parts, "dataset")
    pending = writing.write(database, reading.tables())
    with database.writing() as session:
        dataset = pending.publish(session, body.name, reading.notes)
    response.headers["Location"] = request.url.path.removesuffix("concat") + dataset.id
    return dataset


@router.get("", response_model=Page[Dataset])
@access.read
def list_datasets(window: Paging) -> object:
    return window.of(DatasetRow, visible=True)


@router.get("/{dataset_id}", response_model=Dataset)
@access.read
def get_dataset(dataset_id: str, database: AppDatabase) -> DatasetRow:
    with database.reading() as session:
        return repository.get(session, dataset_id)


@router.delete("/{dataset_id}", status_code=204)
@access.admin
def delete_dataset(dataset_id: str, database: AppDatabase) -> None:
    """Its maps keep working. Refused while a job needs it."""
    repository.delete(database, dataset_id)


@router.get("/{dataset_id}/roles")
@access.read
def get_roles(dataset_id: str, database: AppDatabase) -> Roles:
    """The role that each column gets in a map whose spec names none."""
    stored = StoredTable(database, dataset_id)
    table = stored.load(roles.JUDGED_ROWS)
    if {name for name in table.column_names if table[name].null_count == len(table)} - stored.dataset.empty:
        table = stored.load()
    columns, notes = roles.assign(table, Columns())
    return Roles(columns=columns, notes=list(notes))


@router.get("/{dataset_id}/rows", response_model=Rows, responses={200: {"content": downloads.CONTENT}})
@access.read
def get_rows(
    request: Request,
    dataset_id: str,
    database: AppDatabase,
    format: Literal["json", "csv", "parquet"] = "json",
    offset: Annotated[int, Query(ge=0, description="The page's first row, from 0")] = 0,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE_ROWS, description="The most rows in the page")] = PAGE_ROWS,
    column: Annotated[list[str] | None, Query(description="A column to give, in place of all. Repeatable")] = None,
    row: Annotated[list[int] | None, Query(description="A row to give, from 0, in place of a page. Repeatable")] = None,
) -> Response:
    """JSON is a page. CSV and Parquet stream the whole table."""
    stored = StoredTable(database, dataset_id)
    dataset, known = stored.dataset, dict(zip(stored.schema.names, stored.schema.types, strict=True))
    if unknown := [name for name in column or [] if name not in known]:
        raise InputError(f"column: the dataset has no {format_list(unknown)}. It has {format_list(known, 30)}.")
    names = list(dict.fromkeys(column)) if column else None
    if row and {"offset", "limit"} & request.query_params.keys():
        raise InputError("row: it takes the place of offset and limit. Leave those out.")
    if row and not 0 <= min(row) <= max(row) < dataset.rows:
        raise InputError(f"row: the dataset's rows run from 0 to {dataset.rows - 1}.")
    if format != "json":
        if paging := sorted({"offset", "limit", "row"} & request.query_params.keys()):
            raise InputError(f"{paging[0]}: only JSON comes in pages, and {format} is the whole table. Leave it out.")
        return Download(stored.chunks(names), dataset.name.removesuffix(".csv"), format)
    width = sum(getattr(known[name], "list_size", 1) for name in names or known)
    if (len(row) if row else min(limit, dataset.rows - offset)) * width > MAX_PAGE_CELLS:
        raise InputError(f"limit: a page holds at most {MAX_PAGE_CELLS:,} cells. Ask for fewer rows, or for Parquet.")
    tables = [stored.take(row, names)] if row else list(stored.chunks(names, offset, offset + limit))
    columns = downloads.as_columns(pa.concat_tables(tables)) if tables else {name: [] for name in names or known}
    return json_response({"columns": columns, "rows": dataset.rows})
