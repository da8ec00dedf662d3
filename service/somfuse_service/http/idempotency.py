"""A request that is sent again under its Idempotency-Key gives what the first one made, as long as that exists."""

import hashlib
from collections.abc import Sequence
from typing import IO, Annotated, Any, NamedTuple, Self

from fastapi import Header
from sqlalchemy import select
from sqlalchemy.orm import Mapped, Session, mapped_column

from somfuse.errors import InputError
from somfuse_service.db.engine import lock

Key = Annotated[
    str | None, Header(max_length=255, description="Repeating a request with the same key gives the first one's result")
]


class Keyed:
    idempotency_key: Mapped[str | None] = mapped_column(index=True)
    fingerprint: Mapped[str | None]


class Attempt(NamedTuple):
    key: str | None
    fingerprint: str | None

    @classmethod
    def of(cls, key: str | None, options: object, files: Sequence[tuple[str, IO[bytes]]]) -> Self:
        if not key:
            return cls(None, None)
        for _, file in files:
            file.seek(0)
        digests = [(name, hashlib.file_digest(file, "sha256").digest()) for name, file in files]  # type: ignore[call-overload]
        return cls(key, hashlib.sha256(repr((options, digests)).encode()).hexdigest())

    def find_earlier(self, session: Session, table: Any) -> Any:
        """The row that an earlier attempt made. Others with the same key wait until the transaction ends."""
        if not self.key:
            return None
        lock(session, f"key {self.key}")
        earlier = session.scalar(select(table).filter_by(idempotency_key=self.key))
        if earlier and earlier.fingerprint != self.fingerprint:
            raise InputError(f"Idempotency-Key: it made {earlier.id} from another body or query. Use a new key.")
        return earlier

    def mark(self, row: Keyed) -> None:
        row.idempotency_key, row.fingerprint = self
