"""Clusters of units, found from the rows that the units won."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from somfuse.answers import grouping
from somfuse.answers.bends import Bends
from somfuse.answers.cells import Cells
from somfuse.answers.shapes import Shapes
from somfuse.answers.valleys import Valleys
from somfuse.arrays import Bools, Floats32, Ints
from somfuse.errors import InputError

SUGGESTED = "suggested"
"""The clustering that a map gets as well if its rows form one cluster."""

_SEGMENTS = 5
_PIECES = (4, 40)
_SPARE_PIECES = 64
_ROWS_PER_PIECE = 20
_CROWDED = 0.7  # so many clusters to a piece that some piece may hold two


@dataclass(frozen=True, eq=False)
class Clustering:
    units: Ints
    """The cluster of each unit."""
    names: tuple[str | None, ...]
    """One for each cluster."""

    @property
    def k(self) -> int:
        return len(self.names)


def automatic(cells: Cells, rows: Floats32, winners: Ints) -> Clustering:
    """Cuts the map into more pieces than it has clusters, and joins all those that no gap or valley parts."""
    shapes = Shapes.of(cells, rows, winners)
    first = int(np.clip(len(rows) // _ROWS_PER_PIECE, *_PIECES))
    for count in (first, 3 * first):
        groups, families = _joined(cells, rows, winners, shapes, count)
        if groups.max() + 1 < _CROWDED * count:
            break
    return _completed(cells, grouping.within(families, grouping.sharpen, *cells.occupied, groups))


def _joined(cells: Cells, rows: Floats32, winners: Ints, shapes: Shapes | None, count: int) -> tuple[Ints, Ints]:
    """Each occupied unit's cluster, and its family: its island, or a family of its own if the cluster is bent."""
    points, weights = cells.occupied
    pieces = grouping.scatter(points, weights, count)
    if shapes is None:
        valleys = Valleys(rows, winners, cells.completed(pieces))
        return grouping.merge(points, weights, pieces, apart=valleys.between), np.zeros_like(pieces)

    pieces, islands = grouping.crossed(pieces, shapes.islands)
    unit_pieces = cells.completed(pieces)
    valleys, bends = Valleys(rows, winners, unit_pieces), Bends(shapes, unit_pieces)
    bent = np.zeros(len(islands), bool)

    def apart(first: Bools, second: Bools) -> bool:
        if not valleys.between(first, second):
            return False
        if not bends.between(first, second):
            return True
        bent[first | second] = True
        return False

    islands[bends.sizes == 0] = grouping.NO_FAMILY  # no row of the sample tells where these belong
    groups = grouping.merge(points, weights, pieces, apart=apart, families=islands)
    families = np.full(groups.max() + 1, grouping.NO_FAMILY)
    np.maximum.at(families, groups, np.where(bent[pieces], len(islands) + groups, islands[pieces]))
    return groups, families[groups]


def into(cells: Cells, k: int, found: Clustering) -> Clustering:
    """Joins the clusters already `found`, or divides them by k-means. Neither loses a rare one or a shape."""
    if k == found.k:
        return found
    points, weights = cells.occupied
    owners = np.unique(found.units[cells.weights > 0], return_inverse=True)[1]
    if k <= owners.max() + 1:
        return _completed(cells, grouping.merge(points, weights, owners, k))
    pieces, families = grouping.crossed(grouping.scatter(points, weights, k + _SPARE_PIECES), owners)
    if len(families) < k:
        raise InputError(f"k is {k}, but the map has only {len(families)} distinct units with rows. Ask for fewer.")
    groups = grouping.merge(points, weights, pieces, k, families=families)
    return _completed(cells, grouping.within(owners, grouping.settle, points, weights, groups))


def suggested(cells: Cells, found: Clustering) -> dict[str, Clustering]:
    """Segments for rows that form one cluster, since they still show how the rows differ."""
    if found.k == 1:
        with suppress(InputError):  # too few distinct units
            return {SUGGESTED: into(cells, _SEGMENTS, found)}
    return {}


def largest_first(cells: Cells, units: Ints, names: tuple[str | None, ...]) -> Clustering:
    order = np.argsort(-np.bincount(units, cells.weights, len(names)), kind="stable")
    return Clustering(np.argsort(order)[units], tuple(names[cluster] for cluster in order))


def _completed(cells: Cells, groups: Ints) -> Clustering:
    return largest_first(cells, cells.completed(groups), (None,) * (groups.max() + 1))
