"""What plots and profiles need of the training rows. A map outlives its table and is passed on, so it keeps no row."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from somfuse.answers.cells import Cells
from somfuse.answers.fine import fine_positions
from somfuse.arrays import Floats, Floats32, Ints
from somfuse.map import Map
from somfuse.plane import Plane, without_extremes

# Places are rounded to these steps: two exact coordinates would give away a narrow table's rows.
_STEP_ON_MAP = 0.25  # between units
_STEP_ON_PLANE = 0.05  # in deviations along its first axis


@dataclass(frozen=True, eq=False)
class Scatter:
    """A sample of the rows, as dots in two pictures."""

    units: Ints
    labels: Ints | None
    on_map: Floats
    on_plane: Floats
    plane: Plane
    explained: float
    """The plane's share of the variance."""
    variances: Floats
    """In each dimension, of the rows about the means of their cells."""

    @classmethod
    def of(cls, map: Map, cells: Cells, rows: Floats32, labels: Ints | None) -> Self:
        units = map.winners(rows)
        filled = np.where(np.isnan(rows), map.codebook[units], rows)
        plane, bulk = Plane.of(filled), without_extremes(filled)
        variance = float(np.sum((bulk - plane.centre) ** 2)) / len(bulk)
        offsets = rows - cells.means[units]
        return cls(
            units=units,
            labels=labels,
            on_map=_rounded(fine_positions(map, rows, units), _STEP_ON_MAP),
            on_plane=_rounded(plane.coordinates(filled), _STEP_ON_PLANE * plane.deviations[0]),
            plane=plane,
            explained=min(float((plane.deviations**2).sum()) / variance, 1) if variance else 1.0,
            variances=np.nansum(offsets**2, 0, np.float64) / np.maximum((~np.isnan(offsets)).sum(0), 1),
        )

    @property
    def dots_on_map(self) -> Floats:
        return _spread_out(self.on_map, _STEP_ON_MAP)

    @property
    def dots_on_plane(self) -> Floats:
        return _spread_out(self.on_plane, _STEP_ON_PLANE * self.plane.deviations[0])


def _rounded(places: Floats, step: float) -> Floats:
    return np.round(places / (step or 1)) * step


def _spread_out(places: Floats, step: float) -> Floats:
    """So that a picture shows no grid, and no dot hides another."""
    return places + step * np.random.default_rng(0).uniform(-0.5, 0.5, places.shape)
