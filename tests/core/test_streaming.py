from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from somfuse import InputError, Spec, fit, project, to_json
from somfuse._util import threads
from somfuse.reports.clusterings import describe
from somfuse.training import streaming
from somfuse.training.fitting import prepare
from somfuse.training.streaming import Source

COUNT, SAMPLE = 60_000, 20_000
SMALL = {"map": {"rows": 8, "cols": 8}, "ensemble": {"size": 2}, "holdout": 0}


def make_table():
    """Sorted by group, so the last 0.1% of the rows are all that there is of the rare one."""
    rng, groups = np.random.default_rng(0), np.repeat([0, 1, 2], [40_000, 19_940, 60])
    rows = rng.normal(size=(COUNT, 3)) + np.array([[0, 0, 0], [9, 0, 0], [0, 12, 0]])[groups]
    rows[100:110], rows[::7, 2] = np.nan, np.nan
    numbers = {name: pa.array(column, from_pandas=True) for name, column in zip("abc", rows.T, strict=True)}
    others = {"label": pa.array(np.array(["x", "y", "z"])[groups]), "id": [f"k{at}" for at in range(COUNT)]}
    return pa.table(numbers | others | {"people": rng.integers(4, size=COUNT)})


TABLE = make_table()
WEIGHTED = Spec(columns={"row_weight": "people"}, **SMALL)


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr(streaming, "_SAMPLED_ROWS", SAMPLE)
    monkeypatch.setattr(streaming, "_FEWEST_ROWS", SAMPLE)


def test_counts_means_and_clusters_are_those_of_every_row():
    model = fit(TABLE, WEIGHTED)
    results, people = project(model, TABLE, ["cluster"]).results, TABLE["people"].to_numpy()
    kept = (people > 0) & ~results["unit"].mask
    units, found, people = results["unit"].data[kept], results["cluster"].data[kept], people[kept]
    assert "a random 20,000 of the 60,000 rows" in model.notes[-1]
    assert model.hits.tolist() == np.bincount(units, minlength=64).tolist()
    np.testing.assert_allclose(model.unit_stats.weighted_hits, np.bincount(units, people, 64))
    means = model.encoding.decode(model.unit_stats.means)["a"]
    assert np.average(means, weights=model.unit_stats.weights) == pytest.approx(
        np.average(TABLE["a"].to_numpy()[kept], weights=people), abs=1e-3
    )
    assert [cluster.rows for cluster in describe(model, model.find_clustering()).clusters] == np.bincount(
        found
    ).tolist()
    assert model.clustering.totals.labels.sum() == people.sum()


def test_a_population_of_a_thousandth_gets_its_own_units_and_cluster():
    results = project(fit(TABLE, Spec(columns={"ignore": ["people"]}, **SMALL)), TABLE, ["cluster"], "auto").results
    for name in ("unit", "cluster"):
        assert np.isin(results[name].filled(-1), results[name][-60:]).sum() == 60


def test_a_file_a_stream_and_a_table_give_one_map(tmp_path):
    pq.write_table(TABLE, tmp_path / "long.parquet", row_group_size=7000)
    frames = (batch.to_pandas() for batch in TABLE.to_batches(9000))
    first, *others = (fit(each, WEIGHTED) for each in (TABLE, tmp_path / "long.parquet", TABLE.to_reader(5000), frames))
    for other in others:
        assert other.spec == first.spec and other.spec.columns.id == "id"
        assert np.array_equal(other.map.codebook, first.map.codebook) and np.array_equal(other.hits, first.hits)


def test_only_the_first_rows_of_unused_columns_are_read(monkeypatch):
    monkeypatch.setattr(streaming, "HEAD_BYTES", 100_000)
    read = dict.fromkeys(TABLE.column_names, 0)

    def parts(names):
        for start in range(0, COUNT, 5000):
            read.update({name: read[name] + 5000 for name in names})
            yield TABLE.select(names)[start : start + 5000]

    plan = prepare(Source(TABLE.schema, COUNT, parts), Spec(columns={"ignore": ["people"]}, **SMALL))
    plan.finish([plan.member(0), plan.member(1)])
    assert (read["id"], read["people"], read["a"], plan.spec.columns.id) == (5000, 5000, 5000 + 2 * COUNT, "id")


def test_faults_and_notes_name_rows_by_their_place_in_the_table():
    people = TABLE["people"].to_numpy().copy()
    people[54_320] = -1
    with pytest.raises(InputError, match=r"in row 54,?321"):
        fit(TABLE.set_column(5, "people", pa.array(people)), WEIGHTED)
    note = next(note for note in fit(TABLE, WEIGHTED).notes if "no value in any feature" in note)
    assert all(101 <= int(word) <= 110 for word in note.replace(",", " ").rstrip(".").split() if word.isdigit())


@pytest.mark.parametrize(("batches", "fault"), [([], "no batches"), ([TABLE[:9], TABLE[:9].drop(["a"])], "Batch 2")])
def test_a_stream_that_is_no_table_is_refused(batches, fault):
    with pytest.raises(InputError, match=fault):
        fit(iter(batches))


