"""How well the maps of an ensemble agree on where a row belongs.

Maps may be turned, mirrored or of different shapes, so positions cannot be compared. Distances to landmarks can.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import NonNegativeFloat

from somfuse._util import threads
from somfuse._util.arrays import Floats, Floats32, Ints
from somfuse.io.records import Reader, Record
from somfuse.kernels.compiling import Doubles1, Doubles2, Ints1, Ints2, OutDoubles1, Singles2, kernel
from somfuse.kernels.search import Match
from somfuse.kernels.tiles import squared_distance
from somfuse.maps.map import Map
from somfuse.prediction.base import Head, Results, Training
from somfuse.prediction.placement import Placement

if TYPE_CHECKING:
    from somfuse.model import Model

_LANDMARKS = 64
_FUSED_SHARE, _JUMP_SHARE = 0.2, 0.15
_HALVING = 0.3  # confidence is ½ where distances differ by this share of the map's radius


@dataclass(frozen=True)
class Confidence(Head):
    name = "confidence"
    msqe: float | None = None
    """Of the training rows. A map that was stored without it searches every member for every row."""

    @classmethod
    def fit(cls, model: "Model", training: Training) -> Self | None:
        measured, has_ensemble = training.splits[0], model.spec and model.spec.ensemble.size > 1
        return cls(measured.mean(measured.match(model.map).squared)) if has_ensemble else None

    def predict(self, placement: Placement) -> Results:
        model, rows = placement.model, placement.active
        if len(model.members) < 2:
            placement.notes.append("confidence is null, because this map has no ensemble whose members could agree.")
            return {"confidence": np.full(len(placement.matrix), np.nan)}
        if self.msqe is None:
            return {"confidence": model.agreement.confidence(rows)}
        return {"confidence": model.agreement.estimate(rows, placement.match, self.msqe)}

    def store(self) -> Record:
        return {"msqe": self.msqe}

    @classmethod
    def load(cls, record: Reader, model: "Model") -> Self:
        return cls(record.value("msqe", NonNegativeFloat))


class Agreement:
    """`hits` are the training rows that each unit of the fused map wins. Landmarks stand where those rows are."""

    def __init__(self, fused: Map, members: Sequence[Map], hits: Ints) -> None:
        self._maps = [fused, *members]
        self._shares = np.array([_FUSED_SHARE] + [(1 - _FUSED_SHARE) / max(len(members), 1)] * len(members))
        self._shares /= self._shares.sum()
        reached = np.cumsum(hits if hits.any() else np.ones(fused.units))
        landmarks = fused.codebook[np.searchsorted(reached, (np.arange(_LANDMARKS) + 0.5) / _LANDMARKS * reached[-1])]
        radii = [np.sqrt(map.topology.positions.var(0).sum()) or 1.0 for map in self._maps]
        places = [map.topology.positions / radius for map, radius in zip(self._maps, radii, strict=True)]
        self._places = np.concatenate(places, dtype=np.float32)
        self._periods = np.array([map.topology.period / radius for map, radius in zip(self._maps, radii, strict=True)])
        self._firsts = np.cumsum([0, *(map.units for map in self._maps[:-1])])[:, None]
        marks = self._places[self._bmus(landmarks) + self._firsts]
        self._landmarks = np.ascontiguousarray(marks.transpose(0, 2, 1)).reshape(-1, _LANDMARKS)

    def confidence(self, rows: Floats32) -> Floats:
        """From 0 to 1, where 1 is full agreement; NaN for a row of only missing values."""
        found = np.empty(len(rows))

        def judge(part: slice) -> None:
            units, spreads = self._bmus(rows[part]), found[part]
            _disagreements(units + self._firsts, self._places, self._landmarks, self._periods, self._shares, spreads)
            found[part] = np.where(units[0] < 0, np.nan, 1 / (1 + (spreads / _HALVING) ** 2))

        threads.each(judge, threads.slices(len(rows), 4096))
        return found

    def estimate(self, rows: Floats32, match: Match, msqe: float) -> Floats:
        """`confidence` without a search of the members, from their agreement on each row's two best units."""
        fused, found = self._maps[0], np.empty(len(rows))
        tables = fused.codebook, self._unit_spreads, self._places, self._periods[0]
        rows = np.ascontiguousarray(rows, np.float32)
        _estimate_spreads(rows, match.units, match.second_bmus, match.squared, *tables, msqe, found)
        return 1 / (1 + (found / _HALVING) ** 2)

    @cached_property
    def _unit_spreads(self) -> Floats:
        return _HALVING * np.sqrt(1 / self.confidence(self._maps[0].codebook) - 1)

    def _bmus(self, rows: Floats32) -> Ints:
        return np.stack([map.bmus(rows) for map in self._maps])


@kernel
def _estimate_spreads(
    rows: Singles2,
    bmus: Ints1,
    second_bmus: Ints1,
    squared: Doubles1,
    codebook: Singles2,
    unit_spreads: Doubles1,
    places: Singles2,
    period: Doubles1,
    msqe: float,
    spreads: OutDoubles1,
) -> None:
    """A row is less sure of its place than its units if it could as well go to a distant one, or lies far from all."""
    for row in range(len(rows)):
        best, second = bmus[row], second_bmus[row] if second_bmus[row] >= 0 else bmus[row]
        dx, dy = abs(places[best, 0] - places[second, 0]), abs(places[best, 1] - places[second, 1])
        jump = np.sqrt(min(dx, period[0] - dx) ** 2 + min(dy, period[1] - dy) ** 2)
        near, next_near = squared_distance(rows, row, codebook, best), squared_distance(rows, row, codebook, second)
        closeness = near / next_near if next_near > near else 1.0
        spread = (unit_spreads[best] + unit_spreads[second]) / 2 + _JUMP_SHARE * jump * closeness**2
        spreads[row] = spread * (np.sqrt(np.sqrt(np.sqrt(squared[row] / msqe))) if msqe > 0 else 1.0)


@kernel
def _disagreements(
    units: Ints2, places: Singles2, landmarks: Singles2, periods: Doubles2, shares: Doubles1, spreads: OutDoubles1
) -> None:
    """For each row, the deviation among the maps of its distance to a landmark, averaged over the landmarks.

    `units` has a line for each map, of indices in `places`. Map m has its landmarks' x and y in lines 2m and 2m + 1.
    """
    count = landmarks.shape[1]
    sums, squares = np.empty(count), np.empty(count)
    for row in range(units.shape[1]):
        for mark in range(count):
            sums[mark] = squares[mark] = 0
        for map in range(len(units)):
            x, y = places[units[map, row], 0], places[units[map, row], 1]
            width, height = np.float32(periods[map, 0]), np.float32(periods[map, 1])
            for mark in range(count):
                dx, dy = abs(x - landmarks[2 * map, mark]), abs(y - landmarks[2 * map + 1, mark])
                dx, dy = min(dx, width - dx), min(dy, height - dy)
                distance = np.float64(np.sqrt(dx * dx + dy * dy))
                sums[mark] += shares[map] * distance
                squares[mark] += shares[map] * distance * distance
        total = 0.0
        for mark in range(count):
            total += np.sqrt(max(squares[mark] - sums[mark] ** 2, 0.0))
        spreads[row] = total / count
