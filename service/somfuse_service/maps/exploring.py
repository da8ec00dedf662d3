"""Routes that give just what one view of a map needs, however large the map or the dataset."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Annotated, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from anyio import from_thread
from fastapi import APIRouter, Body, Query, Request, Response
from pydantic import Field, NonNegativeInt

from somfuse._util.arrays import Ints
from somfuse._util.messages import format_list
from somfuse._util.options import Options
from somfuse.errors import InputError
from somfuse.prediction.projection import FALSE_ALARM_RATE, Projection
from somfuse.preprocessing.category import Category
from somfuse.preprocessing.number import Number
from somfuse.preprocessing.options import Columns
from somfuse.preprocessing.series import History
from somfuse.reports.profiles import Trait, traits
from somfuse.reports.scanning import column_of, one_series
from somfuse_service.datasets import downloads
from somfuse_service.http import access
from somfuse_service.http.responses import json_response
from somfuse_service.maps.asking import MOST_NOTES, Asked, FalseAlarmRate, Includes
from somfuse_service.maps.catalog import AppCatalog, ClusteredMap, FoundMap
from somfuse_service.maps.names import Id
from somfuse_service.maps.results import append_results
from somfuse_service.maps.schemas import DatasetId, Ref
from somfuse_service.maps.stored import Stored

MOST_STEPS = 400
_COPIES_TO_SORT = 3

router = APIRouter(prefix="/maps/{ref}", tags=["maps"])


@router.get("/features")
@access.read
def get_features(stored: FoundMap) -> Response:
    """Each feature's `name` and `type`, with a category's `levels` or the `low` and `high` of a number's units."""
    model = stored.model
    ends = np.array([model.map.codebook.min(0), model.map.codebook.max(0)])
    decoded, shares = model.encoding.decode(ends), model.encoding.shares(ends)
    found: list[dict[str, Any]] = [{"name": column.name, "type": column.kind} for column in model.encoding.columns]
    for feature, column in zip(found, model.encoding.columns, strict=True):
        if isinstance(column, Number):
            feature.update(zip(("low", "high"), decoded[column.name], strict=True))
            feature["type"] = "datetime" if column.is_time else "number"
        elif isinstance(column, Category):
            feature["levels"] = list(shares[column.name])
    return json_response({"features": found})


@router.get("/components")
@access.read
def get_components(stored: FoundMap, column: Annotated[list[str] | None, Query()] = None) -> Response:
    """Component planes: for each unit, the `values` of each `column`, or the `shares` of a category's levels. A
    number that has a transform is also given in model space, as `transformed`."""
    model = stored.model
    features = dict(zip(model.encoding.features, model.encoding.columns, strict=True))
    values, shares, transformed = {}, {}, {}
    if unknown := [name for name in column or () if name not in features]:
        raise InputError(f"column: the map has no feature {format_list(unknown)}.")
    for name in column or features:
        part = model.map.codebook[:, model.encoding.span(name)].astype(np.float64)
        if isinstance(feature := features[name], Category):
            shares[name] = feature.shares(part)
        else:
            values[name] = feature.decode(part)
        if isinstance(feature, Number) and feature.transform:
            transformed[name] = part[:, 0]
    return json_response({"values": values, "shares": shares, "transformed": transformed})


class Selection(Options):
    units: set[NonNegativeInt] = Field(min_length=1)


@router.post("/profile")
@access.read
def profile_units(
    stored: FoundMap, selection: Annotated[Selection, Body(examples=[{"units": [0, 1]}])]
) -> dict[Literal["profile"], list[Trait]]:
    """What sets the training rows of some units apart from all. Units with no rows have no profile."""
    model, chosen = stored.model, sorted(selection.units)
    if chosen[-1] >= model.map.units:
        raise InputError(f"units names {chosen[-1]}, but the map's units run from 0 to {model.map.units - 1}.")
    means, weights = model.unit_stats.means[chosen].astype(np.float64), model.unit_stats.weights[chosen]
    return {"profile": traits(model, np.average(means, 0, weights)[None])[0] if weights.any() else []}


class RowsQuery(Asked):
    dataset_id: Id | None = None
    include: Includes = ["cluster"]
    format: Literal["csv", "parquet"] = "csv"


@router.get("/rows", response_class=Response)
@access.read
def get_rows_with_results(ref: Ref, query: Annotated[RowsQuery, Query()], catalog: AppCatalog) -> Response:
    """A whole dataset as a file, with each row's results after its columns. Every cluster has a `cluster_name`, and
    `anomaly` brings the `cause` of those that are anomalies."""
    stored = catalog.find(ref, query.clustering)
    dataset = stored.table(query.dataset_id)
    query.project(stored.model, stored.clustering, dataset.schema.empty_table())
    found = _project(stored, dataset.chunks(), query, {})
    tables = (append_results(table, projection, {}) for table, _, projection in found)
    return downloads.Download(tables, stored.name, query.format)