@pytest.mark.parametrize(
    ("early", "late"),
    [
        ([1, 2], [0.5, 2.5]),
        (np.float32([1, 2]), [0.1, 1e300]),
        ([None, None], ["new", "words"]),
        (pa.array([None, None], pa.float64()), ["new", "words"]),
        (["old", "words"], pa.array([None, None], pa.float64())),
        (
            pa.array(["a", "b"]).cast(pa.dictionary(pa.int8(), pa.string())),
            pa.array([f"level {at % 200}" for at in range(4000)]).dictionary_encode(),
        ),
    ],
)
def test_a_later_batch_keeps_values_that_the_first_ones_types_cannot_hold(early, late):
    first, last = pa.table({"at": range(len(early)), "x": early}), pa.table({"x": late, "at": range(len(late))})
    with streaming.open_source(iter([first, first, last])) as source:
        assert (
            pa.concat_tables(source.read(["x"]))["x"].to_pylist() == first["x"].to_pylist() * 2 + last["x"].to_pylist()
        )


def test_numbers_after_a_batch_of_booleans_are_refused_and_not_rounded():
    with pytest.raises(InputError, match="Batch 2"):
        fit(iter([pa.table({"x": [True, False]}), pa.table({"x": [0.5, 7.0]})]))


def test_a_class_of_a_few_rows_in_a_long_table_is_learnt():
    rows = np.random.default_rng(0).normal(size=(COUNT, 2))
    labels = np.where(np.arange(COUNT) % 5_000 == 77, "rare", "usual")
    rows[labels == "rare"] += 9
    model = fit(pa.table({"a": rows[:, 0], "b": rows[:, 1], "label": labels}), Spec(**SMALL))
    assert model.hits.sum() == COUNT
    assert project(model, [[9, 9], [0, 0]], ["label"]).results["label"].tolist() == ["rare", "usual"]


def test_predictions_learn_from_the_rows_that_the_sample_left_out():
    """Outside the sample the targets are 3 higher, and the group at 9 is three times as wide."""
    spec = Spec(columns={"features": ["a", "b"], "label": "label", "target": "c"}, **SMALL)
    source, outside = Source.of(TABLE), np.ones(COUNT, bool)
    outside[source.sample(source.head(), spec)[1]] = False
    table = TABLE.to_pandas()
    table.loc[outside, "c"] += 3
    table.loc[outside & (table["label"] == "y"), "a"] = 3 * table["a"] - 18
    results = project(fit(table, spec), [[0, 0], [4, 0], [14, 0], [-5, 0]], ["target", "label", "anomaly"]).results
    assert results["target"][0] == pytest.approx(2, abs=0.3)
    assert results["label"][:2].tolist() == ["x", "y"]
    assert results["is_anomaly"][2:].tolist() == [False, True]


@pytest.mark.parametrize("column", ["a", "passive", "c"])
def test_wild_values_outside_the_sample_leave_no_trace_but_a_note(column):
    columns = {"features": ["a", "b", "passive"], "weights": {"passive": 0}, "label": "label", "target": "c"}
    spec, table = Spec(columns=columns, **SMALL), TABLE.append_column("passive", TABLE["b"])
    source = Source.of(table)
    rows = np.setdiff1d(np.arange(200, 900), source.sample(source.head(), spec)[1])[:3]
    wild, blank = table.to_pandas(), table.to_pandas()
    wild.loc[rows, column], blank.loc[rows, columns["features"]] = 1e6, np.nan
    model, expected = fit(wild, spec), fit(blank, spec)
    assert model.notes[-1].endswith("every sampled row: rows {}, {} and {}.".format(*rows + 1))
    assert to_json(replace(model, notes=model.notes[:-1])) == to_json(expected)


def test_values_that_are_too_rare_for_the_sample_are_not_taken_for_wild():
    flags = {f"flag{at}": np.arange(COUNT) == at + 200 for at in range(12)}
    table = pa.table({"a": TABLE["a"].fill_null(0)} | {name: flag * 1.0 for name, flag in flags.items()})
    assert fit(table, Spec(columns={"features": table.column_names}, **SMALL)).hits.sum() == COUNT


@pytest.mark.parametrize("kind", [np.float16, np.float64])
def test_labels_mean_the_same_outside_the_sample(kind):
    labels = np.resize(np.array([0.0, -0.0, 1, np.nan], kind), COUNT)
    table = pa.table({"a": TABLE["a"].fill_null(0), "label": labels})
    model = fit(table, Spec(columns={"label": "label"}, **SMALL))
    assert model.clustering.totals.labels.sum(0).tolist() == [COUNT / 2, COUNT / 4]


def test_a_seed_gives_one_whole_model_on_any_number_of_threads_despite_empty_parts():
    table = TABLE.to_pandas()
    table.loc[5_000:9_999, ["a", "b"]], table.loc[15_000:19_999, ["label", "c"]] = np.nan, None
    table.loc[25_000:29_999, "people"] = 0
    table = pa.Table.from_pandas(table)
    spec = Spec(columns={"features": ["a", "b"], "label": "label", "target": "c", "row_weight": "people"}, **SMALL)
    source = Source(table.schema, COUNT, lambda names: (table.select(names)[at] for at in threads.slices(COUNT, 5000)))
    found, before = set(), threads.count()
    try:
        for count in (1, 7):
            threads.set_count(count)
            plan = prepare(source, spec)
            found.add(to_json(plan.finish([plan.member(0), plan.member(1)])))
    finally:
        threads.set_count(before)
    assert len(found) == 1
