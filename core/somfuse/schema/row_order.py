"""Signs that a column says when or where the rows were recorded: a clock rises with them, and a sample fills a run."""

import numpy as np
import pyarrow as pa

from somfuse._util import parsing

GLANCE = 64
"""The first so many rows rule out most columns at no cost."""
_FEWEST_STEPS = 10
_LONG_RUN = 10


def rises(column: pa.ChunkedArray) -> bool:
    """Whether a number goes up or down in order. It may start again after a long stretch, as in each sample."""
    if not parsing.is_number(column.type) or min(_count_steps(_known(column[:GLANCE]))) > GLANCE / _LONG_RUN:
        return False
    against, along = sorted(_count_steps(_known(column)))
    return along >= _FEWEST_STEPS and along >= 2 * _LONG_RUN * against


def has_long_runs(column: pa.ChunkedArray) -> bool:
    """Whether its value changes under a tenth as often as it would if the rows were shuffled, or never."""
    if sum(_count_steps(_known(column[:GLANCE]))) > GLANCE / 4:
        return False
    values = _known(column)
    counts = np.unique_counts(values).counts.astype(float)
    return _LONG_RUN * sum(_count_steps(values)) <= len(values) - (counts**2).sum() / max(len(values), 1)


def _count_steps(values: np.ndarray) -> tuple[int, int]:
    return int(np.count_nonzero(values[1:] > values[:-1])), int(np.count_nonzero(values[1:] < values[:-1]))


def _known(column: pa.ChunkedArray) -> np.ndarray:
    """The values that are not missing, with a number for each level."""
    if not parsing.is_numeric(column.type):
        return column.dictionary_encode().combine_chunks().indices.drop_null().to_numpy()
    values = parsing.as_floats(column)
    return values[np.isfinite(values)]
