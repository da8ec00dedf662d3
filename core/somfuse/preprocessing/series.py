"""Rows that follow each other in time: moving averages, and how far a column wanders."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import scipy

from somfuse._util import parsing
from somfuse._util.arrays import Floats, Floats32, Ints
from somfuse.errors import InputError
from somfuse.preprocessing.reading import Rows

_LEVEL = 0.001  # of the prediction interval that sets a wandering column's extra variance


class History:
    """What the earlier parts of a table leave to the next: how many rows they had, and the last of each series."""

    def __init__(self, rows: int = 0) -> None:
        self.rows, self.has_unnamed_series = rows, False
        self._numbers: dict[str | None, int] = {}
        self._last: tuple[Floats32, Ints, Floats] | None = None

    def number_series(self, rows: Rows, column: str | None) -> Ints:
        """Rows that lack the column are one series."""
        places, keys = np.zeros(len(rows), np.int64), list[object]([None])
        if isinstance(rows, pa.Table | pa.RecordBatch):
            if column in rows.schema.names:
                if pa.types.is_nested(kind := rows[column].type):
                    raise InputError(f"Column {column!r} is of type {kind}, but must name one series in each row.")
                keys, places = parsing.factorise(rows[column])
        elif column is not None and not isinstance(rows, np.ndarray):
            places, keys = np.arange(len(rows)), [row.get(column) if isinstance(row, Mapping) else None for row in rows]
        keys = [int(key) if isinstance(key, float) and key.is_integer() else key for key in keys]
        names = (None if key is None else str(key) for key in keys)
        numbers = np.array([self._numbers.setdefault(name, len(self._numbers)) for name in names], np.int64)[places]
        self.has_unnamed_series |= self._numbers.get(None, -1) in numbers
        return numbers

    def average(
        self, matrix: Floats32, series: Ints, window: int, times: Floats | None = None
    ) -> tuple[Floats32, Ints]:
        """Each value's mean over the last `window` rows of its series, and how many rows that was.

        Rows follow each other by their `times`, or else as they stand.
        """
        count, times = len(matrix), np.full(len(matrix), np.nan) if times is None else times
        if self._last:
            matrix = np.vstack([self._last[0], matrix])
            series, times = np.append(self._last[1], series), np.append(self._last[2], times)
        order = np.argsort(series, kind="stable") if np.isnan(times).any() else np.lexsort((times, series))
        is_new = order >= len(order) - count
        if (is_new[:-1] & ~is_new[1:] & (np.diff(series[order]) == 0)).any():
            raise InputError("The rows go back in time, and are too many to sort for the window. Sort them by time.")
        rows, ordered, places = matrix[order], series[order], np.arange(len(order))
        ages, later = places - np.searchsorted(ordered, ordered), np.searchsorted(ordered, ordered, "right") - places
        self._last = rows[later < window], ordered[later < window], times[order[later < window]]
        for values in rows.T:
            present = ~np.isnan(values)
            sums = _window_sums(np.where(present, values.astype(float), 0), ages, window)
            counts = (ages + 1).clip(max=window) if present.all() else _window_sums(present * 1.0, ages, window)
            values[present] = sums[present] / counts[present]
        places[order] = np.arange(len(order))
        places = places[len(places) - count :]
        return rows[places], (ages[places] + 1).clip(max=window)


def times_of(rows: Rows, column: str | None) -> Floats | None:
    """None unless the rows have that column, as numbers, dates or ISO text."""
    if isinstance(rows, pa.Table | pa.RecordBatch):
        if column not in rows.schema.names:
            return None
        if parsing.is_number(kind := rows[column].type) or parsing.is_time(kind):
            return parsing.as_floats(rows[column])
        rows = rows.select([column]).to_pylist()
    try:
        return np.array([parsing.seconds(row[column]) for row in rows], float)
    except (LookupError, TypeError, ValueError):
        return None


def _window_sums(values: Floats, ages: Ints, window: int) -> Floats:
    """By doubling. Unlike a running sum, it keeps no rounding error from an extreme value that has left the window."""
    total, done = np.zeros(len(values)), 0
    for size in (1 << bit for bit in range(window.bit_length())):
        if window & size:
            total, done = total + np.where(ages >= done, np.roll(values, done), 0), done + size
        values = values + np.where(ages >= size, np.roll(values, size), 0)
    return total


def effective_counts(offsets: Floats) -> Floats:
    """Rows over each column's integrated autocorrelation time, summed up to the first lag that is not positive."""
    products = np.fft.irfft(np.abs(np.fft.rfft(offsets, 2 * len(offsets), axis=0)) ** 2, axis=0)[: len(offsets)]
    correlations = products / (products[0] + 1e-300)
    return len(offsets) / (2 * (correlations * np.cumprod(correlations > 0, 0)).sum(0) - 1).clip(1)


def widening(counts: Floats) -> Floats:
    """How much wider Student's prediction interval from so few independent values is than the normal one."""
    student = scipy.special.stdtrit(np.maximum(counts - 3, 2), _LEVEL / 2)
    return student / scipy.special.ndtri(_LEVEL / 2) * np.sqrt(1 + 1 / counts)
