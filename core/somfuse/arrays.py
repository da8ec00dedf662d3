"""Names for the kinds of array that the core passes around. A field of one of these types can be stored and loaded."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import CoreSchema, core_schema


@dataclass(frozen=True)
class _Of:
    """Has pydantic pass an array through when dumping. When loading, the context is a function that fetches it."""

    dtype: type[np.generic]

    def __get_pydantic_core_schema__(self, *_: Any) -> CoreSchema:
        return core_schema.with_info_plain_validator_function(self._fetched)

    def _fetched(self, stored: object, info: core_schema.ValidationInfo) -> np.ndarray:
        array = info.context(stored) if info.context else stored
        if not isinstance(array, np.ndarray) or array.dtype != self.dtype:
            raise ValueError(f"must be an array of {self.dtype.__name__}")
        return np.ascontiguousarray(array)


Floats = Annotated[NDArray[np.float64], _Of(np.float64)]
Floats32 = Annotated[NDArray[np.float32], _Of(np.float32)]
Ints = Annotated[NDArray[np.int64], _Of(np.int64)]
Bools = Annotated[NDArray[np.bool_], _Of(np.bool_)]


def distinct_rows(rows: Floats32) -> Ints:
    """Where each different row first stands. Rows are compared by their bytes, so gaps are equal."""
    return np.unique(np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}"), return_index=True)[1]
