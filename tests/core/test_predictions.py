from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from somfuse import InputError, Model, project
from somfuse._util import threads
from somfuse.maps import Lattice
from somfuse.maps.map import Map
from somfuse.prediction.anomaly import Anomaly
from somfuse.prediction.conformal import Calibration
from somfuse.prediction.projection import INCLUDES
from somfuse.preprocessing import Encoding
from somfuse.reports.summary import summarise
from tests.core.tables import KINDS, as_table, blobs, fitted


def of_weights(weights):
    weights = np.array(weights, np.float32)
    names = [f"c{at}" for at in range(weights.shape[1])]
    return Model.of_codebook(Encoding.identity(names, np.zeros(len(names))), Map(weights, Lattice(1, len(weights))))


def mixed(count, seed):
    rows, truth = blobs([count // 2, count // 2], seed=seed)
    return as_table(rows, kind=np.array(["a", "b"])[truth], label=truth + 5, amount=rows[:, 0] * 2)


@pytest.fixture(scope="module")
def model():
    return fitted(mixed(3000, 0), columns={"target": "amount"})


def test_a_row_gets_the_same_predictions_alone_and_in_a_batch(model):
    rows = mixed(60, 1).to_pylist()
    rows[3]["c1"] = rows[4]["kind"] = rows[4]["c0"] = None
    rows[5] = dict.fromkeys(rows[5])
    batch = project(model, rows, INCLUDES).table()
    assert batch.to_pylist() == [project(model, [row], INCLUDES).table().to_pylist()[0] for row in rows]
    assert set(batch.to_pylist()[5].values()) == {None}
    assert {project(model, some, INCLUDES).table().schema for some in ([], rows[5:6])} == {batch.schema}


def test_a_missing_value_is_never_a_zero():
    results = project(of_weights([[0, 0], [10, 10]]), [[9, None]], ["imputed", "residuals"]).table().to_pylist()[0]
    assert (results["unit"], results["distance"]) == (1, pytest.approx(2**0.5))
    assert [results[f"{kind}.c{at}"] for kind in ("imputed", "residual") for at in (0, 1)] == [9, 10, -1, None]


def test_a_bare_codebook_says_what_it_cannot_predict():
    model = of_weights([[0, 0], [10, 10]])
    projection = project(model, [[1, 1]], ["anomaly", "confidence", "cluster"])
    assert projection.table().select(["p_value", "is_anomaly", "confidence"]).to_pylist()[0] == dict.fromkeys(
        ["p_value", "is_anomaly", "confidence"]
    )
    assert len(projection.notes) == 2
    group = summarise(model, [as_table([[1, 1]])]).overall
    assert (group.rows, group.anomaly_rate, group.drift) == (1, None, None)
    for options, cause in [({"include": ["label"]}, "no labels"), ({"include": ["labl"]}, "labl")]:
        with pytest.raises(InputError, match=cause):
            project(model, [[1, 1]], **options)
    with pytest.raises(InputError, match="false_alarm_rate"):
        project(model, [[1, 1]], false_alarm_rate=0)


@pytest.mark.parametrize("kind", KINDS)
def test_missing_values_in_numbers_and_categories_are_filled_and_values_kept(kind):
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, 1500)
    table = as_table(np.column_stack([x, 100 * x**2, -x]), side=np.where(x > 0, "right", "left"))
    rows = [row | {"c1": None, "side": None} for row in table[1200:].to_pylist()]
    results = project(fitted(table[:1200], **KINDS[kind]), rows, ["imputed"]).results
    assert np.abs(results["imputed.c1"] - 100 * x[1200:] ** 2).mean() < 15  # the mean would be 230 off
    assert (results["imputed.side"] == table["side"][1200:].to_pylist()).mean() > 0.97
    assert results["imputed.c0"].tolist() == x[1200:].tolist()


@pytest.mark.parametrize("labels", [[7, 7, 3, 3, 3, 3], ["b", "b", "a", "a", "a", "a"], [True] * 2 + [False] * 4])
def test_a_unit_takes_its_majority_label_in_the_labels_own_type(labels):
    table = as_table([[0], [0], [0], [9], [9], [9]], label=labels)
    results = project(fitted(table, map={"rows": 1, "cols": 2}, ensemble={"size": 1}), [[0]], ["label"]).results
    assert [(type(label), label) for label in results["label"].tolist()] == [(type(labels[0]), labels[0])]
    assert 0.5 < results["label_probability"][0] < 0.7


def test_label_probabilities_are_about_right_with_few_rows_labelled():
    rows, truth = blobs([3000, 3000], width=2, apart=2)
    model = fitted(as_table(rows[:4000], label=pa.array(truth[:4000], mask=np.arange(4000) % 2 > 0)), ensemble={})
    results = project(model, rows[4000:], ["label"]).results
    right = (results["label"] == truth[4000:]).mean()
    assert right > 0.81  # the best possible is 0.84
    assert results["label_probability"].mean() == pytest.approx(right, abs=0.04)


def test_measurements_are_not_classes():
    rows = np.random.default_rng(0).normal(size=(100, 2))
    model = fitted(as_table(rows, target=rows[:, 0]))
    assert model.labels is None
    assert "does not hold classes" in str(model.notes)


@pytest.mark.parametrize(("count", "width", "holdout"), [(120, 4, 0.2), (150, 30, 0), (2000, 6, 0.2)])
def test_the_false_alarm_rate_is_the_one_asked_for(count, width, holdout):
    rates = []
    for seed in range(1200 // count + 2):
        rows, _ = blobs([1500, 2500], width, seed=seed)
        p_values = project(fitted(rows[:count], holdout=holdout), rows[count:], ["anomaly"]).results["p_value"]
        rates.append([(p_values <= rate).mean() for rate in (0.05, 0.2)])
    assert np.mean(rates, 0) == pytest.approx([0.05, 0.2], rel=0.35)


def test_too_few_rows_for_the_rate_gives_null_and_a_note():
    model = fitted(blobs([40])[0])
    projection = project(model, [[50] * 6], ["anomaly"])
    assert projection.table().select(["p_value", "is_anomaly"]).to_pylist() == [{"p_value": 1 / 41, "is_anomaly": None}]
    assert "0.024391" in projection.notes[0]
    assert project(model, [[50] * 6], ["anomaly"], false_alarm_rate=0.024391).results["is_anomaly"].tolist() == [True]


@pytest.mark.parametrize("kind", KINDS)
def test_a_row_in_the_void_between_clusters_is_an_anomaly(kind):
    rows, truth = blobs([700, 700], apart=30)
    between = (rows[truth == 0].mean(0) + rows[truth == 1].mean(0)) / 2
    assert project(fitted(rows, **KINDS[kind]), between[None], ["anomaly"]).results["is_anomaly"].all()


@pytest.mark.parametrize("scale", ["auto", "none"])
def test_one_extreme_training_row_hides_no_anomaly_and_no_cause(scale):
    rows = np.random.default_rng(0).normal(size=(1500, 4))
    rows[7, 2] = 1e4
    model = fitted(rows, preprocess={"scale": scale}, holdout=0)
    results = project(model, [[0, 0, 1e4, 0], [0, 0, 12, 0], [0, 12, 0, 0]], ["anomaly", "residuals"]).results
    assert results["is_anomaly"].all()
    assert results["cause"].tolist() == ["c2", "c2", "c1"]
    assert results["residual.c2"][:2] == pytest.approx([1e4, 12], abs=5)


def test_a_level_that_does_not_go_with_the_numbers_is_the_cause():
    rows, truth = blobs([500, 500], apart=40)
    model = fitted(as_table(rows, kind=np.array(["a", "b"])[truth]))
    results = project(model, as_table(rows[:50], kind=np.array(["b", "a"])[truth[:50]]), ["residuals"]).results
    assert set(results["cause"]) == {"kind"}
    assert results["residual.kind"].min() > 0.8


def test_a_summary_adds_up_the_projection_whatever_the_chunks(model):
    table = mixed(900, 2).append_column("day", pa.array([3, 1, None] * 300))
    summary = summarise(model, [table[:1], table[1:500], table[500:]], "day", false_alarm_rate=0.1)
    results = project(model, table, ["cluster", "anomaly"], false_alarm_rate=0.1).results
    assert [group.group for group in summary.groups] == [1, 3, None]
    parts = [slice(1, None, 3), slice(0, None, 3), slice(2, None, 3), slice(None)]
    for group, part in zip([*summary.groups, summary.overall], parts, strict=True):
        assert group.hits == np.bincount(results["unit"][part], minlength=model.map.units).tolist()
        assert group.shares == pytest.approx(np.bincount(results["cluster"][part]) / group.rows)
        assert group.mean_distance == pytest.approx(results["distance"][part].mean())
        assert group.anomaly_rate == pytest.approx(results["is_anomaly"][part].mean())


def test_drift_is_about_the_share_of_rows_that_moved():
    model, rows = fitted(blobs([2000, 2000])[0]), blobs([1000, 1000], seed=1)[0]
    cases = {
        "few": (rows[:40], 0),
        "same": (rows, 0),
        "mix": (blobs([1600, 400], seed=2)[0], 0.3),
        "broken": (rows + np.outer(np.arange(2000) < 1000, [0, 0, 0, 40, 0, 0]), 0.5),
    }
    for name, (moved, share) in cases.items():
        group = summarise(model, [as_table(moved)]).overall
        assert group.drift == pytest.approx(share, abs=0.07), name
    assert (group.shifts[0].column, group.shifts[0].value - group.shifts[0].overall) == ("c3", pytest.approx(20, abs=1))


def test_a_summary_refuses_a_column_that_cannot_group(model):
    for by, cause in [("nothing", "lacks"), ("c0", "more than 1,000")]:
        with pytest.raises(InputError, match=cause):
            summarise(model, [mixed(1200, 0)], by)


@pytest.mark.parametrize(("usual", "other"), [(0.001, 0.01), (0, 1e-4), (2026, 2027), (1234.567, 0)])
@pytest.mark.parametrize("algorithm", ["som", "visom", "gng"])
def test_a_change_in_a_constant_column_is_an_anomaly_whatever_its_units(usual, other, algorithm):
    rows = np.column_stack([blobs([200, 200], width=2)[0], np.full(400, float(usual))])
    model, typical = fitted(rows, map={"algorithm": algorithm}), rows[:40]
    same = project(model, typical.astype(np.float32), ["anomaly"]).results
    changed = project(model, typical + np.array([0, 0, other - usual]), ["anomaly", "residuals"]).results
    assert same["is_anomaly"].mean() < 0.1
    assert changed["is_anomaly"].all()
    assert set(changed["cause"]) == {"c2"}


@pytest.mark.parametrize("algorithm", ["som", "visom"])
def test_filled_missing_values_stay_within_their_columns_range(algorithm):
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(size=(150, 3)), rng.random(150) < 0.3])
    model = fitted(rows, map={"algorithm": algorithm})
    filled = project(model, rows * [1, 1, 1, np.nan], ["imputed"]).results["imputed.c3"]
    assert -1e-6 < filled.min() < filled.max() < 1 + 1e-6


