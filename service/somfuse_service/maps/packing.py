"""A record as one string of bytes, for a clustering's row and a job's parts."""

import io

import orjson

from somfuse.io.records import Record, join_arrays, split_arrays


def record_to_bytes(record: Record) -> bytes:
    """A line of JSON, then each array that it names."""
    described, arrays = split_arrays(record)
    sizes = {name: len(npy) for name, npy in arrays.items()}
    return b"".join([orjson.dumps([described, sizes]), b"\n", *arrays.values()])


def record_from_bytes(data: bytes) -> Record:
    stream = io.BytesIO(data)
    described, sizes = orjson.loads(stream.readline())
    return join_arrays(described, {name: stream.read(size) for name, size in sizes.items()})
