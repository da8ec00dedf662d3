"""Datasets in SQL: a description, and the rows as Parquet chunks."""

from datetime import datetime
from typing import Any

import pyarrow as pa
from sqlalchemy import JSON, BigInteger, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from somfuse_service.db.engine import Base
from somfuse_service.http.idempotency import Keyed


class DatasetRow(Keyed, Base):
    __tablename__ = "datasets"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    visible: Mapped[bool] = mapped_column(index=True)  # false while chunks are being written or deleted
    written_at: Mapped[datetime]
    rows: Mapped[int] = mapped_column(BigInteger, default=0)
    columns: Mapped[list[dict[str, Any]]] = mapped_column(JSON, default=list)
    notes: Mapped[list[str]] = mapped_column(JSON, default=list)
    arrow_schema: Mapped[bytes] = mapped_column(default=b"", deferred=True)

    @property
    def schema(self) -> pa.Schema:
        return pa.ipc.read_schema(pa.py_buffer(self.arrow_schema))

    @property
    def empty(self) -> set[str]:
        """The columns of nothing but missing values."""
        return {column["name"] for column in self.columns if column["missing"] == self.rows}


class ChunkRow(Base):
    __tablename__ = "dataset_chunks"

    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True)
    first_row: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    rows: Mapped[int]
    parquet: Mapped[bytes]
