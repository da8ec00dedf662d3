"""A lattice as an elastic map (Gorban and Zinovyev), which resists stretching and bending."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy

from somfuse._util import threads
from somfuse._util.arrays import Floats, Floats32, Ints
from somfuse.fusion.consensus.schedule import SCHEDULE
from somfuse.kernels.compiling import Doubles1, Doubles2, Ints1, Ints2, OutDoubles1, OutDoubles2, Singles2, kernel
from somfuse.kernels.neighbourhoods import add_scaled
from somfuse.maps import Lattice

_LEAST_STRENGTH = 1e-7
_COLUMNS_PER_TASK = 64


@dataclass(frozen=True)
class Springs:
    """Each line of `units` costs ‖Σ factor·w‖² / span⁴, where its span is the step between its units."""

    units: Ints
    factors: Floats
    spans: Floats

    def strains(self, codebook: Floats32) -> Floats:
        lengths = np.empty(len(self.units))
        _strains(codebook, self.units, self.factors, lengths)
        return lengths

    def strengths(self, codebook: Floats32, masses: Floats) -> Floats:
        """The share of its strength that each keeps. One strained far beyond those among the rows gives way."""
        if not len(self.units):
            return np.empty(0)
        strain = self.strains(codebook) / self.spans**2 + 1e-30
        order = strain.argsort()
        loads = np.minimum.reduce(masses.take(self.units.T))[order].cumsum()
        typical = strain[order[loads.searchsorted(loads[-1] / 2)]]
        return np.maximum(
            np.minimum(SCHEDULE.yield_point * typical / strain, 1) ** SCHEDULE.yield_power, _LEAST_STRENGTH
        )


class ElasticMap:
    """Each method gives the codebook at which the springs balance the force of each unit's mass towards sum / mass."""

    def __init__(self, lattice: Lattice) -> None:
        self._edges = Springs(lattice.edges, np.array([1.0, -1.0]), _spans(lattice, lattice.edges))
        lines = _straight_lines(lattice)
        self._bends = Springs(lines, np.array([1.0, -2.0, 1.0]), _spans(lattice, lines))
        self._ranks = _narrow_ranks(lattice)
        self._order = np.argsort(self._ranks)
        self._band = 1 + max(np.ptp(self._ranks[units], axis=1).max(initial=0) for units in (lattice.edges, lines))

    @staticmethod
    @lru_cache(maxsize=8)
    def of(lattice: Lattice) -> "ElasticMap":
        return ElasticMap(lattice)

    def spacing(self, codebook: Floats32) -> float:
        """The usual distance between units one step apart."""
        return float(np.median(self._edges.strains(codebook) / self._edges.spans))

    def solve_yielding(self, codebook: Floats32, sums: Floats, masses: Floats, stiffness: float) -> Floats32:
        """The map gives way where `codebook` strains it most, so that it can span the space between clusters."""
        stretching, bending = (stiffness * each.strengths(codebook, masses) for each in (self._edges, self._bends))
        return self._solve(sums, masses, SCHEDULE.stretching * stretching, bending)

    def solve_even(
        self, codebook: Floats32, sums: Floats, masses: Floats, stiffness: float, spacing: float
    ) -> Floats32:
        """Each edge keeps the direction that it has in `codebook`, and resists any length but `spacing`."""
        edges, stretching, sums = self._edges, SCHEDULE.even_stretching * stiffness, sums.copy()
        thrusts = stretching / edges.spans**3 * spacing / (edges.strains(codebook) + 1e-30)
        _add_thrust(codebook, edges.units, thrusts, sums)
        return self._solve(sums, masses, stretching, SCHEDULE.even_bending * stiffness)

    def _solve(self, sums: Floats, masses: Floats, stretching: Floats | float, bending: Floats | float) -> Floats32:
        banded = np.zeros((len(masses), self._band))
        banded[:, 0] = masses[self._order]
        for springs, strengths in ((self._edges, stretching), (self._bends, bending)):
            _add_penalty(springs.units, springs.factors, strengths / springs.spans**4, self._ranks, banded)
        factor = scipy.linalg.cholesky_banded(banded.T, lower=True, overwrite_ab=True, check_finite=False).T
        codebook = np.empty(sums.shape, np.float32)

        def solve(columns: slice) -> None:
            values = np.ascontiguousarray(sums[self._order, columns])
            _substitute(factor, values)
            codebook[self._order, columns] = values

        threads.each(solve, threads.slices(sums.shape[1], _COLUMNS_PER_TASK))
        return codebook


