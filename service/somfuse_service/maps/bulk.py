"""The `project` job: a dataset goes through a map a chunk at a time, into a new dataset."""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Literal

import orjson
import pyarrow as pa
from pydantic import BaseModel
from sqlalchemy.orm import Session

from somfuse._util import threads
from somfuse._util.messages import format_list
from somfuse._util.progress import Progress
from somfuse.errors import InputError
from somfuse.model import Model
from somfuse.preprocessing.series import History
from somfuse_service.datasets import chunks, writing
from somfuse_service.datasets import repository as datasets
from somfuse_service.db.engine import Database
from somfuse_service.jobs.kinds import Accepted, Kind, Store
from somfuse_service.maps import clusterings, repository
from somfuse_service.maps.asking import MOST_NOTES, Asked
from somfuse_service.maps.names import Id, Name, nearest
from somfuse_service.maps.results import append_results

_CHUNKS_IN_MEMORY = 16
_SECONDS_PER_VALUE, _SECONDS_PER_COMPARISON = 1e-8, 7e-12
_PART_SECONDS, _PART_VALUES = 4.0, 4_000_000


class ProjectRequest(Asked):
    """Project every row of a dataset, into a new dataset of the id column, the kept columns and the row results."""

    kind: Literal["project"]
    map: Id
    """A map's id, `name`, `name@3` or `name@alias`."""
    dataset_id: Id
    keep: list[str] = []
    """Columns to copy, besides the map's id column."""
    name: Name | None = None
    """Of the new dataset."""


class ProjectResult(BaseModel):
    dataset_id: str
    map_id: str
    rows: int
    notes: list[str]


def check(session: Session, request: ProjectRequest) -> Accepted[ProjectRequest]:
    dataset = datasets.get(session, request.dataset_id)
    empty, present = dataset.schema.empty_table(), dict.fromkeys(dataset.schema.names)
    if unknown := [name for name in request.keep if name not in present]:
        raise InputError(
            f"keep names {format_list(unknown)}, but the dataset's columns are {format_list(present, 20)}."
        )
    stored = repository.find(session, request.map)
    model = repository.load(session, stored.id)
    request.project(model, clusterings.get(session, stored.id, model, request.clustering), empty)
    resolved = {"map": stored.id, "name": request.name or nearest(f"{dataset.name} on {stored.name}")}
    memory, seconds = _CHUNKS_IN_MEMORY * chunks.CHUNK_BYTES, dataset.rows * _seconds_per_row(model, request)
    return Accepted(request.model_copy(update=resolved), [dataset.id, stored.id], memory, seconds)


def _seconds_per_row(model: Model, request: ProjectRequest) -> float:
    per_value = _SECONDS_PER_VALUE * (1 + 2 * len(request.include)) + model.map.units * _SECONDS_PER_COMPARISON
    return (model.encoding.width + 8) * per_value


class Projecting:
    """A long job's parts are spans of rows, whose results wait in the database until the last step joins them."""

    def __init__(self, database: Database, request: ProjectRequest) -> None:
        self._database, self._request = database, request
        self._table = datasets.StoredTable(database, request.dataset_id)
        with database.reading() as session:
            self._model = repository.load(session, request.map)
            self._clustering = clusterings.get(session, request.map, self._model, request.clustering)
        empty = self._table.schema.empty_table()
        columns = len(request.project(self._model, self._clustering, empty).results) + 2 * len(request.keep)
        seconds, rows = _seconds_per_row(self._model, request), self._table.rows
        self._spans = threads.slices(rows, max(min(int(_PART_SECONDS / seconds), _PART_VALUES // columns), 1))
        # A window reaches back into the rows before a span.
        is_divided = rows * seconds > 2 * _PART_SECONDS and self._model.encoding.preprocess.window == 1
        self.parts = len(self._spans) if is_divided else 0

    def part(self, index: int, progress: Progress) -> bytes:
        """A line of notes in JSON, and then the results as a stored chunk."""
        notes: dict[str, None] = {}
        results = pa.concat_tables(self._tables(self._spans[index], notes, progress)).unify_dictionaries()
        return orjson.dumps(list(notes)) + b"\n" + chunks.encode(results)

    def finish(self, parts: Iterable[bytes], progress: Progress) -> Store:
        notes: dict[str, None] = {}

        def unpack(index: int, part: bytes) -> pa.Table:
            progress(index / self.parts)
            line, parquet = part.split(b"\n", 1)
            notes.update(dict.fromkeys(orjson.loads(line)))
            return chunks.decode(parquet)

        whole = slice(0, self._table.rows)
        tables = map(unpack, count(), parts) if self.parts else self._tables(whole, notes, progress)
        pending = writing.write(self._database, tables)

        def store(session: Session) -> ProjectResult:
            made = pending.publish(session, self._request.name, list(notes)[:MOST_NOTES])
            return ProjectResult(dataset_id=made.id, map_id=self._request.map, rows=made.rows, notes=made.notes)

        return store

    def _tables(self, span: slice, notes: dict[str, None], progress: Progress) -> Iterator[pa.Table]:
        model, present = self._model, set(self._table.schema.names)
        ids = [model.spec.columns.id] if model.spec and model.spec.columns.id else []
        if not present.issuperset(ids):
            notes[f"The dataset lacks the map's id column {ids[0]!r}. Use keep to copy another."] = None
        copied = [name for name in dict.fromkeys(ids + self._request.keep) if name in present]
        wanted = dict.fromkeys([*model.encoding.inputs(present), *filter(None, [model.series, model.time]), *copied])
        tables = self._table.chunks([name for name in wanted if name in present], span.start, span.stop)
        history = History(span.start)
        for table in threads.prefetch(tables):
            progress((history.rows - span.start) / (span.stop - span.start))
            found = self._request.project(model, self._clustering, table, history)
            yield append_results(table.select(copied), found, notes)


KIND = Kind(ProjectRequest, ProjectResult, check, Projecting)
