"""An ensemble of mixtures in shared coordinates, and how it learns from rows that come in chunks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from somfuse._util import threads
from somfuse._util.arrays import Floats, Floats32, Ints
from somfuse._util.limits import MAX_MEMBERS
from somfuse.io.records import Reader, Record
from somfuse.prediction.base import LabelledRows
from somfuse.prediction.coordinates import Coordinates
from somfuse.prediction.mixture import Mixture, Posterior
from somfuse.prediction.regions import DENSITY, Regions

SAMPLED_VALUES = 20_000_000
_ROWS_PER_TASK, _VALUES_PER_CHUNK = 2048, 1 << 19


@dataclass(frozen=True, eq=False)
class LocalModels:
    coordinates: Coordinates
    members: tuple[Mixture, ...]

    @classmethod
    def of_centres(cls, centres: Floats32, dimensions: Ints, shares: np.ndarray) -> Self:
        return cls(Coordinates.plain(dimensions), (Mixture.of_centres(centres.take(dimensions, axis=1), shares),))

    def predict(self, rows: Floats32) -> tuple[Floats32, Floats32]:
        return predict_together(self.members, self.coordinates.transform(rows))

    def store(self) -> Record:
        return {"coordinates": self.coordinates.store(), "members": [member.store() for member in self.members]}

    @classmethod
    def load(cls, record: Reader, width: int, classes: int = 0) -> Self:
        coordinates = Coordinates.load(record.child("coordinates"), width)
        parts = record.children("members", MAX_MEMBERS + 1)
        record.require(parts, "members must list at least one")
        return cls(coordinates, tuple(Mixture.load(part, coordinates.width, classes) for part in parts))


def evaluate(
    members: Sequence[Mixture], points: Floats32, power: int = 0, keep: bool = False
) -> tuple[list[Posterior], Floats32, Floats32]:
    """Each member's posterior, and their means of the class shares and of the missing values."""
    votes, filled = np.zeros((len(points), members[0].shares.shape[1]), np.float32), np.zeros(points.shape, np.float32)
    posteriors = [member.evaluate(points, votes, filled, power, keep) for member in members]
    votes /= len(members)
    filled /= len(members)
    return posteriors, votes, filled


def predict_together(members: Sequence[Mixture], points: Floats32) -> tuple[Floats32, Floats32]:
    """The geometric mean of the costs; and the class shares, or else a target's mean and mean square."""
    posteriors, votes, _ = evaluate(members, points)
    costs = np.exp(sum(np.log(each.costs) for each in posteriors) / len(posteriors))
    return costs, votes if votes.shape[1] else np.mean([each[1:3] for each in posteriors], 0).T


def in_parts(function: Callable[[Floats32], Sequence[np.ndarray]], rows: Floats32) -> list[np.ndarray]:
    """`function` gives arrays with a line for each row."""
    size = min(_ROWS_PER_TASK, _VALUES_PER_CHUNK // rows.shape[1] + 1)
    with threads.serial_blas():
        found = threads.each(lambda part: function(rows[part]), threads.slices(len(rows), size) or [slice(0)])
    return [np.concatenate(each) for each in zip(*found, strict=True)]


class Learner:
    """Give it `members` that are drawn from its `sample`, and then `add` every row, those of the sample too."""

    def __init__(self, coordinates: Coordinates, sample: LabelledRows) -> None:
        self.coordinates, self.original, self.members = coordinates, sample.rows, list[Regions]()
        self._points, self._mean_weight = coordinates.transform(sample.rows), sample.counted.mean()
        self.sample = self._complete(sample, self._points)

    def add(self, rows: LabelledRows) -> None:
        for part in threads.row_slices(*rows.rows.shape):
            (points,) = in_parts(lambda some: [self.coordinates.transform(some)], rows.rows[part])
            chunk = self._complete(rows.take(part), points)
            threads.each(lambda member, chunk=chunk: member.add(chunk), self.members)  # type: ignore[misc]

    def estimate(self, extra_variance: Floats | float = 0.0) -> LocalModels:
        members = threads.each(lambda member: member.estimate(extra_variance), self.members)
        return LocalModels(self.coordinates, tuple(members))

    def _complete(self, rows: LabelledRows, points: Floats32) -> LabelledRows:
        points = _fill(self._imputer, points) if np.isnan(points).any() else points
        return rows._replace(rows=points, weights=rows.counted / self._mean_weight)

    @cached_property
    def _imputer(self) -> Mixture:
        """Each round learns from the missing values as the last one filled them."""
        points, rng = np.nan_to_num(self._points), np.random.default_rng(0)
        for most in (1, 1, 16):
            regions = Regions(rows := LabelledRows(points, None), DENSITY._replace(most=most), rng)
            regions.add(rows)
            points = _fill(imputer := regions.estimate(), self._points)
        return imputer


def _fill(mixture: Mixture, points: Floats32) -> Floats32:
    return np.where(np.isnan(points), evaluate([mixture], points)[2], points)
