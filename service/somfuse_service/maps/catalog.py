"""From a reference to a decoded map. Maps never change, so the ones in use stay decoded."""

import asyncio
import contextlib
import threading
import time
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, NamedTuple

from fastapi import Depends, Request
from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from somfuse.model import Model
from somfuse_service.db.engine import Database
from somfuse_service.maps import clusterings, repository
from somfuse_service.maps.models import NameRow
from somfuse_service.maps.names import Name
from somfuse_service.maps.schemas import Ref
from somfuse_service.maps.stored import Stored

# A model in use also holds its codebooks laid out for search, and Python objects for each column.
_BYTES_PER_STORED_BYTE = 4
_BYTES_PER_FEATURE = 2_000
_BYTES_PER_MODEL = 100_000
_WATCH_SECONDS = 0.25
_MOST_REFERENCES = 1000


class _Known(NamedTuple):
    stored: Stored
    revision: int
    found_at: float

    def is_current(self) -> bool:
        return self.found_at > repository.changed_at.get(self.stored.name, 0)


class Catalog:
    def __init__(self, database: Database, max_bytes: int) -> None:
        self._database, self._max_bytes = database, max_bytes
        self._lock = threading.Lock()
        self._models: OrderedDict[str, tuple[Model, int]] = OrderedDict()
        self._bytes = 0
        self._known: dict[tuple[str, str | None], _Known] = {}
        self._finders, self._closed = ThreadPoolExecutor(4, "catalog"), threading.Event()
        threading.Thread(target=self._watch, name="catalog", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def find(self, ref: str, clustering: str | None = None) -> Stored:
        """What the reference stands for now, with the clustering of that name or else the default one."""
        began = time.monotonic()
        with self._database.reading() as session:
            row = repository.find(session, ref)
            model = self._recall(row.id) or self._load(session, row.id)
            chosen = clusterings.get(session, row.id, model, clustering)
            stored = Stored(self._database, row.id, row.name, row.version, row.dataset_id, model, chosen)
            known = _Known(stored, session.get_one(NameRow, row.name).revision, began)
        with self._lock:
            self._known[ref, clustering] = known
            if len(self._known) > _MOST_REFERENCES:
                del self._known[next(iter(self._known))]
        return stored

    async def find_cached(self, ref: str, clustering: str | None) -> Stored:
        """As `find`, less than a second behind other processes. For a map in use it does not ask the database."""
        known = self._known.get((ref, clustering))
        if known and known.is_current() and self._recall(known.stored.id):
            return known.stored
        return await asyncio.wrap_future(self._finders.submit(self.find, ref, clustering))

    def _watch(self) -> None:
        """Find again each reference whose name has changed. While the database is down, they stay as they are."""
        while not self._closed.wait(_WATCH_SECONDS):
            if not (watched := self._known.copy()):
                continue
            with contextlib.suppress(SQLAlchemyError), self._database.reading() as session:
                is_watched = NameRow.name.in_({known.stored.name for known in watched.values()})
                revisions = dict(session.execute(select(NameRow.name, NameRow.revision).where(is_watched)).all())
                for key, known in watched.items():
                    if known.revision != revisions.get(known.stored.name):
                        with self._lock:
                            self._known.pop(key, None)
                        self._finders.submit(self.find, *key)

    def _recall(self, map_id: str) -> Model | None:
        with self._lock:
            if map_id not in self._models:
                return None
            self._models.move_to_end(map_id)
            return self._models[map_id][0]

    def _load(self, session: Session, map_id: str) -> Model:
        model = repository.load(session, map_id)
        size = _BYTES_PER_MODEL + _BYTES_PER_FEATURE * len(model.encoding.features)
        size += _BYTES_PER_STORED_BYTE * repository.count_bytes(session, map_id)
        with self._lock:
            if map_id not in self._models:
                self._bytes += size
                while self._models and self._bytes > self._max_bytes:
                    evicted, (_, freed) = self._models.popitem(last=False)
                    self._bytes -= freed
                    self._known = {key: known for key, known in self._known.items() if known.stored.id != evicted}
                self._models[map_id] = model, size
            return self._models[map_id][0]


async def _catalog(request: Request) -> Catalog:
    return request.app.state.catalog


AppCatalog = Annotated[Catalog, Depends(_catalog)]


def _find(ref: Ref, catalog: AppCatalog) -> Stored:
    return catalog.find(ref)


def _find_clustered(ref: Ref, catalog: AppCatalog, clustering: Name | None = None) -> Stored:
    return catalog.find(ref, clustering)


FoundMap = Annotated[Stored, Depends(_find)]
ClusteredMap = Annotated[Stored, Depends(_find_clustered)]
"""The map that the path names, with the clustering that the query names."""
