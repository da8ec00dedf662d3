from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
from pydantic import ValidationError
from sklearn.metrics import adjusted_rand_score

from somfuse import InputError, from_json, project, to_json
from somfuse.export.onnx import to_onnx
from somfuse.preprocessing.options import Columns, Preprocess
from somfuse.reports.clusterings import Choice, choose, describe
from somfuse.schema.values import propose
from tests.core.shapes import atom, chain, crescents, rings, shaped
from tests.core.tables import KINDS, as_table, blobs, fitted

SIZES = [500, 300, 150, 60]
NOISE = np.random.default_rng(0).normal(size=(2000, 4)) * [3, 2, 1, 1] @ np.triu(np.ones((4, 4)))


def clusters_of(model, rows, clustering="auto"):
    return project(model, rows, ["cluster"], clustering).results["cluster"]


@pytest.fixture(scope="module")
def model():
    return fitted(blobs(SIZES)[0])


@pytest.fixture(scope="module")
def continuum():
    return fitted(NOISE)


@pytest.mark.parametrize("kind", KINDS)
def test_clusters_are_found_on_any_map_and_numbered_from_the_largest(kind):
    model, (rows, truth) = fitted(blobs(SIZES)[0], **KINDS[kind]), blobs(SIZES, seed=1)
    assert model.clustering.k == 4
    assert (clusters_of(model, rows) == truth).mean() > 0.99


def test_clusters_on_a_map_of_mostly_empty_units():
    rows, truth = blobs([90, 60, 30])
    model = fitted(rows, map={"rows": 100, "cols": 100}, ensemble={"size": 1})
    assert clusters_of(model, rows).tolist() == truth.tolist()
    assert len(model.clustering.units) == 10_000


def test_a_continuum_gets_useful_segments_by_default_and_the_verdict_calls_them_slices(model, continuum):
    assert (continuum.clustering.k, continuum.default) == (1, "suggested")
    assert all(0.03 < cluster.share < 0.6 for cluster in describe(continuum).clusters)
    assert set(project(continuum, NOISE, ["cluster"]).results["cluster"]) == {0, 1, 2, 3}
    assert "only slices" in continuum.metrics.verdict
    assert model.find_clustering() is model.clustering
    assert "slices" not in model.metrics.verdict


def test_a_rare_distant_population_is_apart_in_auto_but_is_not_all_that_is_suggested():
    rows, truth = blobs([2970, 30], apart=15)
    model = fitted(rows, preprocess={"scale": "none"})
    assert clusters_of(model, rows).tolist() == truth.tolist()
    assert max(cluster.share for cluster in describe(model).clusters) < 0.6
    assert "'auto' keeps the small groups apart" in model.metrics.verdict
    found = clusters_of(model, rows, choose(model, Choice(k=4)))
    assert set(found[truth == 1]).isdisjoint(found[truth == 0])
    assert np.sort(np.bincount(found))[1] > 300


@pytest.mark.parametrize("rows", [np.ones((60, 2)), np.eye(2)])
def test_a_table_with_nothing_to_divide_is_one_cluster(rows):
    model = fitted(rows)
    assert (model.clustering.k, model.find_clustering().k) == (1, 1)


def test_borders_run_through_units_and_each_unit_shows_its_commonest_cluster(continuum):
    results = project(continuum, NOISE, ["cluster"]).results
    counts = np.zeros((continuum.map.units, 4))
    np.add.at(counts, (results["unit"], results["cluster"]), 1)
    assert ((counts > 0).sum(1) > 1).sum() > 10
    assert counts[np.arange(len(counts)), continuum.find_clustering().units].tolist() == counts.max(1).tolist()


def test_shapes_are_found_among_extra_columns_and_missing_values():
    def is_found(shape, seed):
        (rows, truth), rng = shaped(shape, 2000, seed=seed), np.random.default_rng(seed)
        rows = np.column_stack([rows, rows @ rng.normal(size=(rows.shape[1], 2))])
        model = fitted(np.where(rng.random(rows.shape) < 0.05, np.nan, rows), seed=seed)
        return adjusted_rand_score(truth, clusters_of(model, rows)) > 0.9

    assert np.mean([is_found(shape, seed) for shape in (rings, crescents, chain, atom) for seed in (0, 1)]) >= 0.75


def test_a_category_that_goes_with_nothing_does_not_double_the_clusters():
    rows, _ = blobs([600, 400])
    assert fitted(as_table(rows, sex=np.random.default_rng(1).choice(["f", "m"], 1000))).clustering.k == 2


