"""Storing and finding studies."""

from typing import Literal

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from somfuse.study import Spread, StudyResult, StudyRow, StudySpec
from somfuse_service.db.engine import new_id, now
from somfuse_service.errors import NotFound
from somfuse_service.maps.names import Id, Name
from somfuse_service.studies.models import StudyMeasure, StudyRecord

_KEYS = ("algorithm", "fusion", "size", "split")


class StudyRequest(StudySpec):
    """Cross-validate algorithms, fusions and ensemble sizes on a dataset, and store the table of their measures."""

    kind: Literal["study"]
    dataset_id: Id
    name: Name | None = None
    """The dataset's by default."""


def add(session: Session, request: StudyRequest, result: StudyResult) -> str:
    study_id, about = new_id("study"), {"name": request.name, "dataset_id": request.dataset_id, "notes": result.notes}
    spec = request.model_dump(mode="json", include=set(StudySpec.model_fields), exclude_unset=True)
    session.add(StudyRecord(id=study_id, created_at=now(session), spec=spec, **about))
    measures = [
        {"study_id": study_id, "position": position, "measure": measure, **_keys(row), **dict(spread)}
        for position, row in enumerate(result.table)
        for measure, spread in row
        if isinstance(spread, Spread)
    ]
    session.execute(insert(StudyMeasure), measures)
    return study_id


def get(session: Session, study_id: str) -> StudyRecord:
    if record := session.get(StudyRecord, study_id):
        return record
    raise NotFound(f"There is no study {study_id!r}. GET /api/v1/studies lists those that there are.")


def load_table(session: Session, study_id: str) -> list[StudyRow]:
    rows: dict[int, dict[str, object]] = {}
    for each in session.execute(select(StudyMeasure.__table__).filter_by(study_id=study_id).order_by("position")):
        rows.setdefault(each.position, _keys(each))[each.measure] = Spread(mean=each.mean, std=each.std)
    return [StudyRow.model_validate(row) for row in rows.values()]


def _keys(row: object) -> dict[str, object]:
    return {key: getattr(row, key) for key in _KEYS}
