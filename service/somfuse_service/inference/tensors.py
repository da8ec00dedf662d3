"""The Open Inference Protocol's tensors, as JSON or under its binary extension, to and from arrays."""

import contextlib
import io
import math
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from somfuse._util.limits import MIN_VECTOR
from somfuse._util.messages import format_list
from somfuse.errors import InputError
from somfuse.preprocessing.reading import Rows
from somfuse_service.errors import TooLarge
from somfuse_service.http import parsing
from somfuse_service.inference.bodies import check_row_count
from somfuse_service.inference.protocol import Datatype, InputTensor

MAX_VALUES = 32_000_000
_LENGTH = struct.Struct("<I")
_DTYPES = {
    "BOOL": "?",
    **{f"UINT{8 * size}": f"<u{size}" for size in (1, 2, 4, 8)},
    **{f"INT{8 * size}": f"<i{size}" for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": f"<f{size}" for size in (2, 4, 8)},
}
# A tensor has no nulls, so booleans go out as integers, which have room for "unknown".
_OUTPUT_DATATYPES: dict[str, Datatype] = {"b": "INT8", "i": "INT64", "f": "FP64", "O": "BYTES"}
_UNKNOWN = -1


def rows_of(inputs: list[InputTensor], binary: memoryview, features: list[str], series: str | None = None) -> Rows:
    """Rows × features, from one tensor of whole rows or one for each column."""
    declared = sum(tensor.parameters.binary_data_size or 0 for tensor in inputs)
    if declared != len(binary):
        raise InputError(
            f"The inputs' binary_data_size adds up to {declared}, but {len(binary)} bytes follow the JSON."
        )
    listed = [tensor for tensor in inputs if tensor.data is not None or tensor.datatype == "BYTES"]
    if sum(math.prod(tensor.shape) * (8 if tensor.datatype == "BYTES" else 1) for tensor in listed) > MAX_VALUES:
        raise TooLarge(f"A request may hold {MAX_VALUES:,} numbers, or an eighth as many strings. Send it in parts.")
    arrays, start = {}, 0
    for tensor in inputs:
        if tensor.name in arrays:
            raise InputError(f"There is more than one input named {tensor.name!r}. Keep one.")
        check_row_count(tensor.shape[0])
        stop = start + (tensor.parameters.binary_data_size or 0)
        arrays[tensor.name], start = _array(tensor, binary[start:stop]), stop
    if len(arrays) == 1 and list(arrays) != features:
        return arrays[inputs[0].name]
    if missing := [name for name in features if name not in arrays]:
        raise InputError(
            f"The inputs lack {format_list(missing)}. Send a tensor for each feature, or one of whole rows."
        )
    if series is not None and series in arrays:
        features = list(dict.fromkeys([*features, series]))
    columns, count = [arrays[name] for name in features], len(arrays[features[0]])
    shapes = {name: arrays[name].shape for name in features}
    scalars = {
        name: shape for name, shape in shapes.items() if shape[0] != count or len(shape) != 2 or shape[1] < MIN_VECTOR
    }
    if wrong := [name for name, shape in scalars.items() if shape not in ((count,), (count, 1))]:
        raise InputError(
            f"Input {format_list(wrong)} must have shape [{count}] or [{count}, 1]: one value for each row."
        )
    if series not in arrays and all(column.dtype.kind in "fiu" for column in columns):
        return np.column_stack(columns)
    with contextlib.suppress(pa.ArrowException, OverflowError):  # unless a tensor in JSON mixes kinds of value
        return pa.table([column.ravel() for column in columns], features)
    return np.column_stack([column.astype(object) for column in columns])


def _array(tensor: InputTensor, binary: memoryview) -> np.ndarray:
    if (tensor.data is None) == (tensor.parameters.binary_data_size is None):
        raise InputError(f"Input {tensor.name!r} needs either `data` or the parameter binary_data_size.")
    size = math.prod(tensor.shape)
    if isinstance(tensor.data, parsing.LongArray):
        values = np.concatenate(list(_long_values(tensor, tensor.data, size)))
    elif tensor.data is not None:
        values = _json_values(tensor, tensor.data)
    elif tensor.datatype == "BYTES":
        values = np.array(_strings(tensor.name, binary, size), object)
    elif len(binary) == size * np.dtype(_DTYPES[tensor.datatype]).itemsize:
        values = np.frombuffer(binary, _DTYPES[tensor.datatype])
    else:
        raise InputError(
            f"Input {tensor.name!r} has {len(binary)} bytes, which is not {size} {tensor.datatype} values."
        )
    if values.size != size:
        raise InputError(f"Input {tensor.name!r} has {values.size} values, but its shape {tensor.shape} needs {size}.")
    return values.reshape(tensor.shape)


def _json_values(tensor: InputTensor, data: list[Any]) -> np.ndarray:
    if tensor.datatype.startswith("FP"):
        # The encoding names the row and the column at fault.
        with contextlib.suppress(ValueError, TypeError, OverflowError):
            return np.asarray(data, float)
    return np.array(data, object, ndmax=len(tensor.shape))


def _long_values(tensor: InputTensor, data: parsing.LongArray, size: int) -> Iterator[np.ndarray]:
    """Stops at the first slice that holds a wrong value, or more values than the shape does."""
    kinds = {int, float, bool, type(None)} | ({str} if tensor.datatype == "BYTES" else set())
    for items in data.slices():
        values = _json_values(tensor, items).ravel()
        if values.dtype == object and (wrong := [value for value in values.tolist() if type(value) not in kinds]):
            raise InputError(f"Input {tensor.name!r} holds {format_list(wrong[:1])}, which is not {tensor.datatype}.")
        if (size := size - values.size) < 0:
            raise InputError(f"Input {tensor.name!r} has more values than its shape {tensor.shape} holds.")
        yield values


def _strings(name: str, binary: memoryview, size: int) -> list[str]:
    stream, strings = io.BytesIO(binary), list[str]()
    try:
        while len(strings) <= size and (head := stream.read(_LENGTH.size)):
            (length,) = _LENGTH.unpack(head)
            strings.append(struct.unpack(f"{length}s", stream.read(length))[0].decode())
    except (struct.error, UnicodeDecodeError):
        raise InputError(f"Value {len(strings) + 1} of input {name!r} is cut short, or is not UTF-8.") from None
    return strings


def datatype_of(values: np.ndarray) -> Datatype:
    return _OUTPUT_DATATYPES[values.dtype.kind]


def output(name: str, values: np.ndarray, as_binary: bool) -> tuple[dict[str, Any], bytes]:
    """The tensor's JSON, and its part of the binary data."""
    datatype = datatype_of(values)
    tensor: dict[str, Any] = {"name": name, "datatype": datatype, "shape": [len(values)]}
    if datatype != "BYTES":
        values = np.ma.filled(values.astype(_DTYPES[datatype], copy=False), _UNKNOWN)
    if not as_binary:
        return tensor | {"data": values}, b""
    if datatype == "BYTES":
        encoded = (b"" if value is None else str(value).encode() for value in values.tolist())
        binary = b"".join(_LENGTH.pack(len(text)) + text for text in encoded)
    else:
        binary = values.tobytes()
    return tensor | {"parameters": {"binary_data_size": len(binary)}}, binary
