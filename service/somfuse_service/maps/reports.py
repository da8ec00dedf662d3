"""Routes for what a map says about groups of rows: summaries, examples, and the rows on a unit."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel

from somfuse.clustering.clusters import AUTO
from somfuse.export.report import report
from somfuse.prediction.projection import FALSE_ALARM_RATE
from somfuse.reports.aggregate import Aggregates, Aggregation
from somfuse.reports.examples import Examples, examples
from somfuse.reports.summary import TableSummary, summarise
from somfuse_service.datasets import downloads
from somfuse_service.http import access
from somfuse_service.http.responses import json_response, to_json
from somfuse_service.maps import unit_rows
from somfuse_service.maps.asking import MOST_NOTES, FalseAlarmRate
from somfuse_service.maps.catalog import AppCatalog, ClusteredMap, FoundMap
from somfuse_service.maps.names import Id, Name
from somfuse_service.maps.schemas import Cell, DatasetId, Ref, UnitRows, path_like

router = APIRouter(prefix="/maps/{ref}", tags=["maps"])

_SELF_CONTAINED = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class AggregateQuery(Aggregation):
    dataset_id: Id | None = None
    """By default, the dataset that the map was trained on."""
    clustering: Name | None = None
    format: Literal["json", "csv", "parquet"] = "json"


class Aggregated(BaseModel):
    columns: dict[str, list[Cell]]
    notes: list[str]


@router.get("/summary")
@access.read
def get_summary(
    stored: ClusteredMap,
    dataset_id: DatasetId = None,
    by: Annotated[str | None, Query(description="The column whose values make the groups")] = None,
    false_alarm_rate: FalseAlarmRate = FALSE_ALARM_RATE,
) -> TableSummary:
    """For each group of a dataset's rows: its share in each cluster, mean distance, anomaly rate and drift."""
    return summarise(stored.model, stored.chunks(dataset_id, by), by, stored.clustering, false_alarm_rate)


@router.get("/aggregate", response_model=Aggregated, responses={200: {"content": downloads.CONTENT}})
@access.read
def get_aggregate(ref: Ref, query: Annotated[AggregateQuery, Query()], catalog: AppCatalog) -> Response:
    """Any columns of a dataset, for each cluster or unit within each group of its rows."""
    stored = catalog.find(ref, query.clustering)
    tables = stored.chunks(query.dataset_id, *query.by, *query.column)
    found = Aggregates(stored.model, tables, stored.clustering, query)
    table, notes = found.table(), list(found.notes)[:MOST_NOTES]
    if query.format == "json":
        return json_response({"columns": downloads.as_columns(table), "notes": notes})
    table = table.replace_schema_metadata({"notes": to_json(notes)})
    return downloads.Download([table], f"{stored.name} by {query.per}", query.format)


@router.get("/clusterings/{name}/examples")
@access.read
def get_examples(
    ref: Ref,
    name: Annotated[Name, path_like(AUTO)],
    catalog: AppCatalog,
    dataset_id: DatasetId = None,
    text: Annotated[str | None, Query(description="The column of text to take `words` from")] = None,
    limit: Annotated[int, Query(ge=1, le=100, description="The most rows for each cluster")] = 5,
) -> Examples:
    """Each cluster's most typical rows, and the words that most set it apart."""
    stored = catalog.find(ref, name)
    return examples(stored.model, stored.chunks(dataset_id, text), stored.clustering, text, limit)


@router.get("/report", response_class=HTMLResponse)
@access.read
def get_report(
    stored: ClusteredMap,
    dataset_id: DatasetId = None,
    column: Annotated[
        list[str] | None, Query(description="An outcome. By default, those that are not features")
    ] = None,
) -> Response:
    """One self-contained, printable page: the map, each cluster's size, stability, traits and outcomes, and more."""
    tables = stored.table(dataset_id).chunks() if dataset_id or column or stored.count_own_rows() else None
    page = report(stored.model, tables, stored.clustering, column or (), f"{stored.name}, version {stored.version}")
    return HTMLResponse(page, headers={"Content-Security-Policy": _SELF_CONTAINED})


@router.get("/units/{unit}/rows", response_model=UnitRows)
@access.read
def get_unit_rows(
    stored: FoundMap,
    unit: Annotated[int, path_like(0, ge=0)],
    dataset_id: DatasetId = None,
    cursor: Annotated[str, Query(pattern="^[0-9]{1,15}$", description="`next` of the page before")] = "0",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Response:
    """The rows of a dataset that land on one unit, in the dataset's order."""
    return json_response(unit_rows.page(stored.model, unit, stored.table(dataset_id), int(cursor), limit))