def test_long_parallel_clusters_and_missing_values():
    rng = np.random.default_rng(0)
    truth = np.arange(2000) % 2
    rows = (rng.normal(size=(2000, 2)) * [8, 1] + np.outer(truth, [0, 8])) @ np.array([[1, 1], [-1, 1]])
    assert adjusted_rand_score(truth, clusters_of(fitted(rows), rows)) > 0.95
    rows, truth = blobs(SIZES, width=10, apart=14)
    assert (clusters_of(fitted(np.where(rng.random(rows.shape) < 0.1, np.nan, rows)), rows) == truth).mean() > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_missing_values_make_no_clusters_of_their_own(seed):
    rows, _ = blobs(SIZES, width=10, apart=14, seed=seed)
    assert fitted(np.where(np.random.default_rng(seed).random(rows.shape) < 0.25, np.nan, rows)).clustering.k == 4


def test_more_clusters_than_the_first_cut_has_pieces():
    assert fitted(blobs([80] * 45, width=12, apart=12)[0]).clustering.k == 45


@pytest.mark.parametrize("k", [1, 2, 4, 9, 80])
def test_a_chosen_k(model, k):
    sizes = [
        cluster.rows
        for cluster in describe(model, choose(model, Choice(k=k), tables=as_table(blobs(SIZES)[0]))).clusters
    ]
    assert (len(sizes), sum(sizes)) == (k, sum(SIZES))
    assert sizes == sorted(sizes, reverse=True)
    assert sizes[-1] > 0


def test_assigned_clusters_are_renumbered_and_their_names_follow(model):
    units = np.where(model.clustering.units == 3, 2, 7).tolist()
    chosen = choose(model, Choice(units=units, names={"2": "few", "7": "most"}))
    rows, truth = blobs(SIZES)
    results = project(model, rows, ["cluster"], chosen).results
    assert results["cluster"].tolist() == (truth == 3).tolist()
    assert results["cluster_name"].tolist() == np.where(truth == 3, "few", "most").tolist()
    renamed = choose(model, Choice(names=["a", None]), chosen)
    assert (renamed.units.tolist(), renamed.names) == (chosen.units.tolist(), ("a", None))


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({}, "give k"),
        ({"k": 0}, "k"),
        ({"k": 2, "units": [0]}, "not both"),
        ({"k": 900}, "Ask for fewer"),
        ({"units": [0, 1]}, "2 entries"),
        ({"units": [-1]}, "units"),
        ({"k": 2, "names": ["a"]}, "2 clusters"),
        ({"names": {"4": "a"}}, "0 to 3"),
        ({"k": 2, "method": "magic"}, "kmeans"),
        ({"merge": [[0, 1]], "method": "ward"}, "method goes with"),
        ({"merge": [[0, 4]]}, "0 to 3"),
        ({"merge": [[0, 1], [1, 2]]}, "twice"),
        ({"merge": [[0]]}, "at least 2"),
        ({"split": 4}, "0 to 3"),
        ({"from": "absent", "split": 0}, "no clustering 'absent'"),
        ({"from": "auto", "k": 2}, "leave from out"),
    ],
)
def test_a_bad_choice_is_refused(model, choice, cause):
    with pytest.raises((InputError, ValidationError), match=cause):
        choose(model, Choice(**choice))


def test_a_profile_is_in_the_tables_own_units_and_starts_with_what_differs():
    rng = np.random.default_rng(0)
    rich = np.arange(1000) < 300
    rows = rng.normal(size=(1000, 2)) * [5, 1000] + [40, 20_000] + np.outer(rich, [0, 50_000])
    model = fitted(as_table(rows, town=np.where(rng.random(1000) < 0.1 + 0.6 * rich, "old", "new")), holdout=0)
    cluster = describe(model, model.clustering).clusters[1]
    income, town, _ = cluster.profile
    assert (cluster.rows, cluster.share, income.column, town.level) == (300, 0.3, "c1", "old")
    assert (income.value, income.overall) == pytest.approx((rows[rich, 1].mean(), rows[:, 1].mean()))
    assert income.difference == pytest.approx((income.value - income.overall) / rows[:, 1].std(), rel=1e-3)
    assert town.value == pytest.approx(0.7, abs=0.06)


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_version_keeps_the_encoding_picture_and_numbers_and_leaves_its_parent_alone(kind):
    parent = fitted(blobs([500, 400, 100])[0], **KINDS[kind])
    before, (rows, truth) = to_json(parent), blobs([80, 300, 900], seed=1)
    model = fitted(rows, parent, seed=4)
    assert (model.encoding, model.spec.map) == (parent.encoding, parent.spec.map)
    assert (clusters_of(model, rows) == truth).mean() > 0.99
    assert to_json(parent) == before


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_new_version_numbers_a_new_cluster_next_and_keeps_the_number_of_one_that_is_gone(seed):
    parent = fitted(blobs([500, 300, 200, 0])[0])
    parent.clusterings["named"] = choose(parent, Choice(names=["a", "b", "c"]))
    rows, truth = blobs([400, 0, 200, 600], seed=seed)
    model = fitted(rows, parent)
    assert (clusters_of(model, rows) == truth).mean() > 0.99
    gone = describe(model, model.clustering).clusters[1]
    assert (gone.rows, gone.profile) == (0, [])
    assert model.clusterings["named"].names == ("a", "b", "c")
    assert (clusters_of(model, rows[truth < 3], model.clusterings["named"]) == truth[truth < 3]).all()


