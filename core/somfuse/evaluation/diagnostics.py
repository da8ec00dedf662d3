"""Faults that no measure of a map shows: a table with nothing to find, and a map that folds over."""

from collections.abc import Sequence
from enum import Enum, auto

import numpy as np

from somfuse._util.arrays import Floats32, distinct_rows
from somfuse.kernels.search import Search
from somfuse.maps import Lattice
from somfuse.maps.map import Map
from somfuse.maps.pca import PCA, subtract_mean, without_extremes

_MOST_ROWS, _MOST_VALUES, _FEWEST_ROWS = 2_000, 1_000_000, 20
_ENOUGH_ROWS = 50
_BINS = 10
_REACH = 2.5  # in deviations; unclipped, one row that is far out in every column would correlate them all


class Structure(Enum):
    FOUND = auto()
    NOISE = auto()
    UNKNOWN = auto()


def total_variance(rows: Floats32) -> float:
    """The MSQE of one unit at the mean."""
    offsets, counts = subtract_mean(rows), np.count_nonzero(~np.isnan(rows), axis=0)
    return float((np.einsum("ij,ij->j", offsets, offsets, dtype=np.float64) / np.maximum(counts, 1)).sum())


def structure(rows: Floats32, spans: Sequence[slice]) -> Structure:
    """Shuffling each feature on its own destroys every relation between them. In noise it changes nothing."""
    if len(rows) < _FEWEST_ROWS:
        return Structure.UNKNOWN
    rng = np.random.default_rng(0)
    rows = subtract_mean(_subsample(rows, rng))
    rows = _without_copies(rows, _shuffle(rows, spans, rng))
    shuffled = _shuffle(rows, spans, rng)
    if (
        len(spans) == 1
        or _is_correlated(rows, shuffled)
        or _is_crowded(rows, spans, rng)
        or any(map(_has_groups, rows.T))
    ):
        return Structure.FOUND
    return Structure.NOISE if len(rows) >= _ENOUGH_ROWS else Structure.UNKNOWN


def is_turned_over(fitted: Map, rows: Floats32) -> bool:
    """Whether the rows lie in a plane, and much of the map lies in it face down, like half of a bow tie."""
    lattice = fitted.topology
    if not isinstance(lattice, Lattice) or lattice.wrap or min(lattice.rows, lattice.cols) < 3:
        return False
    rows = _subsample(rows, np.random.default_rng(0))
    pca = PCA.of(rows)
    major, minor = pca.deviations**2
    if minor <= max(10 * (total_variance(rows) - major - minor), 0.01 * major):
        return False
    sheet = (fitted.codebook @ pca.axes.T).reshape(lattice.rows, lattice.cols, 2)
    rising, falling = sheet[1:, 1:] - sheet[:-1, :-1], sheet[1:, :-1] - sheet[:-1, 1:]
    areas = rising[..., 0] * falling[..., 1] - rising[..., 1] * falling[..., 0]
    return bool(abs(areas.sum()) < 0.6 * np.abs(areas).sum())


def _subsample(rows: Floats32, rng: np.random.Generator) -> Floats32:
    most = min(_MOST_ROWS, max(_MOST_VALUES // rows.shape[1], 4 * _ENOUGH_ROWS))
    return without_extremes(rows[rng.choice(len(rows), min(len(rows), most), replace=False)])


def _shuffle(rows: Floats32, spans: Sequence[slice], rng: np.random.Generator) -> Floats32:
    return np.hstack([rng.permutation(rows[:, span]) for span in spans])


def _without_copies(rows: Floats32, shuffled: Floats32) -> Floats32:
    """A record entered twice lies next to itself, which is no pattern. Among few levels, equal rows are no copies."""
    firsts, at_random = distinct_rows(rows)[0], distinct_rows(shuffled)[0]
    are_copies = len(at_random) > 0.99 * len(rows) and len(firsts) >= _ENOUGH_ROWS
    return rows[np.sort(firsts)] if are_copies else rows


def _is_correlated(rows: Floats32, shuffled: Floats32) -> bool:
    deviations = rows.std(0, dtype=np.float64)
    scales = np.where(deviations > 0, deviations, 1).astype(np.float32)
    real, baseline = (PCA.of((each / scales).clip(-_REACH, _REACH)).deviations[0] ** 2 for each in (rows, shuffled))
    return real > baseline * (1.05 + 3 / len(rows) ** 0.5)


def _is_crowded(rows: Floats32, spans: Sequence[slice], rng: np.random.Generator) -> bool:
    """Whether rows lie nearer to other rows than they do once shuffled."""
    others, rows = np.split(rows, [len(rows) // 4])
    shuffled = _shuffle(rows, spans, rng)
    real, baseline = (np.sqrt(Search(others).match(each).squared) for each in (rows, shuffled))
    gains = baseline - real
    return gains.mean() > max(0.02 * baseline.mean(), 3.5 * gains.std() / len(gains) ** 0.5)


def _has_groups(values: Floats32) -> bool:
    """Whether a column's histogram has a deep valley. Ratings and counts have valleys that mean nothing."""
    values = np.sort(values)[len(values) // 100 : len(values) - len(values) // 100]
    distinct = values[np.flatnonzero(np.diff(values))]  # also drops the heap of missing values at 0
    if len(distinct) < 4 * _BINS:
        return False
    counts = np.bincount(((distinct - values[0]) / (values[-1] - values[0]) * _BINS).astype(int), minlength=_BINS)
    rims = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    return bool((rims - 2 * counts > 3 * np.sqrt(rims + 4 * counts)).any())
