"""The last step of encoding: centre, scale, and turn columns of doubles into rows of singles."""

from somfuse.kernels.compiling import Doubles1, Doubles2, Ints1, OutSingles2, kernel

_TILE = 16  # more rows than this, a power of two apart, evict each other from the cache


@kernel
def scale_into(
    columns: Doubles2, centres: Doubles1, gains: Doubles1, dimensions: Ints1, limit: float, rows: OutSingles2
) -> bool:
    """Write each column to its dimension of `rows`, and tell whether any value came out larger than `limit`."""
    beyond = False
    for start in range(0, len(rows), _TILE):
        tile = rows[start : start + _TILE]
        for column in range(len(columns)):
            values = columns[column, start : start + _TILE]
            centre, gain, target = centres[column], gains[column], tile[:, dimensions[column]]
            for row in range(len(values)):
                value = (values[row] - centre) * gain
                beyond |= abs(value) > limit
                target[row] = value
    return beyond
