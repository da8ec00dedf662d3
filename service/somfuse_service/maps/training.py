"""The `train` job: its parts are the members, and its last step fuses, measures and stores."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from somfuse._util import threads
from somfuse._util.progress import Progress
from somfuse.io.records import Reader
from somfuse.maps.map import Map
from somfuse.spec import Spec
from somfuse.training import costs, fitting
from somfuse.training.streaming import Source
from somfuse.training.warm_start import match_vectors
from somfuse_service.datasets import repository as datasets
from somfuse_service.db.engine import Database
from somfuse_service.jobs.kinds import Accepted, Kind, Store
from somfuse_service.maps import clusterings, names, repository
from somfuse_service.maps.packing import record_from_bytes, record_to_bytes


class TrainRequest(Spec):
    """Train an ensemble on a dataset, fuse it, and store the map."""

    kind: Literal["train"]
    dataset_id: names.Id
    name: names.Name | None = None
    """The dataset's by default. The same name again makes the next version."""
    start_from: names.Id | None = None
    """A map whose encoding, orientation and clusterings the new one keeps."""


class TrainResult(BaseModel):
    map_id: str
    name: str
    version: int = Field(description="`name@version` stands for this map for as long as it exists")


def check(session: Session, request: TrainRequest) -> Accepted[TrainRequest]:
    dataset, schema, first_chunk = datasets.outline(session, request.dataset_id)
    resolved, needs, parent = {"name": request.name or names.nearest(dataset.name)}, [dataset.id], None
    if request.start_from is not None:
        resolved["start_from"] = parent_id = repository.find(session, request.start_from).id
        parent = repository.load(session, parent_id)
        needs.append(parent_id)
        schema = match_vectors(Source.of(schema.empty_table()), parent).schema
    spec = fitting.check(request, schema, dataset.rows, parent)
    head = match_vectors(Source.of(first_chunk), parent).head()
    memory, seconds = costs.memory(spec, head, dataset.rows), costs.seconds(spec, head, dataset.rows)
    return Accepted(request.model_copy(update=resolved), needs, memory, seconds)


class TrainingJob:
    def __init__(self, database: Database, request: TrainRequest) -> None:
        self._request, table, parent = request, datasets.StoredTable(database, request.dataset_id), None
        if parent_id := request.start_from:
            with database.reading() as session:
                parent = clusterings.attach(session, parent_id, repository.load(session, parent_id))
        self._plan = fitting.prepare(Source(table.schema, table.rows, table.chunks), request, parent)
        # A coarse member takes less time to train than to hand to another worker.
        self.parts = 0 if self._plan.bagging.guides else self._plan.size

    def part(self, index: int, progress: Progress) -> bytes:
        return record_to_bytes(self._plan.member(index, progress).store())

    def finish(self, parts: Iterable[bytes], progress: Progress) -> Store:
        request, plan = self._request, self._plan
        if self.parts:
            members = [Map.load(Reader(record_from_bytes(part))) for part in parts]
        else:
            members = threads.each(lambda index: plan.member(index, lambda _: progress(0)), range(plan.size))
        model = plan.finish(members, progress)

        def store(session: Session) -> TrainResult:
            assert request.name, "`check` names the map"
            added = repository.add(session, model, request.name, request.dataset_id, request.start_from)
            return TrainResult(map_id=added.id, name=added.name, version=added.version)

        return store


KIND = Kind(TrainRequest, TrainResult, check, TrainingJob)
