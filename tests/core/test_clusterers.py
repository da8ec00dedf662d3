"""The contract of every clusterer, the parts that they share, and how often the default one finds what is there."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score as ari

from somfuse._util import threads
from somfuse.clustering import CLUSTERERS, clusters, neighbours
from somfuse.clustering.borders import Borders
from somfuse.clustering.lloyd import kmeans, lloyd, seeds
from somfuse.clustering.microclusters import FEWEST_ROWS, Division, Microclusters
from somfuse.clustering.neighbours import NeighbourGraph
from somfuse.clustering.stability import stability
from somfuse.clustering.trees import Tree
from somfuse.clustering.ward import partition
from somfuse.io.records import Reader
from somfuse.maps import Lattice
from somfuse.maps.map import Map
from tests.core.shapes import SHAPES, s_curve, shaped
from tests.core.tables import blobs

SEEDS = range(8)


def summarised(rows, seed=0, weights=None):
    rows = np.asarray(rows, np.float32)
    filler = Map(np.zeros((4, rows.shape[1])), Lattice(rows=2, cols=2))
    return Microclusters.of(rows, np.ones(len(rows)) if weights is None else weights, filler, seed)


def assigned(borders, rows):
    return borders.assign(np.asarray(rows, np.float32)).clusters


def automatic(rows, seed):
    rows = (rows - rows.mean(0)) / rows.std(0)
    return assigned(clusters.automatic(summarised(rows, seed)), rows)


@pytest.fixture(scope="module")
def groups():
    rows, truth = blobs([400, 300, 200, 50])
    return rows.astype(np.float32), truth, summarised(rows)


@pytest.mark.parametrize("method", CLUSTERERS)
class TestEveryClusterer:
    def test_finds_plain_groups_in_new_rows_and_is_sure_of_them(self, groups, method):
        (rows, truth), borders = blobs([400, 300, 200, 50], seed=1), clusters.divide(groups[2], 4, method)
        found, probabilities = borders.assign(rows.astype(np.float32))
        assert ari(truth, found) > 0.99
        assert np.quantile(probabilities, 0.01) > 0.99
        assert stability(groups[2], borders, 4).min() > 0.95

    @pytest.mark.parametrize("k", [2, 3, 7, 12, 40])
    def test_gives_k_clusters_that_all_have_rows(self, groups, method, k):
        found, probabilities = clusters.divide(groups[2], k, method).assign(groups[0])
        assert set(found) == set(range(k))
        assert 1 / k <= probabilities.min() <= probabilities.max() <= 1

    def test_is_unsure_and_unstable_where_it_slices_noise(self, method):
        rows = np.random.default_rng(0).normal(size=(1000, 6)).astype(np.float32)
        borders = clusters.divide(data := summarised(rows), 4, method)
        assert borders.assign(rows).probabilities.mean() < 0.9
        assert stability(data, borders, 4).mean() < 0.75

    def test_gives_the_same_rule_after_storage_and_on_any_threads(self, groups, method):
        rows, _, data = groups
        expected = clusters.divide(data, 9, method).assign(rows)
        threads.set_count(3)
        try:
            stored = Microclusters.load(Reader(summarised(rows).store()), 6)
            borders = Borders.load(Reader(clusters.divide(stored, 9, method).store()), 6, 9)
        finally:
            threads.set_count(None)
        np.testing.assert_allclose(borders.assign(rows), expected, rtol=1e-9)

    def test_decides_each_row_by_itself_and_by_the_values_that_it_has(self, groups, method):
        rows, truth, data = groups
        rows, borders = np.where(np.arange(6) == 2, np.float32("nan"), rows), clusters.divide(data, 4, method)
        assert ari(truth, found := assigned(borders, rows)) > 0.95
        assert [assigned(borders, row[None])[0] for row in rows[:20]] == found[:20].tolist()
        assert len(assigned(borders, rows[:0])) == 0

    def test_takes_a_wide_table(self, method):
        rows, truth = blobs([100, 80, 60], width=300, apart=25)
        assert ari(truth, assigned(clusters.divide(summarised(rows), 3, method), rows)) == 1

    @pytest.mark.parametrize("rows", [np.ones((50, 2)), np.eye(2), np.eye(3).repeat(20, 0), np.arange(7.0)[:, None]])
    def test_gives_no_more_than_k_in_a_table_with_too_few_rows(self, method, rows):
        assert set(assigned(clusters.divide(summarised(rows), 5, method), rows)) <= set(range(5))


def test_lloyds_algorithm_is_scikit_learns():
    rng = np.random.default_rng(0)
    points, weights = rng.normal(size=(300, 4)).astype(np.float32), rng.uniform(0.1, 3, 300)
    ours = lloyd(points, weights, points[:6])
    theirs = KMeans(6, init=points[:6], n_init=1, tol=0).fit(points, sample_weight=weights)
    assert ours.labels.tolist() == theirs.labels_.tolist()
    assert ours.inertia == pytest.approx(theirs.inertia_, rel=1e-4)
    assert len(kmeans(points[:3].repeat(5, 0), np.ones(15), 6, rng).centres) == 3


def test_wards_method_is_scipys_with_rows_repeated_by_weight():
    rng = np.random.default_rng(0)
    means, weights = rng.normal(size=(60, 3)).astype(np.float32), rng.integers(1, 5, 60)
    found = partition(Division(means, weights.astype(float), *[np.empty(0)] * 3, 60), 5)
    assert ari(found.repeat(weights), fcluster(ward(means.repeat(weights, 0)), 5, "maxclust")) == 1


def test_the_summed_graph_is_that_of_brute_force(monkeypatch):
    monkeypatch.setattr(neighbours, "_JITTER", 0)
    rng = np.random.default_rng(0)
    points, labels, weights = rng.normal(size=(100, 3)).astype(np.float32), np.arange(100) // 15, rng.uniform(1, 2, 100)
    ranks = cdist(points, points).argsort(1).argsort(1) - 1
    listed = np.where((ranks >= 0) & (ranks < 20), np.exp(-4 * ranks / 20), 0)
    edges = (np.sqrt(listed * listed.T) + 0.05 * (listed + listed.T)) * np.sqrt(np.outer(weights, weights))
    expected = np.eye(7)[labels].T @ edges @ np.eye(7)[labels]
    graph, found = NeighbourGraph.of(points, labels, rng), np.zeros((7, 7))
    pairs, (found[*pairs], _), _ = graph.sum_over(labels, weights, weights)
    np.testing.assert_allclose(found + found.T, expected, rtol=1e-5)
    assert graph.dimension == pytest.approx(3, abs=0.6)


def test_the_cells_near_a_row_hold_nearly_all_its_neighbours():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(8000, 4)).astype(np.float32)
    cells = cdist(points, seeds(points, np.ones(8000), 150, rng)).argmin(1)
    points, cells = points[cells.argsort()], np.sort(cells)
    found, exact = NeighbourGraph.of(points, cells, rng).others, KDTree(points).query(points, 41)[1][:, 1:]
    assert (found[:, :, None] == exact[:, None]).any(2).mean() > 0.99


@pytest.mark.parametrize(("width", "k"), [(1, 5), (3, 70), (40, 33)])
def test_seeds_are_those_of_a_plain_search(width, k):
    points, weights = np.random.default_rng(0).normal(size=(500, width)).astype(np.float32), np.linspace(1, 2, 500)
    chances = weights / np.random.default_rng(1).exponential(size=500)
    expected = [chances.argmax()]
    while len(expected) < k:
        expected.append((chances * cdist(points, points[expected], "sqeuclidean").min(1)).argmax())
    assert np.array_equal(seeds(points, weights, k, np.random.default_rng(1)), points[expected])


@pytest.mark.parametrize(("power", "by_distance"), [(1.0, False), (0.5, False), (0.0, True)])
def test_a_tree_and_its_prunings_are_those_of_brute_force(power, by_distance):
    rng = np.random.default_rng(0)
    means, graph, heights = rng.normal(size=(12, 2)), rng.random((12, 12)) ** 4, rng.normal(size=12)
    graph = (graph + graph.T) / (2 * graph.sum())
    densities, volumes = graph * (heights + heights[:, None]), graph.sum(1)
    (tree,) = Tree.grow(graph, densities, cdist(means, means, "sqeuclidean"), [(power, by_distance)])

    def score(a, b):
        apart = np.sum(np.subtract(*(np.average(means[g], 0, volumes[g]) for g in (a, b))) ** 2) if by_distance else 1
        small, large = sorted([volumes[a].sum(), volumes[b].sum()])
        return graph[np.ix_(a, b)].sum() / (small * large**power * apart)

    left, options = [[leaf] for leaf in range(12)], {(leaf,): [(0, 0)] for leaf in range(12)}
    for cut, entropy, depth in zip(*tree[1:], strict=True):
        a, b = max(((a, b) for a in left for b in left if a < b), key=lambda pair: score(*pair))
        left, between = [*(each for each in left if each not in (a, b)), a + b], np.ix_(a, b)
        sizes = np.array([volumes[a].sum(), volumes[b].sum()])
        sparser = min(densities[a].sum() / sizes[0], densities[b].sum() / sizes[1])
        assert (cut, entropy) == pytest.approx((2 * graph[between].sum(), -sizes @ np.log(sizes / sizes.sum())))
        assert depth == pytest.approx(sparser - densities[between].sum() / graph[between].sum(), abs=1e-6)
        assert all(len(set(tree.labels(np.arange(12 - len(left), 11))[each])) == 1 for each in left)
        below = [np.add(x, y) + np.array([cut, entropy]) for x in options[tuple(a)] for y in options[tuple(b)]]
        options[tuple(a + b)] = [(0, 0), *below]
    prices = np.geomspace(0.1, 1, 9)
    best = (np.array(options[tuple(left[0])]) @ np.array([np.ones(9), -prices])).min(0)
    assert tree.prunings(prices)[:, 0] - prices * tree.prunings(prices)[:, 1] == pytest.approx(best)


def test_no_micro_cluster_is_of_few_rows_and_no_two_give_a_row_away():
    rows = np.random.default_rng(0).normal(size=(100, 12))
    data = summarised(rows)
    counts = np.concatenate([division.weights for division in data.divisions])
    sums = data.rows * counts[:, None]
    larger, smaller = np.nonzero(counts[:, None] - counts == 1)
    assert counts.min() >= FEWEST_ROWS
    assert cdist(rows, sums[larger] - sums[smaller]).min() > 0.2 * np.sort(cdist(rows, rows))[:, 1].min()


def test_weights_count_as_repeated_rows_do():
    rows = np.linspace(0, 1, 400)[:, None]
    weights = np.where(rows[:, 0] < 0.3, 20.0, 1.0)
    theirs = KMeans(3, n_init=10, random_state=0).fit(rows, sample_weight=weights).labels_
    assert ari(theirs, assigned(clusters.divide(summarised(rows, weights=weights), 3, "kmeans"), rows)) > 0.95


@pytest.mark.parametrize("shape", SHAPES)
def test_clusters_of_any_shape_are_found_for_most_seeds(shape):
    tables = [shaped(shape, 1500, seed=seed) for seed in SEEDS]
    assert np.mean([ari(truth, automatic(rows, seed)) > 0.97 for seed, (rows, truth) in enumerate(tables)]) >= 7 / 8


def test_one_bent_cluster_stays_one_more_often_than_not():
    cases = [(shape, seed) for shape in [*SHAPES, s_curve] for seed in SEEDS[:4]]
    assert np.mean([not automatic(shaped(shape, 1000, 1, seed)[0], seed).any() for shape, seed in cases]) > 0.5


CONTINUA = {
    "gaussian": lambda rng: rng.normal(size=(1000, 5)),
    "few rows": lambda rng: rng.normal(size=(100, 2)),
    "wide": lambda rng: rng.normal(size=(200, 100)),
    "one column": lambda rng: rng.normal(size=(800, 1)),
    "correlated": lambda rng: rng.normal(size=(1000, 1)) + rng.normal(size=(1000, 5)) / 10,
    "uniform": lambda rng: rng.random((1000, 3)),
    "whole numbers": lambda rng: rng.normal(scale=2, size=(3000, 2)).round(),
    "only flags": lambda rng: rng.random((2000, 4)) < [0.5, 0.3, 0.1, 0.03],
    "many flags": lambda rng: rng.random((2000, 8)) < np.linspace(0.1, 0.5, 8),
    "a rare flag": lambda rng: np.column_stack([rng.normal(size=(1000, 3)), np.arange(1000) % 50 == 0]),
}


@pytest.mark.parametrize("name", CONTINUA)
def test_a_continuum_is_one_cluster_for_most_seeds(name):
    assert np.mean([not automatic(CONTINUA[name](np.random.default_rng(seed)), seed).any() for seed in SEEDS]) >= 7 / 8


@pytest.mark.parametrize("sizes", [[10] * 3, [10] * 5, [15] * 10, [30] * 45])
def test_small_or_many_groups_are_counted_for_most_seeds(sizes):
    found = [automatic(blobs(sizes, 12, 25, seed)[0], seed).max() + 1 for seed in SEEDS]
    assert np.mean(np.equal(found, len(sizes))) >= 7 / 8


def test_a_distant_population_of_one_row_in_a_thousand_is_kept_apart_for_most_seeds():
    def is_apart(seed):
        rows, truth = blobs([5000, 4990, 10], width=10, apart=14, seed=seed)
        found = automatic(rows, seed)
        return np.mean(found[truth == 2] == (rare := np.bincount(found[truth == 2]).argmax())) > 0.8 and (
            np.sum(found == rare) < 15
        )

    assert np.mean([is_apart(seed) for seed in SEEDS]) >= 7 / 8


def test_segments_of_a_continuum_are_those_of_k_means_whatever_the_seed_and_the_order():
    rows = np.random.default_rng(0).normal(size=(3000, 4)) * [3, 2, 1, 1]
    shuffled = (summarised(np.random.default_rng(seed).permutation(rows), seed) for seed in range(3))
    best = KMeans(3, n_init=10, tol=0, random_state=0).fit_predict(rows)
    assert min(ari(best, assigned(clusters.divide(data, 3), rows)) for data in shuffled) > 0.9