def test_a_new_version_of_nested_rings_keeps_their_numbers():
    def nested(sizes, seed):
        rng = np.random.default_rng(seed)
        radii, angles = np.repeat([1.0, 3.0], sizes), rng.uniform(0, 2 * np.pi, sum(sizes))
        return radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, 0.1, (sum(sizes), 2))

    parent, later = fitted(nested([1500, 1000], 0)), nested([1000, 1500], 1)
    clusters = project(fitted(later, parent), later, ["cluster"]).results["cluster"]
    assert clusters.tolist() == [0] * 1000 + [1] * 1500


def test_a_new_version_keeps_every_border_until_the_rows_move_and_then_follows_them(continuum):
    by_unit = choose(continuum, Choice(units=continuum.find_clustering().units.tolist()))
    edited = choose(continuum, Choice.model_validate({"from": "suggested", "split": 1, "names": {4: "new"}}))
    parent = replace(
        continuum, clusterings=continuum.clusterings | {"units": by_unit, "split": edited}, default="split"
    )
    more = np.random.default_rng(1).normal(size=(2000, 4)) * [3, 2, 1, 1] @ np.triu(np.ones((4, 4)))
    for rows in (NOISE, more):
        model = fitted(rows, parent, seed=9)
        assert (model.default, model.find_clustering().names[4]) == ("split", "new")
        for name in ("suggested", "units", "split"):
            assert np.mean(clusters_of(model, rows, name) != clusters_of(parent, rows, name)) < 0.001
    before, moved = clusters_of(parent, NOISE, "suggested"), NOISE + 1.5
    assert np.mean(clusters_of(parent, moved, "suggested") == before) < 0.75
    assert np.mean(clusters_of(fitted(moved, parent), moved, "suggested") == before) > 0.9


@pytest.mark.parametrize("table", [as_table(NOISE), None], ids=["counted", "estimated"])
@pytest.mark.parametrize("by_unit", [False, True])
def test_merging_and_splitting_leave_the_other_clusters_as_they_were(continuum, table, by_unit):
    start = choose(continuum, Choice(k=5, names=list("abcde")), tables=as_table(NOISE))
    if by_unit:
        start = choose(continuum, Choice(units=start.units.tolist(), names=list("abcde")), tables=as_table(NOISE))
    before, was = clusters_of(continuum, NOISE, start), describe(continuum, start).clusters

    merged = choose(continuum, Choice(merge=[[3, 1]]), start, table)
    assert clusters_of(continuum, NOISE, merged).tolist() == np.array([0, 1, 2, 1, 3])[before].tolist()
    now = describe(continuum, merged).clusters
    assert [(each.name, each.rows) for each in now] == [
        (was[at].name, was[at].rows + (at == 1) * was[3].rows) for at in (0, 1, 2, 4)
    ]
    assert now[3].stability == was[4].stability

    split = choose(continuum, Choice(split=2), merged, table)
    after, now = clusters_of(continuum, NOISE, split), describe(continuum, split).clusters
    assert np.where(after == 4, 2, after).tolist() == clusters_of(continuum, NOISE, merged).tolist()
    assert (split.names[2::2], split.borders is None) == ((was[2].name, None), by_unit)
    assert (now[0].rows, now[2].rows + now[4].rows) == (was[0].rows, was[2].rows)
    assert now[2].rows >= now[4].rows > 50
    assert [each.rows for each in now] == pytest.approx(np.bincount(after), abs=0 if table else 30)


def test_a_merge_of_real_clusters_is_stable_and_a_split_finds_them_again(model):
    rows, truth = blobs(SIZES)
    merged = choose(model, Choice(merge=[[0, 2]]))
    split = choose(model, Choice(split=0), merged)
    assert clusters_of(model, rows, split).tolist() == np.array([0, 1, 3, 2])[truth].tolist()
    assert min(*merged.stability, *split.stability) > 0.95
    assert np.mean([choose(model, Choice(split=each)).stability[[each, 4]] for each in range(4)]) < 0.9


