"""A stored map in use, and the datasets that reports on it read."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa

from somfuse.clustering.clusters import Clustering
from somfuse.errors import InputError
from somfuse.model import Model
from somfuse_service.datasets.repository import StoredTable
from somfuse_service.db.engine import Database
from somfuse_service.errors import NotFound


@dataclass(frozen=True, eq=False)
class Stored:
    database: Database
    id: str
    name: str
    version: int
    dataset_id: str | None
    model: Model
    clustering: Clustering

    def table(self, dataset_id: str | None = None) -> StoredTable:
        """That dataset, or else the one that the map was trained on."""
        if chosen := dataset_id or self.dataset_id:
            return StoredTable(self.database, chosen)
        raise InputError("This map was imported, and has no dataset of its own. Name one with dataset_id.")

    def count_own_rows(self) -> int:
        """In the dataset that the map was trained on, or 0 if it was imported or has outlived that."""
        with suppress(NotFound, InputError):
            return self.table().rows
        return 0

    def chunks(self, dataset_id: str | None = None, *more: str | None) -> Iterator[pa.Table]:
        """Of the columns that the map reads, and `more`. If one is lacking they all come, for the error to list."""
        table, model = self.table(dataset_id), self.model
        present = table.schema.names
        inputs = model.encoding.inputs(present)
        needed = {*inputs, *more} - {None, *model.encoding.passive}
        roles = model.spec.columns.roles if model.spec else {}
        wanted = {*inputs, *more, *roles.values()}
        return table.chunks([name for name in present if name in wanted] if needed <= set(present) else None)
