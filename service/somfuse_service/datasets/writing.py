"""Writing a dataset chunk by chunk. Nobody sees it until it is published."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from sqlalchemy.orm import Session

from somfuse._util import threads
from somfuse._util.parsing import column_type
from somfuse.errors import InputError
from somfuse_service.datasets import chunks, repository
from somfuse_service.datasets.models import ChunkRow, DatasetRow
from somfuse_service.db.engine import Database, new_id, now
from somfuse_service.errors import Conflict


@dataclass(frozen=True)
class Pending:
    """A dataset whose chunks are all stored. It is swept away unless it is published within a minute."""

    id: str
    rows: int
    columns: list[dict[str, Any]]
    schema: pa.Schema

    def publish(self, session: Session, name: str | None, notes: Sequence[str] = ()) -> DatasetRow:
        dataset = _claim(session, self.id, self.rows)
        dataset.name, dataset.notes, dataset.visible = name or self.id, list(notes), True
        dataset.columns, dataset.arrow_schema = self.columns, self.schema.serialize().to_pybytes()
        return dataset


def write(database: Database, tables: Iterable[pa.Table]) -> Pending:
    """Store tables of one schema, in which every gap is a null. If `tables` raises, nothing is left."""
    dataset_id = new_id("ds")
    # Making a table, compressing it and waiting for the disk take about as long as each other.
    encoded = threads.prefetch((table, chunks.encode(table)) for table in threads.prefetch(chunks.split(tables)))
    rows, gaps = 0, []
    try:
        for table, parquet in encoded:
            with database.writing() as session:
                if not rows:
                    session.add(DatasetRow(id=dataset_id, name=dataset_id, visible=False, written_at=now(session)))
                    session.flush()
                _claim(session, dataset_id, rows).rows += table.num_rows
                session.add(ChunkRow(dataset_id=dataset_id, first_row=rows, rows=table.num_rows, parquet=parquet))
            rows += table.num_rows
            gaps.append([column.null_count for column in table.columns])
    except Exception:
        encoded.close()
        repository.discard(database, dataset_id)
        raise
    if not rows:
        raise InputError("The table has no rows.")
    columns = [
        {"name": field.name, "type": column_type(field.type), "missing": missing}
        for field, missing in zip(table.schema, np.sum(gaps, axis=0).tolist(), strict=True)
    ]
    return Pending(dataset_id, rows, columns, table.schema)


def _claim(session: Session, dataset_id: str, rows: int) -> DatasetRow:
    """The pending dataset, safe from the sweep for another minute."""
    dataset = session.get(DatasetRow, dataset_id, with_for_update=True)
    if dataset is None or dataset.rows != rows:
        raise Conflict("Storing the table stalled for over a minute, and it was given up. Send it again.")
    dataset.written_at = now(session)
    return dataset
