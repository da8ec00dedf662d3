"""What each unit wins, added up over the parts of a table."""

import numpy as np

from somfuse._util.arrays import Floats, Floats32, Ints
from somfuse.evaluation.metrics import usage
from somfuse.kernels.sums import Totals, totals
from somfuse.maps.map import Map


class Tally:
    def __init__(self, map: Map) -> None:
        self._map, self._errors = map, np.zeros(map.units)
        self._counted = self._weighted = Totals(np.zeros((map.units, 1)), np.zeros((map.units, 1)), np.zeros(map.units))

    def add(self, rows: Floats32, weights: Floats | None) -> Ints:
        """Returns the BMUs."""
        match = self._map.match(rows)
        bmus, counted = match.units, totals(rows, match.units, self._map.units)
        weighted = counted if weights is None else totals(rows, bmus, self._map.units, weights=weights)
        self._counted = Totals._make(map(np.add, self._counted, counted))
        self._weighted = self._counted if weights is None else Totals._make(map(np.add, self._weighted, weighted))
        self._errors += usage(self._map, match, weights)[1] * weighted.hits
        return bmus

    @property
    def totals(self) -> Totals:
        """Their means are weighted, while their counts and hits are of rows."""
        if self.weighted_hits is None:
            return self._counted
        return self._counted._replace(sums=self._weighted.means(self._counted.sums) * self._counted.counts)

    @property
    def weighted_hits(self) -> Floats | None:
        return None if self._weighted is self._counted else self._weighted.hits

    @property
    def topographic_error(self) -> Floats:
        return (self._errors / np.where(self._counted.hits > 0, self._weighted.hits, 1)).clip(max=1)
