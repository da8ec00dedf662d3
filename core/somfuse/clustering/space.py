"""The space in which clusters are sought: model space with its discrete columns shrunk, in few enough dimensions."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from somfuse._util import threads
from somfuse._util.arrays import Floats, Floats32
from somfuse.io.records import Reader, Record
from somfuse.maps.pca import leading_subspace

_STEP = 0.5  # the most that one step of a discrete column counts, as a share of the radius
_STEP_VALUES = 1_000_000
_WIDEST = 64
_ALIGNED = 0.8  # the share of a row that lies along an axis, and of that axis's variance that is the row's


@dataclass(frozen=True, eq=False)
class Space:
    scales: Floats32
    axes: Floats32 | None = None
    """Dimensions × principal axes, for a wide table."""

    @classmethod
    def fit(cls, rows: Floats32, radius: float, rng: np.random.Generator) -> Self:
        """Rows within `radius` are neighbours, so a step that is shorter cannot make a gap."""
        steps = np.array(threads.each(_step, np.ascontiguousarray(rows[:: rows.size // _STEP_VALUES + 1].T)))
        scales = np.divide(_STEP * radius, steps, out=np.ones(len(steps)), where=steps > _STEP * radius)
        scales = (scales / scales.max() if radius else np.ones(len(steps))).astype(np.float32)
        if len(scales) <= _WIDEST:
            return cls(scales)
        rows = np.nan_to_num(rows) * scales
        rows /= np.abs(rows).max() or 1
        return cls(scales, _principal_axes(rows, rng))

    @property
    def width(self) -> int:
        return len(self.scales) if self.axes is None else self.axes.shape[1]

    def transform(self, rows: Floats32) -> Floats32:
        """Missing values stay missing. On principal axes, the values present are stretched to make up for them."""
        if self.axes is None:
            return rows * self.scales
        points = rows @ (axes := self.scales[:, None] * self.axes)
        partial = rows[incomplete := np.isnan(points[:, 0])]
        stretch = rows.shape[1] / np.maximum(np.count_nonzero(~np.isnan(partial), axis=1, keepdims=True), 1)
        points[incomplete] = np.nan_to_num(partial) @ axes * stretch
        return points

    def invert(self, points: Floats32 | Floats) -> Floats32:
        return ((points if self.axes is None else points @ self.axes.T) / self.scales).astype(np.float32)

    def store(self) -> Record:
        return {"scales": self.scales, "axes": self.axes}

    @classmethod
    def load(cls, record: Reader, width: int) -> Self:
        axes = record.array("axes", np.float32, [width, _WIDEST], -2, 2) if "axes" in record else None
        return cls(record.array("scales", np.float32, [width], 1e-38, 1), axes)


def _principal_axes(rows: Floats32, rng: np.random.Generator) -> Floats32:
    """An outlier that gets an axis to itself could be read from it, so they are found again without that row."""
    axes = leading_subspace(rows, _WIDEST, rng)
    squares, lengths = (rows @ axes) ** 2, np.einsum("ij,ij->i", rows, rows)[:, None]
    exposed = ((squares > _ALIGNED * lengths) & (squares > _ALIGNED * squares.sum(0))).any(1)
    return _principal_axes(rows[~exposed], rng) if exposed.any() else axes


def _step(column: Floats32) -> float:
    """The usual distance between one value and the next."""
    values = np.unique(column[~np.isnan(column)])
    return float(np.median(np.diff(values))) if len(values) > 1 else 0.0
