"""Routes that read, make and edit a map's clusterings."""

from collections.abc import Iterator
from typing import Annotated

import pyarrow as pa
from fastapi import APIRouter, Body

from somfuse._util.options import Options
from somfuse.clustering.clusters import SUGGESTED, Clustering
from somfuse.reports import clusterings as library
from somfuse.reports.clusterings import Choice, Description, choose, describe
from somfuse_service.errors import NotFound
from somfuse_service.http import access
from somfuse_service.http.dependencies import AppDatabase
from somfuse_service.http.paging import Page
from somfuse_service.maps import clusterings, repository
from somfuse_service.maps.catalog import AppCatalog, FoundMap
from somfuse_service.maps.names import Name, normal
from somfuse_service.maps.schemas import ClusteringInfo, Ref, path_like
from somfuse_service.maps.stored import Stored

router = APIRouter(prefix="/maps/{ref}/clusterings", tags=["maps"])

ClusteringName = Annotated[Name, path_like("segments")]
_MOST_COUNTED_VALUES = 50_000_000  # a few seconds' work, for which the caller waits


class Rename(Options):
    name: library.Name | None
    """Null takes the name away."""


@router.get("")
@access.read
def list_clusterings(stored: FoundMap) -> Page[ClusteringInfo]:
    with stored.database.reading() as session:
        return Page(items=clusterings.listed(session, stored.id, stored.model), next=None)


@router.get("/{name}")
@access.read
def get_clustering(ref: Ref, name: Annotated[Name, path_like(SUGGESTED)], catalog: AppCatalog) -> Description:
    """Each unit's commonest cluster, and each cluster's size, stability and profile. `auto` exists for every map."""
    stored = catalog.find(ref, name)
    return describe(stored.model, stored.clustering)


@router.put("/{name}")
@access.admin
def put_clustering(
    stored: FoundMap,
    name: ClusteringName,
    choice: Annotated[Choice, Body(examples=[{"k": 3, "names": ["regular", "occasional", "lapsed"]}])],
) -> Description:
    """Keeps a clustering under a name, in place of any that had it. Without `k` or `from`, it edits that one."""
    if choice.model_dump(exclude_none=True).keys() != {"default"}:
        return describe(stored.model, _change(stored, name, choice))
    with stored.database.writing() as session:
        repository.hold(session, stored.id)
        clustering = clusterings.get(session, stored.id, stored.model, name)
        clusterings.mark_default(session, stored.id, name, bool(choice.default))
    return describe(stored.model, clustering)


@router.patch("/{name}/clusters/{cluster}")
@access.admin
def rename_cluster(
    ref: Ref,
    name: Annotated[Name, path_like(SUGGESTED)],
    cluster: Annotated[int, path_like(0, ge=0)],
    rename: Annotated[Rename, Body(examples=[{"name": "regular"}])],
    catalog: AppCatalog,
) -> Description:
    """Names one cluster, and leaves the others as they are."""
    stored = catalog.find(ref, name)
    if cluster >= stored.clustering.k:
        raise NotFound(f"There is no cluster {cluster}: those of {name!r} run from 0 to {stored.clustering.k - 1}.")
    return describe(stored.model, _change(stored, name, Choice(names={cluster: rename.name})))


@router.delete("/{name}", status_code=204)
@access.admin
def delete_clustering(ref: Ref, name: ClusteringName, database: AppDatabase) -> None:
    with database.writing() as session:
        clusterings.delete(session, repository.hold(session, ref).id, name)


def _change(stored: Stored, name: str, choice: Choice) -> Clustering:
    """The work keeps no other writer waiting, so it is done again if one has changed what it started from."""
    clusterings.refuse_auto(name)
    source = normal(choice.source or name)
    while True:
        with stored.database.reading() as session:
            before = clusterings.state(session, stored.id, source)
            current = clusterings.get(session, stored.id, stored.model, source) if before or choice.source else None
        clustering = choose(stored.model, choice, current, _training_table(stored))
        with stored.database.writing() as session:
            repository.hold(session, stored.id)
            if choice.k or clusterings.state(session, stored.id, source) == before:
                clusterings.put(session, stored.id, name, clustering)
                if choice.default is not None:
                    clusterings.mark_default(session, stored.id, name, choice.default)
                return clustering


def _training_table(stored: Stored) -> Iterator[pa.Table] | None:
    """Unless it is gone, or too long to count."""
    values = stored.count_own_rows() * stored.model.encoding.width
    return stored.chunks() if 0 < values <= _MOST_COUNTED_VALUES else None
