"""Storing, finding and deleting maps, and their aliases."""

import re
import time
from dataclasses import replace

from sqlalchemy import delete as delete_from
from sqlalchemy import event, func, insert, select, update
from sqlalchemy.orm import Session, lazyload, load_only

from somfuse.clustering.clusters import AUTO
from somfuse.io.records import VERSION, Reader, join_arrays, split_arrays
from somfuse.model import Metrics, Model
from somfuse_service.db.engine import lock, new_id, now
from somfuse_service.errors import Conflict, NotFound
from somfuse_service.jobs.repository import refuse_if_needed
from somfuse_service.maps import clusterings
from somfuse_service.maps.models import (
    AliasRow,
    ArrayRow,
    DocumentRow,
    MapRow,
    MeasuresRow,
    NameRow,
    PredictionMeasureRow,
)
from somfuse_service.maps.names import MAP_ID, normal

changed_at: dict[str, float] = {}
"""When this process last changed what each name stands for. Other processes watch `NameRow.revision`."""


def add(
    session: Session, model: Model, name: str, dataset_id: str | None = None, parent_id: str | None = None
) -> MapRow:
    """Store the next version of `name`."""
    document, arrays = split_arrays(replace(model, clusterings={}, default=AUTO).store())
    _take_turn(session, name)
    counter = session.get(NameRow, name) or NameRow(name=name, last_version=0)
    counter.last_version += 1
    row = MapRow(
        id=new_id("map"),
        name=name,
        version=counter.last_version,
        created_at=now(session),
        dataset_id=dataset_id,
        units=model.map.units,
        members=len(model.members),
        features=model.encoding.features,
        spec=model.spec and model.spec.model_dump(mode="json") | ({"start_from": parent_id} if parent_id else {}),
        notes=list(model.notes),
        alias_rows=[],
    )
    session.add_all([counter, row])
    session.flush()
    session.add(DocumentRow(map_id=row.id, format=VERSION, document=document))
    session.execute(insert(ArrayRow), [{"map_id": row.id, "name": n, "npy": npy} for n, npy in arrays.items()])
    if model.metrics:
        _add_measures(session, row.id, model.metrics)
    for clustering_name, clustering in model.clusterings.items():
        clusterings.put(session, row.id, clustering_name, clustering)
    clusterings.set_default(session, row.id, model.default)
    return row


def _add_measures(session: Session, map_id: str, metrics: Metrics) -> None:
    """A row for each split and each map that was measured on it, and one for each measure of a prediction."""
    for split, comparison in {"train": metrics.train, "holdout": metrics.holdout}.items():
        if comparison:
            measured = [
                (name, -1, getattr(comparison, name)) for name in ("fused", "single", "member_mean", "best_member")
            ]
            measured += [("member", index, measures) for index, measures in enumerate(comparison.members)]
            rows = [{"subject": subject, "member": member, **vars(measures)} for subject, member, measures in measured]
            session.execute(insert(MeasuresRow).values(map_id=map_id, split=split, rows=comparison.rows), rows)
    for prediction, values in metrics.predictions.items():
        for measure, value in values.items():
            session.add(PredictionMeasureRow(map_id=map_id, prediction=prediction, measure=measure, value=value))


def find(session: Session, ref: str, *, whole: bool = False) -> MapRow:
    """The map of an id, `name`, `name@3` or `name@alias`. Unless `whole`, wide columns are read only when used."""
    name, at, tag = map(normal, ref.partition("@"))
    query = select(MapRow).order_by(MapRow.version.desc()).limit(1)
    if not whole:
        query = query.options(load_only(MapRow.name, MapRow.version, MapRow.dataset_id), lazyload(MapRow.alias_rows))
    if not at:
        query = query.filter_by(id=name) if MAP_ID.fullmatch(name) else query.filter_by(name=name)
    elif re.fullmatch("[0-9]{1,9}", tag):
        query = query.filter_by(name=name, version=int(tag))
    else:
        query = query.join(AliasRow).where(AliasRow.name == name, AliasRow.alias == tag)
    if found := session.scalar(query):
        return found
    raise NotFound(f"There is no map {ref!r}. GET /api/v1/maps lists the maps, with their versions and aliases.")


def versions(session: Session, name: str) -> list[int]:
    return list(session.scalars(select(MapRow.version).filter_by(name=name).order_by(MapRow.version)))


def load(session: Session, map_id: str) -> Model:
    """Without the clusterings that users have kept beside it."""
    query = select(ArrayRow.name, ArrayRow.npy).filter_by(map_id=map_id)
    arrays = dict(session.execute(query.execution_options(binary=True)).all())
    if (described := session.get(DocumentRow, map_id)) is None:
        raise NotFound(f"The map {map_id!r} has just been deleted.")
    return Model.load(Reader(join_arrays(described.document, arrays)))


def count_bytes(session: Session, map_id: str) -> int:
    return session.scalar(select(func.sum(func.length(ArrayRow.npy))).filter_by(map_id=map_id)) or 0


def hold(session: Session, ref: str) -> MapRow:
    """As `find`, and nobody else deletes the map or changes its clusterings until the transaction ends."""
    _take_turn(session, find(session, ref).name)
    return find(session, ref)


def delete(session: Session, ref: str) -> None:
    map_id = find(session, ref).id
    refuse_if_needed(session, map_id)
    row = hold(session, map_id)
    if row.aliases:
        listed = ", ".join(f"{row.name}@{alias}" for alias in row.aliases)
        raise Conflict(f"Version {row.version} of {row.name!r} is in use as {listed}. Move or delete that alias first.")
    session.execute(delete_from(MapRow).filter_by(id=map_id))


def point_alias(session: Session, name: str, alias: str, version: int) -> MapRow:
    row = hold(session, f"{name}@{version}")
    session.merge(AliasRow(name=name, alias=alias, map_id=row.id))
    return row


def delete_alias(session: Session, name: str, alias: str) -> None:
    _take_turn(session, name)
    if (row := session.get(AliasRow, (name, alias))) is None:
        raise NotFound(f"The map {name!r} has no alias {alias!r}.")
    session.delete(row)


def _take_turn(session: Session, name: str) -> None:
    """Begin a change to the versions, aliases or clusterings of a name."""
    lock(session, f"map:{name}")
    session.execute(update(NameRow).filter_by(name=name).values(revision=NameRow.revision + 1))
    event.listen(session, "after_commit", lambda _: changed_at.update({name: time.monotonic()}), once=True)
