"""The place on the lattice that the members agree on for each row."""

from collections.abc import Sequence

import numpy as np

from somfuse._util import threads
from somfuse._util.arrays import Floats, Floats32
from somfuse._util.progress import Progress
from somfuse.fusion.consensus.schedule import SCHEDULE
from somfuse.maps import Lattice
from somfuse.maps.map import Map
from somfuse.maps.pca import PCA, Subspace


def places_of(lattice: Lattice, onto: Lattice | None = None) -> Floats:
    """Centred positions that can be averaged: each axis of a wrapped lattice becomes a circle.

    They are on the scale of `onto`, a finer lattice of the same shape.
    """
    onto = onto or lattice
    places = lattice.positions * [onto.cols / lattice.cols, onto.rows / lattice.rows]
    if lattice.wrap:
        radii = onto.period / (2 * np.pi)
        places = np.hstack([radii * np.cos(places / radii), radii * np.sin(places / radii)])
    return places - places.mean(0)


def consensus_layout(
    rows: Floats32, members: Sequence[Map], places: Floats, progress: Progress, as_typical: bool
) -> tuple[Floats, int]:
    """Each row's mean place, and which member is typical, in agreeing best with the rest. `rows` are in random order.

    With `as_typical`, the members are first turned to lie as that one does. Wrapped ones, which have no edges to hold
    them, are turned to match their mean. Others started alike, and where they fold differently, turning adds noise.
    """

    def bmus_of(index: int) -> np.ndarray:
        progress(index / len(members))
        return members[index].bmus(rows).astype(np.int16)

    bmus = threads.each(bmus_of, range(len(members)))
    layouts = places[np.array([each[: SCHEDULE.sampled_rows] for each in bmus])]
    rotations = np.tile(np.eye(places.shape[1]), (len(members), 1, 1))
    mean, is_wrapped = layouts[0] if as_typical else layouts.mean(0), places.shape[1] > 2
    for _ in range(SCHEDULE.alignment_rounds if as_typical or is_wrapped else 0):
        rotations = _procrustes(layouts, mean)
        mean = (layouts @ rotations).mean(0)
    typical = int(((layouts @ rotations - mean) ** 2).sum((1, 2)).argmin())
    if as_typical:
        rotations = rotations @ rotations[typical].T
    total = sum((places @ rotation).take(each, axis=0) for rotation, each in zip(rotations, bmus, strict=True))
    return np.asarray(total) / len(members), typical


def shrink_to_plane(layout: Floats, rows: Floats32, pca: PCA) -> Floats:
    """A layout moved part of the way to its linear regression on the first two principal components.

    How the members fold depends much on the sample. The plane depends little on it, and has no folds.
    """
    basis = pca.axes.T / (pca.deviations.max() or 1)
    scores = Subspace(pca.centre.astype(np.float32), basis.astype(np.float32)).reduce(rows)
    slopes = np.linalg.lstsq(scores[: SCHEDULE.sampled_rows], layout[: SCHEDULE.sampled_rows], rcond=1e-4)[0]
    return layout + SCHEDULE.shrinkage * (scores @ slopes - layout)


def stretch_to_lattice(layout: Floats, places: Floats) -> Floats:
    """A layout stretched to the edges of a flat lattice, from which averaging has drawn it in."""
    low, high = np.quantile(layout[: SCHEDULE.sampled_rows], [SCHEDULE.overhang, 1 - SCHEDULE.overhang], axis=0)
    stretch = np.ptp(places, axis=0) / np.maximum(high - low, 0.5)
    return (layout - (low + high) / 2) * stretch


def _procrustes(layouts: Floats, target: Floats) -> Floats:
    """The rotation or reflection that brings each layout nearest to the target."""
    left, _, right = np.linalg.svd(layouts.swapaxes(-1, -2) @ target)
    return left @ right
