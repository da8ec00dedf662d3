"""Filled gaps: a ridge regression from the values that a row has to those that it lacks, over the cells around it."""

import numpy as np

from somfuse import threads
from somfuse.answers.cells import Cells
from somfuse.arrays import Floats, Floats32, Ints
from somfuse.kernels.nearest import nearest
from somfuse.kernels.regression import fill_gaps

_CELLS = 16
_RIDGE = 0.03
_ROWS_PER_TASK = 512


def estimates(cells: Cells, rows: Floats32, winners: Ints) -> Floats:
    """Each row as the map would complete it. A codebook that came without hits gives the winner's weights."""
    if not cells.hits.any():
        return cells.means[winners].astype(np.float64)
    used = cells.hits > 0
    means, hits, found = cells.means[used], cells.hits[used], rows.astype(np.float64)

    def estimate(part: slice) -> None:
        around, squared = nearest(rows[part], means, _CELLS)
        scale = np.maximum(squared.mean(1, keepdims=True), 1e-300)
        weights = hits[around] / (squared / scale + 0.25) ** 1.5
        weights /= weights.sum(1, keepdims=True)
        fill_gaps(rows[part], means, around, weights, _RIDGE * (weights * squared).sum(1) + 1e-30, found[part])

    threads.each(estimate, threads.slices(len(rows), _ROWS_PER_TASK))
    return found
