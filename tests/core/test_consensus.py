from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_digits

from somfuse._util import threads
from somfuse._util.progress import unwatched
from somfuse.algorithms.som import Som
from somfuse.algorithms.visom import Visom
from somfuse.evaluation.metrics import Split, measure
from somfuse.fusion.consensus import Consensus
from somfuse.fusion.consensus.elastic_map import ElasticMap
from somfuse.fusion.consensus.forces import Anchors, compute_forces
from somfuse.fusion.consensus.layout import consensus_layout, places_of, shrink_to_plane
from somfuse.fusion.consensus.schedule import SCHEDULE
from somfuse.maps import Lattice
from somfuse.maps.map import Map
from somfuse.maps.pca import PCA
from somfuse.training.bagging import Bagging
from tests.core import plain
from tests.core.tables import blobs

LATTICES = [
    Lattice(5, 7),
    Lattice(7, 4, "rect"),
    Lattice(1, 9),
    Lattice(2, 1),
    Lattice(6, 8, "hex", True),
    Lattice(1, 9, "rect", True),
]


def centred(rows):
    return (rows - np.nanmean(rows, axis=0)).astype(np.float32)


def fused(rows, algorithm, size=6, seed=0, **options):
    bagging = Bagging(rows, algorithm, seed, guides=Consensus().needs_only_guides(algorithm))
    members = [bagging.member(index) for index in range(size)]
    return bagging.fuse(members, Consensus(**options)), members


def measures(map, rows):
    return measure(map, [Split(rows)])[0]


@pytest.fixture(scope="module")
def digits():
    """Alpaydin and Kaynak's handwritten digits, as scikit-learn ships them."""
    return np.split(centred(np.random.default_rng(0).permutation(load_digits().data)), [1200])


@pytest.mark.parametrize("lattice", LATTICES, ids=str)
@pytest.mark.parametrize("price", [None, 0.3])
def test_forces_are_those_of_a_plain_loop(lattice, price):
    rng = np.random.default_rng(0)
    rows = plain.with_missing(rng.normal(size=(150, 5)).astype(np.float32), 0.1, rng).astype(np.float32)
    codebook, places = rng.normal(size=(lattice.units, 5)).astype(np.float32), places_of(lattice).astype(np.float32)
    wanted, picks = places[rng.integers(lattice.units, size=150)], rng.permutation(150)[:77]
    forces, masses, errors = np.zeros(codebook.shape), np.zeros(lattice.units), []
    for row in picks:
        offsets = np.nan_to_num(rows[row] - codebook)
        squared = (offsets**2).sum(1)
        home = (squared + (price or 0) * ((places - wanted[row]) ** 2).sum(1)).argmin()
        near = plain.adjacency(lattice)[home].astype(bool)
        beyond = np.where(near | (np.arange(lattice.units) == home), np.inf, squared)
        neighbour, rival = np.where(near, squared, np.inf).argmin(), beyond.argmin()
        need = np.clip((squared[neighbour] / beyond.min() - SCHEDULE.repair_margin) / SCHEDULE.repair_ramp, 0, 1)
        push = need * max(np.linalg.norm(places[home] - places[rival]) / np.abs(places).max(), SCHEDULE.nearest_rival)
        for unit, force, mass in [
            (home, 1, 1),
            (neighbour, SCHEDULE.neighbour_attraction * need, SCHEDULE.neighbour_attraction * need),
            (rival, -SCHEDULE.rival_repulsion * push, SCHEDULE.rival_damping * push),
        ]:
            forces[unit] += force * offsets[unit]
            masses[unit] += mass
        errors.append(squared.min())
    found = compute_forces(rows, picks, codebook, places, lattice.neighbours, price and Anchors(wanted, price))
    np.testing.assert_allclose(found.forces, forces, atol=2e-3)
    np.testing.assert_allclose(found.masses, masses, atol=2e-3)
    assert found.msqe == pytest.approx(np.mean(errors), rel=1e-4)