@router.get("/anomalies")
@access.read
def get_anomalies(
    stored: FoundMap,
    dataset_id: DatasetId = None,
    false_alarm_rate: FalseAlarmRate = FALSE_ALARM_RATE,
    limit: Annotated[int, Query(ge=1, le=1000)] = 200,
) -> Response:
    """The `row_numbers`, `scores` and `causes` of a dataset's worst anomalies, and all counted `by_unit` and
    `by_cause`. `rows` counts those that could be judged, and `notes` says why any could not."""
    asked, notes = Asked(include=["anomaly"], false_alarm_rate=false_alarm_rate), dict[str, None]()
    rows, by_unit, by_cause, worst = 0, np.zeros(stored.model.map.units, int), Counter[str](), list[dict[str, Any]]()
    for _, numbers, projection in _project(stored, stored.chunks(dataset_id), asked, notes):
        found = projection.table().append_column("row", [numbers]).filter(pc.field("is_anomaly"))
        rows += int(np.ma.count(projection.results["is_anomaly"]))
        by_unit += np.bincount(found["unit"], minlength=len(by_unit))
        by_cause.update(found["cause"].to_pylist())
        worst += found.sort_by([("anomaly_score", "descending")])[:limit].to_pylist()
        worst = heapq.nlargest(limit, worst, key=itemgetter("anomaly_score"))
    fields = {"row_numbers": "row", "scores": "anomaly_score", "causes": "cause"}
    listed = {name: [each[field] for each in worst] for name, field in fields.items()}
    counts = {"rows": rows, "by_unit": by_unit, "by_cause": by_cause}
    return json_response(counts | listed | {"notes": list(notes)[:MOST_NOTES]})


@router.get("/timeline")
@access.read
def get_timeline(
    request: Request,
    stored: ClusteredMap,
    dataset_id: DatasetId = None,
    series: Annotated[str | None, Query(description="A value of the map's `series`. By default the first")] = None,
    false_alarm_rate: FalseAlarmRate = FALSE_ALARM_RATE,
) -> Response:
    """One series in up to 400 `steps` of consecutive rows, each with its last `time`, `unit`, `cluster` and `cause`,
    its counts of `rows` and `anomalies`, the highest `score`, and the mean `x`, `y` and `target`."""
    roles = stored.model.spec.columns if stored.model.spec else Columns()
    names, notes = dict[str, None](), dict[str, None]()
    include = ["cluster", "anomaly", "fine", *(["target"] if roles.target else [])]
    asked = Asked(include=include, false_alarm_rate=false_alarm_rate)
    tables = stored.chunks(dataset_id, roles.time, roles.series)
    tables = one_series(tables, roles.series, series, names) if roles.series else tables
    parts = []
    for table, numbers, projection in _project(stored, tables, asked, notes):
        times = column_of(table, roles.time, "columns.time") if roles.time else [numbers]
        results = projection.table().append_column("time", times)
        parts.append(results.filter(pc.field("unit").is_valid() & pc.field("time").is_valid()))
        from_thread.run(request.scope["somfuse.meter"].hold_results, _COPIES_TO_SORT * parts[-1].nbytes)
    found = pa.concat_tables(parts).sort_by("time")
    if not len(found):
        raise InputError("The dataset has no rows of that series with a time and a value.")
    steps = downloads.as_columns(_in_steps(found))
    return json_response({"series": list(names), "steps": steps, "notes": list(notes)[:MOST_NOTES]})


def _in_steps(results: pa.Table) -> pa.Table:
    steps = {
        "time": ("time", "last"),
        "unit": ("unit", "last"),
        "cluster": ("cluster", "last"),
        "rows": ("unit", "count"),
        "anomalies": ("is_anomaly", "sum"),
        "cause": ("cause_text", "last"),
        "score": ("anomaly_score", "max"),
        "x": ("fine_x", "mean"),
        "y": ("fine_y", "mean"),
    } | ({"target": ("target", "mean")} if "target" in results.column_names else {})
    results = results.append_column("cause_text", results["cause"].cast(pa.string()))
    numbered = results.append_column("step", [np.arange(len(results)) * MOST_STEPS // len(results)])
    found = numbered.group_by("step", use_threads=False).aggregate(list(steps.values())).sort_by("step")
    return found.drop_columns("step").rename_columns(list(steps))


def _project(
    stored: Stored, tables: Iterable[pa.Table], asked: Asked, notes: dict[str, None]
) -> Iterator[tuple[pa.Table, Ints, Projection]]:
    """Each table with its rows' numbers and results. Their notes are added to `notes`."""
    model, clustering, history, second_history = stored.model, stored.clustering, History(), History()
    names = np.array([*(name or f"Cluster {number}" for number, name in enumerate(clustering.names)), None])
    for table in tables:
        numbers, found = history.rows + np.arange(len(table)), asked.project(model, clustering, table, history)
        if "cluster" in found.results:
            found.results["cluster_name"] = names[np.ma.filled(found.results["cluster"], -1)]
        if "anomaly" in asked.include and "residuals" not in asked.include:
            # Causes are slow to find, so only anomalies get them, unless a window needs the rows before.
            flagged, causes = np.ma.filled(found.results["is_anomaly"], False), np.full(len(table), None)
            needed = flagged | (model.encoding.preprocess.window > 1)
            explained = Asked(include=["residuals"]).project(model, clustering, table.filter(needed), second_history)
            causes[flagged] = explained.results["cause"][flagged[needed]]
            found.results["cause"] = causes
        notes.update(dict.fromkeys(found.notes))
        yield table, numbers, found