def _spans(lattice: Lattice, units: Ints) -> Floats:
    return np.linalg.norm(lattice.offsets(units[:, 0], units[:, 1]), axis=1)


def _straight_lines(lattice: Lattice) -> Ints:
    """Every unit between two opposite neighbours."""
    around = lattice.neighbours
    steps = lattice.offsets(np.arange(lattice.units)[:, None], around)
    opposite = np.abs(steps[:, :, None] + steps[:, None]).max(3) < 0.01
    middle, before, after = np.nonzero(opposite & (around[:, :, None] >= 0) & (around[:, :, None] < around[:, None]))
    return np.column_stack([around[middle, before], middle, around[middle, after]])


def _narrow_ranks(lattice: Lattice) -> Ints:
    """An order of the units that keeps neighbours close: across the short side, and to and fro round a ring."""
    row, col = np.divmod(np.arange(lattice.units), lattice.cols)
    if lattice.wrap:
        row, col = np.minimum(2 * row, 2 * (lattice.rows - row) - 1), np.minimum(2 * col, 2 * (lattice.cols - col) - 1)
    return row * lattice.cols + col if lattice.cols <= lattice.rows else col * lattice.rows + row


@kernel
def _strains(codebook: Singles2, units: Ints2, factors: Doubles1, lengths: OutDoubles1) -> None:
    """For springs of two units or three."""
    first, second, third = factors[0], factors[1], factors[-1] if len(factors) > 2 else 0.0
    for line in range(len(units)):
        a, b, c, total = units[line, 0], units[line, 1], units[line, -1], 0.0
        for column in range(codebook.shape[1]):
            total += (first * codebook[a, column] + second * codebook[b, column] + third * codebook[c, column]) ** 2
        lengths[line] = np.sqrt(total)


@kernel
def _add_penalty(units: Ints2, factors: Doubles1, strengths: Doubles1, ranks: Ints1, banded: OutDoubles2) -> None:
    """Add each strength·‖Σ factor·w‖² to a matrix whose entry (i, j), for ranks i ≥ j, is `banded[j, i - j]`."""
    for line in range(len(units)):
        for a in range(len(factors)):
            for b in range(len(factors)):
                i, j = ranks[units[line, a]], ranks[units[line, b]]
                if i >= j:
                    banded[j, i - j] += strengths[line] * factors[a] * factors[b]


@kernel
def _substitute(factor: Doubles2, values: OutDoubles2) -> None:
    """Solve L·Lᵀ·x = values in place. LAPACK would take the columns one at a time, which is several times slower."""
    count, band = factor.shape
    for j in range(count):
        for column in range(values.shape[1]):
            values[j, column] *= 1 / factor[j, 0]
        for below in range(1, min(band, count - j)):
            add_scaled(-factor[j, below], values[j], values[j + below])
    for j in range(count - 1, -1, -1):
        for below in range(1, min(band, count - j)):
            add_scaled(-factor[j, below], values[j + below], values[j])
        for column in range(values.shape[1]):
            values[j, column] *= 1 / factor[j, 0]


@kernel
def _add_thrust(codebook: Singles2, edges: Ints2, thrusts: Doubles1, sums: OutDoubles2) -> None:
    """Push the ends of each edge apart, along it."""
    for edge in range(len(edges)):
        a, b = edges[edge, 0], edges[edge, 1]
        for column in range(codebook.shape[1]):
            push = thrusts[edge] * (codebook[a, column] - codebook[b, column])
            sums[a, column] += push
            sums[b, column] -= push
