"""Small-count suppression for codebooks. A unit that has a row to itself can come to rest on it, and give it away."""

from dataclasses import replace

import numpy as np

from somfuse._util.arrays import Floats32, Ints
from somfuse.kernels.nearest import nearest
from somfuse.kernels.search import Search
from somfuse.maps.map import Map

_ROWS_IN_A_MEAN = 3
_CANDIDATES = 24
_FEW_HITS = 12  # a bootstrap sample hardly ever keeps just one row of so many
_EXPOSED = 1 / 3  # the distance from a unit to its nearest row, over that to its next
_OUTERMOST_ROWS, _OTHER_ROWS = 2_000, 18_000


class Suppressor:
    """Checks every row of a small table. In a large one, only an outlier can have a unit to itself."""

    def __init__(self, rows: Floats32) -> None:
        if len(rows) > _OUTERMOST_ROWS + _OTHER_ROWS:
            squared = Search(np.zeros((1, rows.shape[1]))).match(rows).squared
            outermost = np.argpartition(-squared, _OUTERMOST_ROWS)[:_OUTERMOST_ROWS]
            rows = rows[np.union1d(outermost, np.random.default_rng(0).choice(len(rows), _OTHER_ROWS))]
        self._rows, self._search = rows, None if np.isnan(rows).any() else Search(rows)

    def apply(self, map: Map, bmus: Ints, passes: int = 3) -> Map:
        """Averages each unit that lies on one row with the next nearest rows. `bmus` are of some training rows."""
        hits = np.bincount(bmus, minlength=map.units) * max(len(self._rows) / len(bmus), 1)
        rows, sparse = self._rows, np.flatnonzero(hits < _FEW_HITS)
        if self._search:  # much quicker than `nearest`, and as a rule it leaves nothing to look at
            _, second, squared = self._search.match(map.codebook[sparse])
            sparse = sparse[squared < _EXPOSED**2 * ((map.codebook[sparse] - rows[second]) ** 2).sum(1)]
        else:  # a unit gives a row away by the values that the row has
            rows = np.where(np.isnan(rows), map.codebook[map.bmus(rows)], rows)
        weights = map.codebook[sparse]
        closest, to_closest = nearest(weights, rows, 2)
        to_next = ((weights - np.nan_to_num(self._rows[closest[:, 1]])) ** 2).sum(1)
        exposed = sparse[to_closest[:, 0] < _EXPOSED**2 * to_next]
        if not len(exposed):
            return map
        codebook = map.codebook.copy()
        others = self._rows[nearest(codebook[exposed], rows, _CANDIDATES)[0][:, 1:]]
        present = ~np.isnan(others)
        taken = present & (present.cumsum(1) < _ROWS_IN_A_MEAN)  # in each column, the nearest rows that have a value
        codebook[exposed] = (codebook[exposed] + others.sum(1, where=taken)) / _ROWS_IN_A_MEAN
        map = replace(map, codebook=codebook)
        # An incomplete row shows only its BMU to be exposed, and may have another unit just behind that one.
        return self.apply(map, bmus, passes - 1) if passes > 1 and not self._search else map