@pytest.mark.parametrize("lattice", LATTICES, ids=str)
def test_the_banded_elastic_map_solves_the_dense_system(lattice):
    rng, units, eye = np.random.default_rng(1), lattice.units, np.eye(lattice.units)
    codebook, sums = rng.normal(size=(units, 3)).astype(np.float32), rng.normal(size=(units, 3))
    masses, steps = rng.random(units), lattice.offsets(np.arange(units)[:, None], np.arange(units))
    system, thrust = np.diag(masses), np.zeros((units, 3))
    for a, b in np.argwhere(plain.adjacency(lattice)):  # each spring comes twice, once from either end
        span, along = np.linalg.norm(steps[a, b]), codebook[a] - codebook[b]
        strength = 0.7 * SCHEDULE.even_stretching / span**4
        system += strength * np.outer(eye[a] - eye[b], eye[a] - eye[b]) / 2
        thrust[a] += strength * 2.0 * span * along / np.linalg.norm(along)
        for c in np.flatnonzero(np.abs(steps[b] - steps[a, b]).max(1) < 1e-6):
            bend = eye[a] - 2 * eye[b] + eye[c]
            system += 0.7 * SCHEDULE.even_bending / span**4 * np.outer(bend, bend) / 2
    found = ElasticMap(lattice).solve_even(codebook, sums, masses, 0.7, spacing=2.0)
    np.testing.assert_allclose(found, np.linalg.solve(system, sums + thrust), atol=1e-4)


def test_members_that_are_turned_and_mirrored_agree_on_one_layout():
    lattice = Lattice(6, 6, "rect")
    places = places_of(lattice)
    members = [Map(each, lattice) for each in (places, -places, places[:, ::-1], places * [1, -1])]
    layout = consensus_layout(places.astype(np.float32), members, places, unwatched, as_typical=True)[0]
    np.testing.assert_allclose(pdist(layout), pdist(places), atol=1e-9)
    assert cdist(layout, places).min(1).max() < 1e-9


def test_members_that_started_alike_are_averaged_as_they_lie():
    lattice = Lattice(6, 6, "rect")
    places = places_of(lattice)
    members = [Map(each, lattice) for each in (places, places, places * [1, -1])]
    layout = consensus_layout(places.astype(np.float32), members, places, unwatched, as_typical=False)[0]
    np.testing.assert_allclose(layout, places * [1, 1 / 3], atol=1e-9)


def test_shrinking_keeps_the_flat_part_of_a_layout_and_lessens_its_folds():
    plane = places_of(Lattice(9, 15, "rect"))
    rows = np.column_stack([plane, np.zeros(len(plane))]).astype(np.float32)
    rows[::2, 2] = np.nan
    flat, fold = plane @ [[0, 2], [1, 1]], np.abs(plane)
    shrunk = shrink_to_plane(flat + fold, rows, PCA.of(rows))
    np.testing.assert_allclose(shrunk, flat + (1 - SCHEDULE.shrinkage) * fold, atol=1e-4)


@pytest.mark.parametrize(("lattice", "init"), [("hex", "pca"), ("rect", "random")])
def test_it_fits_new_rows_closer_than_full_members_and_stays_in_order(digits, lattice, init):
    algorithm = Som(rows=10, cols=12, lattice=lattice, init=init)
    map, members = fused(digits[0], algorithm)[0], threads.each(Bagging(digits[0], algorithm).member, range(6))
    ours, theirs = measures(map, digits[1]), [measures(member, digits[1]).msqe for member in members]
    assert ours.msqe < 0.93 * min(theirs)
    assert ours.topographic_error < 0.08


def test_stiffness_trades_fit_for_smoothness(digits):
    soft, usual, stiff = (
        measures(fused(digits[0], Som(rows=10, cols=10), 3, stiffness=stiffness)[0], digits[1])
        for stiffness in (0.1, 1, 10)
    )
    assert soft.msqe < usual.msqe < stiff.msqe
    assert soft.topographic_error > stiff.topographic_error


