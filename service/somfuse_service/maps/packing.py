"""Models and maps as JSON and .npy bytes, the forms in which SQL holds them."""

import io
from dataclasses import dataclass, replace
from typing import Any, Self

import orjson

from somfuse.clustering.clusters import AUTO
from somfuse.io.records import Reader, Record, join_arrays, split_arrays
from somfuse.maps.map import Map
from somfuse.model import Model


@dataclass(frozen=True)
class Packed:
    """A model that is ready to insert, so that the transaction has nothing to work out."""

    model: Model
    document: dict[str, Any]
    arrays: dict[str, bytes]

    @classmethod
    def of(cls, model: Model) -> Self:
        """Without its clusterings, each of which has a row of its own."""
        return cls(model, *split_arrays(replace(model, clusterings={}, default=AUTO).store()))

    @classmethod
    def read(cls, described: dict[str, Any], arrays: dict[str, bytes]) -> Self:
        return cls(Model.load(Reader(join_arrays(described, arrays))), described, arrays)

    def measures(self) -> list[dict[str, Any]]:
        """A row for each split and each map that was measured on it."""
        metrics, rows = self.model.metrics, []
        for split in ("train", "holdout"):
            if comparison := metrics and getattr(metrics, split):
                whole = [(name, -1, getattr(comparison, name)) for name in _SUBJECTS]
                members = [("member", index, measures) for index, measures in enumerate(comparison.members)]
                rows += [
                    {"split": split, "subject": subject, "member": member, "rows": comparison.rows, **vars(measures)}
                    for subject, member, measures in whole + members
                ]
        return rows


_SUBJECTS = ("fused", "single", "member_mean", "best_member")


def record_to_bytes(record: Record) -> bytes:
    """A line of JSON, then each array that it names."""
    described, arrays = split_arrays(record)
    sizes = {name: len(npy) for name, npy in arrays.items()}
    return b"".join([orjson.dumps([described, sizes]), b"\n", *arrays.values()])


def record_from_bytes(data: bytes) -> Record:
    stream = io.BytesIO(data)
    described, sizes = orjson.loads(stream.readline())
    return join_arrays(described, {name: stream.read(size) for name, size in sizes.items()})


def member_to_bytes(member: Map) -> bytes:
    return record_to_bytes(member.store())


def member_from_bytes(data: bytes) -> Map:
    return Map.load(Reader(record_from_bytes(data)))
