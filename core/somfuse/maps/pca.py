"""Principal components. Maps start from the first two, and coarse members are trained in the first few."""

from dataclasses import dataclass

import numpy as np

from somfuse._util import threads
from somfuse._util.arrays import Floats, Floats32
from somfuse.kernels.search import Search
from somfuse.kernels.sums import totals

_FEW_COLUMNS, _TRIAL_AXES = 36, 12
_POWER_STEPS = 5
_COMPONENTS, _MOST_MISSING, _VALUES_PER_TASK = 32, 0.02, 500_000
_BULK, EXTREME = 0.99, 5.0  # a row is extreme this many times as far out as that share of the rows reaches


def without_extremes(rows: Floats32) -> Floats32:
    """One mistyped row would otherwise be a table's whole spread, and flatten its map to a line."""
    return _bulk(rows)[0]


def _bulk(rows: Floats32) -> tuple[Floats32, Floats]:
    """The rows that are not extreme, and their mean."""
    while True:
        centre = mean_row(rows)
        squared = Search(centre[None]).match(rows).squared
        extreme = squared > EXTREME**2 * np.quantile(squared, _BULK, method="lower")
        if not extreme.any() or not (np.fmax.reduce(bulk := rows[~extreme]) > np.fmin.reduce(bulk)).any():
            return rows, centre
        rows = bulk


def mean_row(rows: Floats32) -> Floats:
    """Over the values present; 0 for a column that has none."""
    return totals(rows, np.zeros(len(rows), np.int64), 1).means(np.zeros((1, rows.shape[1])))[0]


def subtract_mean(rows: Floats32, centre: Floats | Floats32 | None = None) -> Floats32:
    """Each row less the mean, with 0 for a missing value."""
    offsets = rows - (mean_row(rows) if centre is None else centre).astype(np.float32)
    offsets[np.isnan(offsets)] = 0
    return offsets


@dataclass(frozen=True)
class PCA:
    centre: Floats
    axes: Floats
    """2 × dimensions: the first two principal axes, each as long as the deviation along it."""

    @property
    def deviations(self) -> Floats:
        return np.linalg.norm(self.axes, axis=1)

    @classmethod
    def of(cls, rows: Floats32) -> "PCA":
        rows, centre = _bulk(rows)
        offsets = subtract_mean(rows, centre)
        size = float(np.abs(offsets).max()) or 1.0
        offsets /= size
        basis = _steady_subspace(offsets, _TRIAL_AXES)
        scores = (offsets @ basis).astype(np.float64)
        variances, turns = np.linalg.eigh(scores.T @ scores / len(rows))
        largest = (basis @ turns * np.sqrt(variances.clip(0))).T[::-1][:2]
        axes = np.zeros((2, rows.shape[1]))
        axes[: len(largest)] = size * largest * np.where(largest.sum(1, keepdims=True) < 0, -1, 1)
        return cls(centre, axes)

    def coordinates(self, rows: Floats32) -> Floats:
        return (rows - self.centre) @ (self.axes / np.maximum(self.deviations, 1e-300)[:, None]).T

    def align_to(self, other: "PCA") -> "PCA":
        """Procrustes alignment: the axes are rotated or mirrored in their plane to lie nearest to those of `other`."""
        left, _, right = np.linalg.svd(other.axes @ self.axes.T)
        return PCA(self.centre, left @ right @ self.axes)


@dataclass(frozen=True)
class Subspace:
    """The span of a table's leading principal components. Distances within it are those of the table's own space."""

    centre: Floats32
    basis: Floats32
    """Dimensions × components."""

    @classmethod
    def of(cls, rows: Floats32) -> "Subspace | None":
        """None if the table is narrow already, or so incomplete that means in place of values would move its rows."""
        if rows.shape[1] <= 1.5 * _COMPONENTS or np.isnan(rows).mean() > _MOST_MISSING:
            return None
        rows, centre = _bulk(rows)
        offsets = subtract_mean(rows, centre)
        basis = _steady_subspace(offsets / (np.abs(offsets).max() or 1), _COMPONENTS)
        return cls(centre.astype(np.float32), basis)

    def reduce(self, rows: Floats32) -> Floats32:
        parts = threads.slices(len(rows), _VALUES_PER_TASK // rows.shape[1] + 1)
        return np.concatenate(threads.each(lambda part: subtract_mean(rows[part], self.centre) @ self.basis, parts))

    def restore(self, points: Floats32) -> Floats32:
        return points @ self.basis.T + self.centre


def leading_subspace(offsets: Floats32, axes: int, rng: np.random.Generator, steps: int = 3) -> Floats32:
    """Orthonormal columns that span the largest components. Subspace iteration needs no columns × columns matrix."""
    basis = rng.standard_normal((offsets.shape[1], axes), np.float32)
    for _ in range(steps):
        basis = np.linalg.qr(offsets.T @ (offsets @ basis))[0]
    return np.ascontiguousarray(basis)


def _steady_subspace(offsets: Floats32, axes: int) -> Floats32:
    """With no randomness of its own, so that a map's orientation does not depend on the seed."""
    if offsets.shape[1] <= _FEW_COLUMNS:
        return np.eye(offsets.shape[1], dtype=np.float32)
    return leading_subspace(offsets, axes, np.random.default_rng(0), _POWER_STEPS)
