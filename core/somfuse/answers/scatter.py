"""What plots and profiles need of the training rows. A map outlives its table and is passed on, so it keeps no row."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from somfuse.answers.cells import Cells
from somfuse.answers.fine import fine_positions
from somfuse.arrays import Floats, Floats32, Ints
from somfuse.map import Map
from somfuse.plane import Plane, without_extremes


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
        units, plane, bulk = map.winners(rows), Plane.of(rows), without_extremes(rows)
        variance = float(np.nansum((bulk - plane.centre) ** 2)) / len(bulk)
        offsets = rows - cells.means[units]
        return cls(
            units=units,
            labels=labels,
            on_map=fine_positions(map, rows, units).round(3),
            on_plane=plane.coordinates(rows),
            plane=plane,
            explained=min(float((plane.deviations**2).sum()) / variance, 1) if variance else 1.0,
            variances=np.nansum(offsets**2, 0, np.float64) / np.maximum((~np.isnan(offsets)).sum(0), 1),
        )