def test_a_long_table_is_projected_in_parts_as_it_would_be_whole(monkeypatch):
    rows, truth = blobs([150, 150])
    rows[::7, 1], rows[250] = np.nan, np.nan
    table = as_table(rows, label=truth, amount=rows[:, 0])
    model = fitted(table, columns={"target": "amount"})
    whole = project(model, table, INCLUDES)
    monkeypatch.setattr(threads, "_VALUES_AT_ONCE", 1)
    monkeypatch.setattr(threads, "_FEWEST_ROWS_AT_ONCE", 64)
    in_parts = project(model, table, INCLUDES)
    assert (in_parts.table().equals(whole.table()), in_parts.notes) == (True, whole.notes)
    with pytest.raises(InputError, match="Row 201,"):
        project(model, [*rows[:200].tolist(), ["tall"] * 6])


@pytest.mark.parametrize(("count", "width"), [(100, 500), (600, 300)])
def test_a_wide_table_with_few_rows_raises_few_alarms_on_its_own_rows_and_on_new_ones(count, width):
    rows = np.random.default_rng(0).normal(size=(count + 500, width))
    model = fitted(rows[:count], ensemble={"size": 1})
    alarms = project(model, rows, ["anomaly"]).results["p_value"] <= 0.05
    assert alarms[:count].mean() < 0.12
    assert 0.01 < alarms[count:].mean() < 0.12


def test_columns_that_are_constant_by_chance_raise_no_extra_alarms():
    rng = np.random.default_rng(0)
    rows = np.hstack([rng.normal(size=(2200, 3)), rng.random((2200, 300)) < 0.001])
    model = fitted(rows[:200], ensemble={"size": 1})
    assert (project(model, rows[200:], ["anomaly"]).results["p_value"] <= 0.05).mean() < 0.1


def test_a_map_without_covariances_imputes_by_regression_on_its_unit_means():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1500, 4)) @ rng.normal(size=(4, 10))
    model = fitted(rows[:1000], ensemble={"size": 1})
    hidden, errors = np.where(np.arange(10) == 0, np.nan, rows[1000:]), []
    for calibration in (model.anomaly.calibration, Calibration.empty()):  # a bare codebook has only its BMU
        bare = replace(model, heads={"anomaly": replace(Anomaly.of_codebook(model), calibration=calibration)})
        errors.append(np.std(project(bare, hidden, ["imputed"]).results["imputed.c0"] - rows[1000:, 0]))
    assert errors[0] < 0.6 * errors[1]
