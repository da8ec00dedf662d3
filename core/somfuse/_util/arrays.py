"""Names for the kinds of array that the core passes around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def distinct_rows(rows: np.ndarray) -> tuple[Ints, Ints]:
    """Where each different row first stands, and the place of every row among those.

    Rows are compared by a 64-bit hash of their bytes, so missing values are equal, and wide rows sort quickly.
    """
    words = np.ascontiguousarray(rows).view(np.uint32)
    factors = np.random.default_rng(0).integers(2**64, size=words.shape[1], dtype=np.uint64)
    hashes = np.einsum("ij,j->i", words ^ (words >> 16), factors)
    return np.unique(hashes, return_index=True, return_inverse=True)[1:]