@pytest.mark.parametrize("lattice", ["hex", "rect"])
def test_a_fused_visom_stays_evenly_spaced(lattice):
    rows = centred(blobs([300, 100, 50], apart=5)[0])
    visom, members = fused(rows, Visom(rows=9, cols=12, lattice=lattice), 3)
    steps = np.linalg.norm(visom.topology.offsets(*visom.topology.edges.T), axis=1)
    ours, theirs = visom.edge_lengths() / steps, members[0].edge_lengths() / steps
    assert ours.std() / ours.mean() < 0.15
    assert ours.mean() == pytest.approx(theirs.mean(), rel=0.1)
    assert measures(visom, rows).msqe < measures(members[0], rows).msqe


def test_missing_values_cost_little(digits):
    incomplete = plain.with_missing(digits[0], 0.25, np.random.default_rng(0)).astype(np.float32)
    whole, holed = (measures(fused(rows, Som(rows=8, cols=8), 3)[0], digits[1]) for rows in (digits[0], incomplete))
    assert holed.msqe < 1.06 * whole.msqe


def test_well_separated_clusters_are_fitted_closer_than_by_a_member():
    rows, new = np.split(centred(blobs([5000] * 6, width=8, apart=20)[0]), [25_000])
    map, members = fused(rows, Som(rows=12, cols=12), 4)
    assert measures(map, new).msqe < 0.92 * measures(members[0], new).msqe


@pytest.mark.parametrize("side", [6, 16])
def test_rare_distant_groups_get_units_of_their_own(side):
    rows = np.random.default_rng(0).normal(size=(60_000, 6)).astype(np.float32)
    groups = [slice(0, None, 1000), slice(1, None, 1000)]
    rows[groups[0], 0] += 30
    rows[groups[1], :2] += [30, 15]
    algorithm = Som(rows=side, cols=side)
    for map in (fused(rows, algorithm, 2)[0], Bagging(rows, algorithm).single()):
        match = map.match(rows)
        for group in groups:
            assert np.isin(match.units, match.units[group]).sum() == 60
            assert match.squared[group].mean() < 9


def test_a_child_of_changed_rows_keeps_its_parents_places():
    old, new = (centred(blobs(sizes, seed=sum(sizes))[0]) for sizes in ([400, 300, 200], [380, 340, 210]))
    parent = fused(old, Som(rows=9, cols=12))[0]
    parent = replace(parent, codebook=parent.codebook[::-1])
    bagging = Bagging(new, Som(), seed=5, parent=parent)
    child = bagging.fuse([bagging.member(index) for index in range(6)], Consensus())
    moves = np.linalg.norm(parent.topology.offsets(parent.bmus(new), child.bmus(new)), axis=1)
    assert np.median(moves) < 1.5


@pytest.mark.parametrize(("width", "side"), [(16, 16), (100, 26)])
def test_a_large_table_gives_the_same_bytes_on_any_number_of_threads(width, side):
    rows, before, found = centred(blobs([20_000, 10_000], width=width)[0]), threads.count(), set()
    try:
        for count in (1, 2, 8):
            threads.set_count(count)
            found.add(fused(rows, Som(rows=side, cols=side), 2)[0].codebook.tobytes())
    finally:
        threads.set_count(before)
    assert len(found) == 1


@pytest.mark.parametrize("shape", [(100, 100), (5000, 2), (2, 5000)])
def test_the_largest_elastic_maps_have_a_narrow_band(shape):
    lattice = Lattice(*shape, "rect")
    flat = lattice.positions.astype(np.float32)
    elastic = ElasticMap(lattice)
    assert elastic._band <= 2 * min(shape) + 3
    np.testing.assert_allclose(elastic.solve_yielding(flat, flat.astype(float), np.ones(10_000), 1.0), flat, atol=0.1)
