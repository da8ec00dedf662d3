"""Per-unit sums of rows."""

from typing import NamedTuple

import numpy as np

from somfuse._util import threads
from somfuse._util.arrays import Floats, Floats32, Ints
from somfuse.kernels.compiling import Doubles1, Ints1, OutDoubles1, OutDoubles2, Singles2, kernel

_MOST_TASKS = 8
_UNWEIGHTED = np.empty(0)


class Totals(NamedTuple):
    sums: Floats
    """Units × dimensions: the sum of the values present."""
    counts: Floats
    """How many values each sum has: units × dimensions, or units × 1 where the rows have no missing values."""
    hits: Floats

    def means(self, otherwise: Floats | Floats32) -> Floats:
        """Each unit's mean, or its value in `otherwise` where it has none."""
        return np.divide(self.sums, self.counts, out=np.array(otherwise, np.float64), where=self.counts > 0)


def totals(rows: Floats32, bmus: Ints, units: int, picks: Ints | None = None, weights: Floats | None = None) -> Totals:
    """Add each of `rows[picks]`, times its weight, to its BMU. Rows whose BMU is -1 are left out."""

    def add_up(part: slice) -> tuple[Floats, Floats, Floats]:
        sums, absent, hits = np.zeros((units, rows.shape[1])), np.zeros((units, rows.shape[1])), np.zeros(units)
        picked = np.arange(part.start, part.stop) if picks is None else picks[part]
        add_rows(rows, picked, bmus[part], _UNWEIGHTED if weights is None else weights[part], sums, absent, hits)
        return sums, absent, hits

    parts = threads.slices(len(bmus), max(32_768, 64 * units, -(-len(bmus) // _MOST_TASKS))) or [slice(0, 0)]
    (sums, absent, hits), *others = threads.each(add_up, parts)
    for more_sums, more_absent, more_hits in others:
        sums, absent, hits = sums + more_sums, absent + more_absent, hits + more_hits
    return Totals(sums, hits[:, None] - absent if absent.any() else hits[:, None], hits)


@kernel
def add_rows(
    rows: Singles2,
    picks: Ints1,
    bmus: Ints1,
    weights: Doubles1,
    sums: OutDoubles2,
    absent: OutDoubles2,
    hits: OutDoubles1,
) -> None:
    for i in range(len(picks)):
        row, unit = picks[i], bmus[i]
        if unit < 0:
            continue
        weight, incomplete = weights[i] if len(weights) else 1.0, False
        hits[unit] += weight
        for column in range(rows.shape[1]):
            value = rows[row, column]
            incomplete |= np.isnan(value)
            sums[unit, column] += 0.0 if np.isnan(value) else weight * value
        if incomplete:
            for column in range(rows.shape[1]):
                absent[unit, column] += weight * np.isnan(rows[row, column])


@kernel
def stretches(rows: Singles2, weights: Doubles1) -> Doubles1:
    """For each row, the weight of all the columns over that of the ones that it has; NaN if it has none."""
    found = np.empty(len(rows))
    for row in range(len(rows)):
        present = absent = 0.0
        for column in range(rows.shape[1]):
            weight, is_missing = weights[column], np.isnan(rows[row, column])
            present += 0.0 if is_missing else weight
            absent += weight if is_missing else 0.0
        found[row] = 1 + absent / present if present > 0 else np.nan
    return found
