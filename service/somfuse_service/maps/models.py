"""Maps in SQL. docs/reference/api.md describes these tables for analysts."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON, BigInteger, Double, ForeignKey, UniqueConstraint, false
from sqlalchemy.orm import Mapped, mapped_column, relationship

from somfuse_service.db.engine import Base
from somfuse_service.http.idempotency import Keyed


class NameRow(Base):
    """Outlives its maps, so that no version number is used twice."""

    __tablename__ = "map_names"

    name: Mapped[str] = mapped_column(primary_key=True)
    last_version: Mapped[int]
    revision: Mapped[int] = mapped_column(BigInteger, server_default="0")
    """Rises whenever the versions, aliases or clusterings of the name change."""


class MapRow(Keyed, Base):
    __tablename__ = "maps"
    __table_args__ = (UniqueConstraint("name", "version"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    version: Mapped[int]
    created_at: Mapped[datetime]
    dataset_id: Mapped[str | None]  # no foreign key: a map outlives its dataset
    units: Mapped[int]
    members: Mapped[int]
    features: Mapped[list[str]] = mapped_column(JSON)
    spec: Mapped[dict[str, Any] | None]
    notes: Mapped[list[str]] = mapped_column(JSON)
    alias_rows: Mapped[list["AliasRow"]] = relationship(order_by="AliasRow.alias", viewonly=True, lazy="selectin")

    @property
    def aliases(self) -> list[str]:
        return [row.alias for row in self.alias_rows]


class DocumentRow(Base):
    """All of a map that is not an array."""

    __tablename__ = "map_documents"

    map_id: Mapped[str] = mapped_column(ForeignKey("maps.id", ondelete="CASCADE"), primary_key=True)
    format: Mapped[int] = mapped_column(server_default="2")
    document: Mapped[dict[str, Any]]


class ArrayRow(Base):
    __tablename__ = "map_arrays"

    map_id: Mapped[str] = mapped_column(ForeignKey("maps.id", ondelete="CASCADE"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    npy: Mapped[bytes]


class MeasuresRow(Base):
    __tablename__ = "map_measures"

    map_id: Mapped[str] = mapped_column(ForeignKey("maps.id", ondelete="CASCADE"), primary_key=True)
    split: Mapped[str] = mapped_column(primary_key=True)
    subject: Mapped[str] = mapped_column(primary_key=True)
    member: Mapped[int] = mapped_column(primary_key=True)  # -1 unless the subject is "member"
    rows: Mapped[int]
    msqe: Mapped[float] = mapped_column(Double)
    quantization_error: Mapped[float] = mapped_column(Double)
    distortion: Mapped[float] = mapped_column(Double)
    topographic_error: Mapped[float] = mapped_column(Double)
    trustworthiness: Mapped[float] = mapped_column(Double)
    classification_error: Mapped[float | None] = mapped_column(Double)
    robust_msqe: Mapped[float | None] = mapped_column(Double)
    target_rmse: Mapped[float | None] = mapped_column(Double)


class PredictionMeasureRow(Base):
    __tablename__ = "prediction_measures"

    map_id: Mapped[str] = mapped_column(ForeignKey("maps.id", ondelete="CASCADE"), primary_key=True)
    prediction: Mapped[str] = mapped_column(primary_key=True)
    measure: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[float] = mapped_column(Double)


class AliasRow(Base):
    __tablename__ = "map_aliases"

    name: Mapped[str] = mapped_column(primary_key=True)
    alias: Mapped[str] = mapped_column(primary_key=True)
    map_id: Mapped[str] = mapped_column(ForeignKey("maps.id"), index=True)


class ClusteringRow(Base):
    __tablename__ = "map_clusterings"

    map_id: Mapped[str] = mapped_column(ForeignKey("maps.id", ondelete="CASCADE"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    units: Mapped[list[int]] = mapped_column(JSON)
    names: Mapped[list[str | None]] = mapped_column(JSON)
    is_default: Mapped[bool] = mapped_column(server_default=false())
    record: Mapped[bytes | None]  # its borders, totals and stability