def test_sizes_and_profiles_are_of_the_whole_table_with_its_weights_and_label():
    (rows, truth), rng = blobs(SIZES), np.random.default_rng(0)
    weights, left = rng.integers(1, 9, len(rows)), rng.random(len(rows)) < 0.1 + 0.2 * truth
    town = np.where(rng.random(len(rows)) < 0.3, rng.choice(list("abcd"), len(rows)), np.array(list("abcd"))[truth])
    table = as_table(rows, town=town, left=left, weight=weights)
    model = fitted(table, columns={"label": "left", "row_weight": "weight"})
    counted = choose(model, Choice(k=4), tables=[table[:300], table[300:]])
    for clustering, error in (model.clustering, 1e-5), (counted, 1e-5), (choose(model, Choice(k=4)), 0.06):
        described = describe(model, clustering)
        assert described.estimated == (error > 1e-5)
        assert sum(cluster.rows for cluster in described.clusters) == len(rows)
        assert (
            len({trait.level for each in described.clusters for trait in each.profile if trait.column == "town"}) == 1
        )
        for cluster in described.clusters:
            own, traits = weights * (truth == cluster.id), {trait.column: trait for trait in cluster.profile}
            assert cluster.rows == pytest.approx(SIZES[cluster.id], abs=200 * error)
            assert cluster.share == pytest.approx(own.sum() / weights.sum(), abs=error)
            assert traits["c0"].value == pytest.approx(np.average(rows[:, 0], weights=own), abs=2 * error)
            assert traits["town"].shares["a"] == pytest.approx(np.average(town == "a", weights=own), abs=error)
            assert traits["left"].level == "true"
            assert traits["left"].value == pytest.approx(np.average(left, weights=own), abs=3 * error)


def test_a_cluster_of_too_few_rows_has_no_profile(model):
    rows, _ = blobs(SIZES)
    units = project(model, rows).results["unit"]
    alone = np.arange(model.map.units) == np.flatnonzero(np.bincount(units) == 1)[0]
    clustering = choose(model, Choice(units=alone.astype(int).tolist()), tables=as_table(rows))
    assert [(each.rows, len(each.profile)) for each in describe(model, clustering).clusters] == [(1009, 6), (1, 0)]
    assert not clustering.totals.sums[1].any()


def test_a_map_without_micro_clusters_still_makes_a_new_k(model):
    (rows, truth), old = blobs(SIZES), replace(model, microclusters=None)
    found = choose(old, Choice(k=4))
    assert (clusters_of(old, rows, found) == truth).mean() > 0.99
    assert found.stability is None


@pytest.mark.parametrize("width", [6, 80])
def test_exports_give_the_same_clusters(width):
    (rows, _), rng = blobs([300, 200, 100], width, apart=8), np.random.default_rng(0)
    model = fitted(rows)
    start = choose(model, Choice(k=6, method="ward"))
    edited = choose(model, Choice(split=0), choose(model, Choice(merge=[[0, 2]]), start))
    model = replace(model, clusterings={"edited": edited, "round": choose(model, Choice(k=9, method="kmeans"))})
    new = np.where(rng.random(rows.shape) < 0.1, np.nan, rows + rng.normal(size=rows.shape)).astype(np.float32)
    for name in ("auto", "edited", "round"):
        expected, default = clusters_of(model, new, name), replace(model, default=name)
        assert clusters_of(from_json(to_json(default)), new, None).tolist() == expected.tolist()
        (found,) = onnxruntime.InferenceSession(to_onnx(default)).run(["cluster"], {"rows": new})
        assert found.tolist() == expected.tolist()


def test_the_order_of_the_rows_does_not_change_the_transforms_that_segments_rest_on():
    rows = np.random.default_rng(0).lognormal(sigma=np.linspace(0.3, 1.5, 12), size=(9000, 12))
    tables = [as_table(np.random.default_rng(seed).permutation(rows)) for seed in range(3)]
    columns = Columns(features=tables[0].column_names)
    first, *others = (propose(table, columns, Preprocess())[0].transforms for table in tables)
    assert first
    assert others == [first, first]


def test_a_new_version_of_the_same_rows_does_not_follow_the_few_values_of_a_sparse_column():
    rows = np.random.default_rng(0).normal(size=(1200, 4))
    rows[12:, 2:] = np.nan
    parent = fitted(rows)
    parent = replace(parent, clusterings={"four": choose(parent, Choice(k=4, method="ward"))}, default="four")
    before, after = (project(each, rows, ["cluster"]).results["cluster"] for each in (parent, fitted(rows, parent)))
    assert np.array_equal(before, after)


def test_a_k_that_a_tiny_table_cannot_fill_is_refused():
    table = as_table(np.random.default_rng(0).normal(size=(10, 3)))
    model = fitted(table)
    assert choose(model, Choice(k=2), tables=table).totals.rows.all()
    with pytest.raises(InputError, match="too few rows to fill"):
        choose(model, Choice(k=8), tables=table)
