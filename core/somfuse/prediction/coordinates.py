"""The coordinates in which local models work: standardised, and for a wide table its principal components."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from somfuse._util.arrays import Floats32, Ints
from somfuse.io.records import Reader, Record
from somfuse.maps.pca import leading_subspace
from somfuse.prediction.regions import FEWEST_ROWS, NARROW
from somfuse.preprocessing import Encoding

_TAIL = 0.002  # the share of rows at each end that cannot stretch a column's scale
_COMPONENTS, _FEWEST_COMPONENTS, _MOST_LOADINGS = 96, 32, 500_000


@dataclass(frozen=True, eq=False)
class Coordinates:
    dimensions: Ints
    """Those of model space that count."""
    centre: Floats32
    scales: Floats32
    basis: Floats32
    """Dimensions × principal components. A narrow table has none."""
    noise: Floats32
    """The variance outside the components, over that of each."""

    @classmethod
    def plain(cls, dimensions: Ints) -> Self:
        ones = np.ones(len(dimensions), np.float32)
        return cls(dimensions, 0 * ones, ones, ones[:, None][:, :0], ones[:0])

    @classmethod
    def standardising(cls, rows: Floats32, encoding: Encoding) -> Self:
        """Each feature gets a variance in proportion to its weight, which model space denies to a rare value."""
        plain = cls.plain(active_dimensions(encoding))
        values, features = plain.standardise(rows), feature_numbers(encoding)[plain.dimensions]
        centre, variances = _moments(values)
        bulk = _moments(values.clip(*find_bounds(values, int(_TAIL * len(values)))))
        centre, variances = np.where(bulk[1] > 1e-12 * variances, bulk, (centre, variances))
        weights = encoding.dimension_weights[plain.dimensions]
        wanted, seen = (np.bincount(features, each)[features] for each in (weights / weights.mean(), variances))
        scales = np.sqrt(wanted / np.where(seen > 1e-24, seen, 1))
        return replace(plain, centre=centre.astype(np.float32), scales=scales.astype(np.float32))

    def reduced(self, rows: Floats32, rng: np.random.Generator, classes: int = 0, margin: float = 0) -> Self:
        """By subspace iteration. Many classes need many components to tell them apart.

        A component must have `margin` times the variance that noise alone reaches, which is the Marchenko-Pastur edge.
        """
        if (width := len(self.dimensions)) <= NARROW:
            return self
        values = np.nan_to_num(self.standardise(rows)).clip(-1e6, 1e6)
        wanted = max(min(_COMPONENTS, width * 2 // 3), classes)
        count = max(min(wanted, len(rows) // 4, width - 1, max(_FEWEST_COMPONENTS, _MOST_LOADINGS // width)), 1)
        span = leading_subspace(values, count + 10, rng)
        scores = (values @ span).astype(float)
        variances, turn = (part[..., ::-1][..., :count] for part in np.linalg.eigh(scores.T @ scores))
        explained, total = variances.cumsum(), np.square(values).sum(dtype=float)
        rests = np.maximum(total - explained, 1e-4 * explained + 1e-9) / (width - 1 - np.arange(count))
        count = np.cumprod(variances >= margin * rests * (1 + np.sqrt(width / len(rows))) ** 2).sum()
        if not count:  # one is needed, so take a direction that the rows had no part in choosing
            return replace(self, basis=np.full((width, 1), width**-0.5, np.float32), noise=np.ones(1, np.float32))
        basis, noise = span @ turn[:, :count], rests[count - 1] / variances[:count].clip(rests[count - 1])
        return replace(self, basis=basis.astype(np.float32), noise=noise.clip(1e-6).astype(np.float32))

    @property
    def width(self) -> int:
        return len(self.noise) + 1 if len(self.noise) else len(self.dimensions)

    def standardise(self, rows: Floats32) -> Floats32:
        values = rows if rows.shape[1] == len(self.dimensions) else rows.take(self.dimensions, axis=1)
        values = np.subtract(values, self.centre, order="C")
        return np.multiply(values, self.scales, out=values)

    def transform(self, rows: Floats32) -> Floats32:
        """A wide row becomes its components, and its distance from their span."""
        values = self.standardise(rows)
        if not len(self.noise):
            return values
        missing, present = np.isnan(values.clip(-1e15, 1e15, out=values)), np.ones(len(values))
        values[missing] = 0
        scores = values @ self.basis
        for row in np.flatnonzero(missing.any(1)):  # probabilistic PCA
            lost, present[row] = self.basis[missing[row]].astype(float), 1 - missing[row].mean()
            scores[row] = np.linalg.solve(np.diag(1.0001 + self.noise) - lost.T @ lost, scores[row]) * (1 + self.noise)
        values -= scores @ self.basis.T
        values[missing] = 0
        distances = np.sqrt(np.einsum("ij,ij->i", values, values) / present.clip(1e-9))
        return np.column_stack([scores, distances.astype(np.float32)])

    def reconstruct(self, points: Floats32) -> Floats32:
        """A wide row's standardised values, as probabilistic PCA expects them."""
        return points[:, :-1] / (1 + self.noise) @ self.basis.T

    def store(self) -> Record:
        return {
            "dimensions": self.dimensions,
            "centre": self.centre,
            "scales": self.scales,
            "basis": np.ascontiguousarray(self.basis),
            "noise": self.noise,
        }

    @classmethod
    def load(cls, record: Reader, width: int) -> Self:
        dimensions = record.array("dimensions", np.int64, [None], 0, width - 1)
        record.require(len(dimensions) and (np.diff(dimensions) > 0).all(), "dimensions must rise")
        centre = record.array("centre", np.float32, dimensions.shape)
        scales = record.array("scales", np.float32, dimensions.shape, 1e-30)
        noise = record.array("noise", np.float32, [None], 0)
        basis = record.array("basis", np.float32, [len(dimensions), len(noise)], -2, 2)
        return cls(dimensions, centre, scales, basis, noise)


def feature_numbers(encoding: Encoding) -> Ints:
    """Of each dimension of model space."""
    return np.repeat(np.arange(len(encoding.columns)), [column.width for column in encoding.columns])


def active_dimensions(encoding: Encoding) -> Ints:
    """Those of the features whose weight is not 0."""
    active = np.array([name not in encoding.passive for name in encoding.features])
    return np.flatnonzero(active[feature_numbers(encoding)])


def _moments(values: Floats32) -> np.ndarray:
    """Each column's mean and variance, over the values present."""
    counts = np.count_nonzero(~np.isnan(values), axis=0).clip(1)
    means = np.nansum(values, 0, float) / counts
    return np.array([means, np.nansum((values - means) ** 2, 0) / counts])


def find_bounds(values: Floats32, skipped: int = 0) -> Floats32:
    """Each column's low and high end, past the `skipped` outermost values. Each is a mean, and no row's own."""
    ordered, last = np.nan_to_num(np.sort(values, 0)), np.count_nonzero(~np.isnan(values), axis=0).clip(1) - 1
    places = (skipped + np.arange(FEWEST_ROWS)[:, None]).clip(max=last // 2)
    return ordered[[places, last - places], np.arange(len(last))].mean(1, dtype=float).astype(np.float32)
