"""Finding, loading and deleting stored datasets."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike
from sqlalchemy import delete as delete_from
from sqlalchemy import select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session, undefer

from somfuse._util import threads
from somfuse_service.datasets import chunks
from somfuse_service.datasets.models import ChunkRow, DatasetRow
from somfuse_service.db.engine import Database, now
from somfuse_service.errors import NotFound
from somfuse_service.jobs.repository import refuse_if_needed

ABANDONED_AFTER = timedelta(minutes=1)


def get(session: Session, dataset_id: str) -> DatasetRow:
    dataset = session.get(DatasetRow, dataset_id, options=[undefer(DatasetRow.arrow_schema)])
    if dataset is None or not dataset.visible:
        raise NotFound(f"There is no dataset {dataset_id!r}. GET /api/v1/datasets lists those that there are.")
    return dataset


class StoredTable:
    """A dataset to read from. No transaction stays open between its chunks."""

    def __init__(self, database: Database, dataset_id: str) -> None:
        spans = select(ChunkRow.first_row, ChunkRow.rows).filter_by(dataset_id=dataset_id).order_by(ChunkRow.first_row)
        with database.reading() as session:
            self.dataset, self._spans = get(session, dataset_id), session.execute(spans).all()
        self._database, self.rows, self.schema = database, self.dataset.rows, self.dataset.schema

    def chunks(
        self, columns: Sequence[str] | None = None, start: int = 0, stop: int | None = None
    ) -> Iterator[pa.Table]:
        """The rows from `start` to `stop`."""
        stop = self.rows if stop is None else stop
        wanted = [first for first, count in self._spans if first < stop and start < first + count]
        for first, parquet in zip(wanted, threads.prefetch(map(self._fetch, wanted)), strict=True):
            yield chunks.decode(parquet, columns)[max(0, start - first) : stop - first]

    def load(self, stop: int | None = None) -> pa.Table:
        """The whole table, or its first rows."""
        return pa.concat_tables(self.chunks(stop=stop)).unify_dictionaries()

    def take(self, numbers: ArrayLike, columns: Sequence[str] | None = None) -> pa.Table:
        """The rows at these offsets, in the order given."""
        (picks, order), parts = np.unique(numbers, return_inverse=True), []
        start, stop = int(picks[0]), int(picks[-1]) + 1
        for chunk in self.chunks(columns, start, stop):
            parts.append(chunk.take(picks[(picks >= start) & (picks < start + len(chunk))] - start))
            start += len(chunk)
        return pa.concat_tables(parts).unify_dictionaries().take(order)

    def _fetch(self, first_row: int) -> bytes:
        with self._database.reading() as session:
            return _chunk(session, self.dataset.id, first_row)


def outline(session: Session, dataset_id: str) -> tuple[DatasetRow, pa.Schema, pa.Table]:
    """What a job's check sees: the dataset, its schema with the null type for empty columns, and its first chunk."""
    dataset = get(session, dataset_id)
    empty = dataset.empty
    schema = pa.schema(field.with_type(pa.null()) if field.name in empty else field for field in dataset.schema)
    return dataset, schema, chunks.decode(_chunk(session, dataset_id, 0))


def delete(database: Database, dataset_id: str) -> None:
    with database.writing() as session:
        refuse_if_needed(session, dataset_id)
        dataset = get(session, dataset_id)
        dataset.visible, dataset.idempotency_key = False, None
    with suppress(OperationalError):  # it is deleted all the same, and a sweep removes its chunks
        discard(database, dataset_id)


def discard(database: Database, dataset_id: str) -> None:
    """Remove a dataset that is not visible, a chunk at a time so that other writers get their turn."""
    with database.reading() as session:
        first_rows = session.scalars(select(ChunkRow.first_row).filter_by(dataset_id=dataset_id)).all()
    for first in first_rows:
        with database.writing() as session:
            session.execute(delete_from(ChunkRow).filter_by(dataset_id=dataset_id, first_row=first))
    with database.writing() as session:
        session.execute(delete_from(DatasetRow).filter_by(id=dataset_id))


def sweep(database: Database) -> None:
    """Remove what a process left half written or half deleted when it died."""
    with database.reading() as session:
        abandoned = select(DatasetRow).where(
            ~DatasetRow.visible, DatasetRow.written_at < now(session) - ABANDONED_AFTER
        )
        if not session.scalar(select(abandoned.exists())):
            return
    with database.writing() as session:
        found = session.scalars(abandoned.with_for_update()).all()
        for dataset in found:
            dataset.rows = -1  # a writer that was only stalled sees this, and gives up
    for dataset in found:
        discard(database, dataset.id)


def _chunk(session: Session, dataset_id: str, first_row: int) -> bytes:
    query = select(ChunkRow.parquet).filter_by(dataset_id=dataset_id, first_row=first_row)
    if parquet := session.scalar(query.execution_options(binary=True)):
        return parquet
    raise NotFound(f"The dataset {dataset_id!r} was deleted while it was being read.")
