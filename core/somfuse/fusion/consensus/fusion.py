"""The stages of consensus fusion."""

from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from somfuse._util.arrays import Floats, Floats32
from somfuse._util.progress import Progress, stage
from somfuse.algorithms.base import Algorithm, LatticeAlgorithm, Sample
from somfuse.algorithms.batch import neighbourhood_means
from somfuse.algorithms.reseeding import reseed_rare_clusters
from somfuse.fusion.base import Fusion
from somfuse.fusion.consensus.elastic_map import ElasticMap
from somfuse.fusion.consensus.fit import Fit
from somfuse.fusion.consensus.forces import Anchors
from somfuse.fusion.consensus.layout import consensus_layout, places_of, shrink_to_plane, stretch_to_lattice
from somfuse.fusion.consensus.pool import draw_pool
from somfuse.fusion.consensus.schedule import SCHEDULE
from somfuse.kernels.search import Search
from somfuse.kernels.sums import totals
from somfuse.maps import Lattice
from somfuse.maps.map import Map


class Consensus(Fusion):
    """Fit an elastic map that holds each row near where the members put it. It keeps the lattice and its order."""

    method: Literal["consensus"] = "consensus"
    stiffness: float = Field(1.0, ge=0.01, le=100)
    """More gives a smoother map, and less a closer fit."""
    fits_rows: ClassVar[bool] = True

    @classmethod
    def suits(cls, algorithm: Algorithm) -> bool:
        return isinstance(algorithm, LatticeAlgorithm) and getattr(algorithm, "winner", "distance") == "distance"

    def needs_only_guides(self, algorithm: Algorithm) -> bool:
        """An evenly spaced map takes its spacing from a member, which must therefore be of its own size."""
        return isinstance(algorithm, LatticeAlgorithm) and not algorithm.evenly_spaced

    def fuse(self, members: Sequence[Map], algorithm: Algorithm, sample: Sample, progress: Progress) -> Map:
        assert isinstance(algorithm, LatticeAlgorithm)
        lattice, even = algorithm.topology, algorithm.evenly_spaced
        pool = draw_pool(sample, members, lattice.units)
        layout, typical = _agree(pool, members, algorithm, sample, stage(progress, 0, 0.2))
        support = np.clip(len(sample) / lattice.units / SCHEDULE.usual_rows_per_unit, *SCHEDULE.support_limits)
        first, last = SCHEDULE.stiffness
        stiffnesses = self.stiffness * np.geomspace(first, last / support**SCHEDULE.softening_power, SCHEDULE.steps)
        steps, fitting = range(SCHEDULE.steps), stage(progress, 0.2, 0.7)
        if even:
            fit = Fit(lattice, typical.codebook, places_of(lattice), ElasticMap.of(lattice).spacing(typical.codebook))
        elif lattice.units < SCHEDULE.coarse_to_fine_units:
            fit = _start(lattice, lattice, pool, layout, typical)
        else:
            coarse = _start(lattice.coarsen(lattice.units // 4), lattice, pool, layout, typical)
            early, steps = steps[: SCHEDULE.coarse_steps], steps[SCHEDULE.coarse_steps :]
            _fit_to_layout(coarse, lattice, pool, layout, stiffnesses * SCHEDULE.coarse_stiffness, early, fitting)
            fit = Fit(lattice, _interpolate(Map(coarse.codebook, coarse.lattice), lattice, lattice), places_of(lattice))
        _fit_to_layout(fit, lattice, pool, layout, stiffnesses, steps, fitting)
        if len(sample) > len(pool):
            _fit_to_fresh_rows(fit, sample, stiffnesses[-1], stage(progress, 0.7, 1))
        return Map(
            fit.codebook if even else reseed_rare_clusters(lattice, _clip_to_range(fit.codebook, sample), sample),
            lattice,
        )


def _agree(
    pool: Floats32, members: Sequence[Map], algorithm: LatticeAlgorithm, sample: Sample, progress: Progress
) -> tuple[Floats32, Map]:
    """The consensus place of each row of the pool, and the typical member."""
    lattice, even, rows, voters = algorithm.topology, algorithm.evenly_spaced, pool, members
    if subspace := sample.subspace:
        rows, voters = subspace.reduce(pool), [Map(subspace.reduce(each.codebook), each.topology) for each in members]
    as_typical = even or (algorithm.init == "random" and not sample.parent)
    layout, typical = consensus_layout(rows, voters, places_of(_lattice_of(members[0]), lattice), progress, as_typical)
    if not (even or lattice.wrap):
        layout = stretch_to_lattice(shrink_to_plane(layout, pool, sample.pca), places_of(lattice))
    if sample.parent and sample.parent.topology == lattice:
        layout = (layout + places_of(lattice)[sample.parent.bmus(pool)]) / 2
    return layout.astype(np.float32), members[typical]


def _lattice_of(map: Map) -> Lattice:
    assert isinstance(map.topology, Lattice)
    return map.topology


def _start(lattice: Lattice, onto: Lattice, pool: Floats32, layout: Floats32, typical: Map) -> Fit:
    """Each unit at the mean of the rows that the layout puts around it."""
    sums, counts, _ = totals(pool, Search(places_of(lattice, onto)).bmus(layout), lattice.units)
    width = SCHEDULE.start_width * (lattice.units / typical.units) ** 0.25
    codebook = neighbourhood_means(lattice, sums, counts, width, _interpolate(typical, lattice, onto))
    return Fit(lattice, codebook, places_of(lattice, onto))


def _interpolate(map: Map, lattice: Lattice, onto: Lattice) -> Floats32:
    """The map's codebook on another lattice: each unit takes the nearest of the map's, and the steps are smoothed."""
    places = places_of(_lattice_of(map), onto)
    stepped = map.codebook[Search(places).bmus(places_of(lattice, onto).astype(np.float32))]
    width = 0.4 * (lattice.units / map.units) ** 0.5
    return neighbourhood_means(lattice, stepped.astype(np.float64), np.ones((lattice.units, 1)), width, stepped)


def _fit_to_layout(
    fit: Fit, onto: Lattice, pool: Floats32, layout: Floats32, stiffnesses: Floats, steps: range, progress: Progress
) -> None:
    """The map softens, and then the anchors loosen. A coarse map reads fewer of the rows."""
    batches = np.array_split(np.arange(len(pool) * fit.lattice.units // onto.units), SCHEDULE.batches)
    msqe = Search(fit.codebook).match(pool, batches[-1][:1000]).squared.mean()
    for step in steps:
        strength = SCHEDULE.anchor_strength[step >= SCHEDULE.anchored_steps] / onto.positions.max()
        progress(step / SCHEDULE.steps)
        memory = SCHEDULE.averaging_memory if step in SCHEDULE.averaging_steps else SCHEDULE.memory
        anchors = Anchors(layout, strength**2 * msqe)
        msqe = fit.step(pool, batches[step % SCHEDULE.batches], anchors, stiffnesses[step], memory)
        if step in SCHEDULE.relocation_steps and not fit.even:
            fit.relocate_idle_units()


def _fit_to_fresh_rows(fit: Fit, sample: Sample, stiffness: float, progress: Progress) -> None:
    """Without anchors, since the members have not placed these rows."""
    count = min(max(SCHEDULE.closing_rows, SCHEDULE.closing_rows_per_unit * len(fit.codebook)), len(sample))
    picks = sample.rng.choice(len(sample), min(SCHEDULE.closing_steps * count, len(sample)), replace=False)
    for step, batch in enumerate(np.resize(picks, (SCHEDULE.closing_steps, count))):
        progress(step / SCHEDULE.closing_steps)
        fit.step(sample.rows, batch, None, stiffness, SCHEDULE.closing_memory)


def _clip_to_range(codebook: Floats32, sample: Sample) -> Floats32:
    """A stiff map overshoots at its rim, and users read a unit's weights as typical values."""
    rows = sample.rows[sample.at_most(SCHEDULE.closing_rows)]
    return np.fmin(np.fmax(codebook, np.fmin.reduce(rows)), np.fmax.reduce(rows))
