"""Plots of maps and studies, drawn by the library."""

from collections.abc import Iterator
from typing import Annotated, Any

import pyarrow as pa
from fastapi import APIRouter, Query, Response

from somfuse import plots
from somfuse.plots.options import DOTTED, Format, Kind, MapPlot, StudyPlot, check_options
from somfuse.study import StudyResult
from somfuse_service.http import access
from somfuse_service.http.dependencies import AppDatabase
from somfuse_service.maps.catalog import AppCatalog
from somfuse_service.maps.names import Id, Name
from somfuse_service.maps.schemas import Ref
from somfuse_service.maps.stored import Stored
from somfuse_service.studies.routes import get_study

_MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png"}
_PICTURE: dict[int | str, dict[str, Any]] = {200: {"content": {media: {} for media in _MEDIA_TYPES.values()}}}
_HEADERS = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}

router = APIRouter(tags=["plots"], default_response_class=Response, responses=_PICTURE)


class MapQuery(MapPlot):
    clustering: Name | None = None
    """The clustering to draw, and to colour rows by where there are no labels."""
    dataset_id: Id | None = None
    """The rows to draw. By default the map's own, or unit means once those are gone."""


@router.get("/maps/{ref}/plots/{kind}.{format}")
@access.read
def plot_map(
    ref: Ref, kind: Kind, format: Format, query: Annotated[MapQuery, Query()], catalog: AppCatalog
) -> Response:
    """A picture of the map. `columns` and `page` choose among the columns of `components`."""
    given = query.model_dump(exclude_defaults=True)
    check_options(kind, given)
    stored = catalog.find(ref, query.clustering)
    table = _rows_to_draw(stored, kind, query)
    options = {name: value for name, value in given.items() if name in MapPlot.model_fields}
    figure = plots.draw(stored.model, kind, stored.clustering, table, **options)
    return _picture(plots.render(figure, format), format)


@router.get("/studies/{study_id}/plots/curves.{format}")
@access.read
def plot_study(study_id: str, format: Format, query: Annotated[StudyPlot, Query()], database: AppDatabase) -> Response:
    """The study's measures against ensemble size."""
    study = get_study(study_id, database)
    figure = plots.draw_study(StudyResult(table=study.table, notes=study.notes), **dict(query))
    return _picture(plots.render(figure, format), format)


def _rows_to_draw(stored: Stored, kind: Kind, query: MapQuery) -> Iterator[pa.Table] | None:
    beyond_features = kind == "components" and set(query.columns) - set(stored.model.encoding.features)
    if query.dataset_id or ((kind in DOTTED or beyond_features) and stored.count_own_rows()):
        return stored.chunks(query.dataset_id, *query.columns, query.colour, query.time, query.by)
    return None


def _picture(file: bytes, format: Format) -> Response:
    return Response(file, headers=_HEADERS, media_type=_MEDIA_TYPES[format])
