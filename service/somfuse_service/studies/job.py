"""The `study` job: its parts are the folds."""

from collections.abc import Iterable

import pyarrow as pa
from sqlalchemy.orm import Session

from somfuse import study
from somfuse._util import threads
from somfuse._util.progress import Progress
from somfuse.spec import Ensemble
from somfuse.training import costs
from somfuse_service.datasets import repository as datasets
from somfuse_service.db.engine import Database
from somfuse_service.jobs.kinds import Accepted, Kind, Store
from somfuse_service.maps import names
from somfuse_service.studies import repository
from somfuse_service.studies.repository import StudyRequest

_SECONDS_PER_FUSION = 0.1


class StoredResult(study.StudyResult):
    study_id: str


def check(session: Session, request: StudyRequest) -> Accepted[StudyRequest]:
    dataset, schema, head = datasets.outline(session, request.dataset_id)
    study.check(request, schema, dataset.rows)
    memory = study.memory(request, head, dataset.rows) * min(request.folds, threads.count())
    named = request.model_copy(update={"name": request.name or names.nearest(dataset.name)})
    return Accepted(named, [dataset.id], memory, request.folds * _seconds_per_fold(request, head, dataset.rows))


def _seconds_per_fold(request: StudyRequest, head: pa.Table, rows: int) -> float:
    sizes, seconds = request.ensemble_sizes, 0.0
    for arm in request.arms:
        training = request.model_copy(update={"map": arm.algorithm, "ensemble": Ensemble(size=sizes[-1])})
        fusing = _SECONDS_PER_FUSION * len(sizes) * len(arm.fusions)
        seconds += costs.seconds(training, head, rows, is_study=True) + fusing
    return seconds


class Studying:
    def __init__(self, database: Database, request: StudyRequest) -> None:
        self._request, self.parts = request, request.folds
        self._study = study.prepare(datasets.StoredTable(database, request.dataset_id).load(), request)

    def part(self, index: int, progress: Progress) -> bytes:
        return self._study.fold(index, progress).model_dump_json().encode()

    def finish(self, parts: Iterable[bytes], progress: Progress) -> Store:
        result = self._study.finish([study.FoldResult.model_validate_json(part) for part in parts])
        return lambda session: StoredResult(study_id=repository.add(session, self._request, result), **dict(result))


KIND = Kind(StudyRequest, StoredResult, check, Studying)
