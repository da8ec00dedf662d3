"""Maps, their units and measures, and their aliases."""

from typing import Annotated

from fastapi import APIRouter, Body, Query, Response

from somfuse.model import Metrics
from somfuse.reports import units
from somfuse_service.errors import NotFound
from somfuse_service.http import access
from somfuse_service.http.dependencies import AppDatabase
from somfuse_service.http.paging import Page, Paging
from somfuse_service.http.responses import json_response
from somfuse_service.maps import repository
from somfuse_service.maps.catalog import FoundMap
from somfuse_service.maps.models import MapRow
from somfuse_service.maps.names import AliasName, Name, normal
from somfuse_service.maps.schemas import EXAMPLE_NAME, Alias, AliasTarget, MapInfo, Ref, UnitTable, path_like

router = APIRouter(prefix="/maps", tags=["maps"])

MapName = Annotated[Name, path_like(EXAMPLE_NAME)]
AliasInPath = Annotated[AliasName, path_like("live")]


@router.get("", response_model=Page[MapInfo])
@access.read
def list_maps(
    window: Paging, name: Annotated[str | None, Query(description="Only the versions of this name")] = None
) -> object:
    """Newest first."""
    return window.of(MapRow, name=name and normal(name))


@router.get("/{ref}", response_model=MapInfo)
@access.read
def get_map(ref: Ref, database: AppDatabase) -> MapRow:
    with database.reading() as session:
        return repository.find(session, ref, whole=True)


@router.delete("/{ref}", status_code=204)
@access.admin
def delete_map(ref: Ref, database: AppDatabase) -> None:
    """Deletes one version, unless an alias points at it or a job needs it. Its number is not used again."""
    with database.writing() as session:
        repository.delete(session, ref)


@router.get("/{ref}/units", response_model=UnitTable)
@access.read
def get_units(
    stored: FoundMap,
    member: Annotated[int | None, Query(ge=0, description="A member, from 0, in place of the fused map")] = None,
    weights: Annotated[bool, Query(description="With false, `weights` and `shares` are empty")] = True,
) -> Response:
    return json_response(units.describe(stored.model, member, weights))


@router.get("/{ref}/metrics", response_model_exclude_defaults=True)
@access.read
def get_metrics(ref: Ref, stored: FoundMap) -> Metrics:
    """The fused map beside its members and a single map, on training and held-out rows."""
    if metrics := stored.model.metrics:
        return metrics
    raise NotFound(f"The map {ref!r} is an imported codebook, which comes without measures.")


@router.put("/{name}/aliases/{alias}")
@access.admin
def put_alias(
    name: MapName,
    alias: AliasInPath,
    target: Annotated[AliasTarget, Body(examples=[{"version": 1}])],
    database: AppDatabase,
) -> Alias:
    """Makes `name@alias` stand for a version, on every replica within a second."""
    with database.writing() as session:
        map_id = repository.point_alias(session, name, alias, target.version).id
    return Alias(name=name, alias=alias, version=target.version, map_id=map_id)


@router.delete("/{name}/aliases/{alias}", status_code=204)
@access.admin
def delete_alias(name: MapName, alias: AliasInPath, database: AppDatabase) -> None:
    with database.writing() as session:
        repository.delete_alias(session, name, alias)
