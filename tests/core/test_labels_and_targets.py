import numpy as np
import pyarrow as pa
import pytest
from sklearn.datasets import load_digits

from somfuse import InputError, from_json, project, study, to_json
from somfuse.reports import units
from tests.core.tables import as_table, blobs, fitted

QUICK = {"map": {"rows": 5, "cols": 6}, "ensemble": {"size": 1}}
TARGET = QUICK | {"columns": {"target": "y"}}


def curve(count, seed):
    """Three columns say nothing, and the noise is larger on the right."""
    rng = np.random.default_rng(seed)
    rows = rng.uniform(-2, 2, (count, 4))
    return rows, 1000 + 10 * rows[:, 0] ** 2 + rng.normal(size=count) * np.where(rows[:, 0] > 0, 3, 0.5)


@pytest.fixture(scope="module")
def model():
    rows, values = curve(1200, 0)
    values[:30], values[30:60] = np.nan, -9999
    return fitted(as_table(rows, y=values), **TARGET)


def covered(results, truth):
    return np.mean((results["target_low"] <= truth) & (truth <= results["target_high"]))


def test_a_target_is_predicted_with_intervals_that_follow_the_noise(model):
    rows, truth = curve(3000, 1)
    for coverage in (0.5, 0.9):
        results = project(model, rows, ["target"], coverage=coverage).results
        assert covered(results, truth) == pytest.approx(coverage, abs=0.05)
    rmse, widths = np.sqrt(np.mean((results["target"] - truth) ** 2)), results["target_high"] - results["target_low"]
    assert rmse < 2.5  # the noise alone gives 2.15
    assert widths[rows[:, 0] > 0].mean() > 2 * widths[rows[:, 0] < 0].mean()
    assert model.metrics.predictions["target"]["rmse"] == pytest.approx(rmse, rel=0.2)
    assert model.encoding.features == ["c0", "c1", "c2", "c3"]
    assert "-9999" in str(model.notes)


@pytest.mark.parametrize("wild", [{3: 1e12}, {3: 1e6, 500: -2e6, 900: 3e9}])
def test_a_few_wild_targets_spoil_no_prediction(wild):
    rows, values = curve(1200, 0)
    values[list(wild)] = list(wild.values())
    model, (new, truth) = fitted(as_table(rows, y=values), **TARGET), curve(1000, 1)
    results = project(model, new, ["target"]).results
    assert np.sqrt(np.mean((results["target"] - truth) ** 2)) < 2.5
    assert np.median(results["target_high"] - results["target_low"]) < 12
    assert any("far beyond the rest: row" in note and " 4" in note for note in model.notes)


@pytest.mark.parametrize("usual", [0, 1])
def test_a_small_group_of_large_targets_is_learnt(usual):
    rows, groups = blobs([1000, 12])
    values = np.where(groups, 5000, usual) * np.random.default_rng(0).uniform(1, 1.1, len(rows))
    model = fitted(as_table(rows, y=values), **TARGET)
    assert project(model, rows[groups == 1], ["target"]).results["target"].min() > 4000


def test_a_unit_has_the_mean_target_of_its_rows(model):
    rows, truth = curve(6000, 1)
    bmus, targets = project(model, rows).results["unit"], units.describe(model).targets
    assert np.abs(targets - np.bincount(bmus, truth) / np.bincount(bmus)).mean() < 2
    assert model.metrics.holdout.fused.target_rmse == pytest.approx(np.std(targets[bmus] - truth), rel=0.15)


def test_a_coverage_beyond_the_calibration_gives_null_and_a_note(model):
    projection = project(model, [[0, 0, 0, 0]], ["target"], coverage=0.9999)
    assert [value is None for value in projection.table().to_pylist()[0].values()][-3:] == [False, True, True]
    assert "too few" in projection.notes[0]
    with pytest.raises(InputError, match="coverage must"):
        project(model, [[0, 0, 0, 0]], ["target"], coverage=90)


@pytest.mark.parametrize(("values", "cause"), [(["a", "b"] * 30, "no number"), ([1.5] + [None] * 59, "fewer than 10")])
def test_a_target_that_cannot_be_learnt_is_refused(values, cause):
    with pytest.raises(InputError, match=cause):
        fitted(as_table(blobs([60])[0], y=values), **TARGET)


def test_a_study_measures_how_well_each_map_orders_the_target():
    rows, values = curve(400, 0)
    spec = study.StudySpec(columns={"target": "y"}, sizes=[1], folds=2, fusions=["members"])
    train, holdout = (row.target_rmse.mean for row in study.run(as_table(rows[:, :1], y=values), spec).table)
    assert train < holdout < values.std() / 3


@pytest.mark.parametrize(("count", "width"), [(300, 10), (300, 50), (300, 200)])
def test_nothing_is_learnt_from_noise(count, width):
    """Choosing columns and members on the rows that calibrate them would claim skill here."""
    rng = np.random.default_rng(0)
    rows, values = rng.normal(size=(count + 1500, width)), rng.normal(size=count + 1500)
    model = fitted(as_table(rows[:count], y=values[:count], label=rng.integers(2, size=count)), **TARGET)
    results = project(model, rows[count:], ["label", "target", "anomaly"]).results
    assert results["label_probability"].mean() < 0.58
    assert 0.86 < covered(results, values[count:]) < 0.97  # the folds' models have seen fewer rows, and err more
    assert np.std(results["target"] - values[count:]) < 1.15
    assert 0.01 < np.mean(results["p_value"] <= 0.05) < 0.09


@pytest.mark.parametrize("padding", [0, 60])
def test_digits_are_told_apart_also_in_a_wide_table_with_missing_values(padding):
    rng, digits = np.random.default_rng(0), load_digits()
    order = rng.permutation(len(digits.data))
    rows, truth = np.hstack([digits.data[order], rng.normal(size=(len(order), padding))]), digits.target[order]
    rows[rng.random(rows.shape) < 0.05] = np.nan
    model = from_json(to_json(fitted(as_table(rows[:600], label=truth[:600]), **QUICK)))
    results = project(model, rows[600:], ["label"]).results
    right = np.mean(results["label"] == truth[600:])
    assert right > 0.92
    assert results["label_probability"].mean() == pytest.approx(right, abs=0.04)
    assert model.metrics.predictions["label"]["accuracy"] == pytest.approx(right, abs=0.05)


def test_a_thousand_classes():
    rng, truth = np.random.default_rng(0), np.tile(np.arange(1000), 15)
    rows = rng.normal(size=(1000, 8))[truth] + rng.normal(size=(len(truth), 8)) / 5
    model = fitted(as_table(rows[1000:], label=truth[1000:]), **QUICK)
    assert np.mean(project(model, rows[:1000], ["label"]).results["label"] == truth[:1000]) > 0.95


def test_one_labelled_row_for_each_class_labels_its_surroundings():
    rows, truth = blobs([100, 100, 100])
    shown = np.isin(range(300), np.unique(truth, return_index=True)[1])
    model = fitted(as_table(rows, label=pa.array(truth, mask=~shown)), holdout=0, **QUICK)
    assert np.mean(project(model, rows, ["label"]).results["label"] == truth) > 0.95


@pytest.mark.parametrize("strangers_train", [False, True])
def test_a_row_unlike_any_labelled_one_gets_a_low_probability(strangers_train):
    rows, truth = blobs([400, 400, 400], apart=5 if strangers_train else 10)
    table = as_table(rows, label=pa.array(truth, mask=truth == 2))[:600]
    model = from_json(to_json(fitted(table if strangers_train else table.filter(truth[:600] < 2), **QUICK)))
    probabilities = project(model, rows[600:], ["label"]).results["label_probability"]
    assert np.median(probabilities[truth[600:] == 2]) < 0.1
    assert np.median(probabilities[truth[600:] < 2]) > 0.9


def test_the_held_out_rows_are_learnt_too():
    rng = np.random.default_rng(0)
    rows, late = rng.normal(size=(500, 2)), np.arange(500) >= 420
    table = as_table(rows + 20 * late[:, None], label=late, step=np.arange(500))
    model = fitted(table, columns={"time": "step"}, **QUICK)
    assert project(model, [[20, 20]], ["label"]).results["label"].tolist() == [True]
    assert model.metrics.predictions["label"]["accuracy"] == pytest.approx(0.2)


def test_row_weights_decide_between_rows_that_look_alike():
    rng = np.random.default_rng(0)
    rows, heavy = rng.normal(size=(1000, 2)), rng.random(1000) < 0.3
    table = as_table(rows, label=heavy, y=heavy * 1.0, w=np.where(heavy, 9000, 1000))
    model = fitted(table, columns={"target": "y", "row_weight": "w"}, **QUICK)
    results = project(model, rows, ["label", "target"]).results
    assert results["label"].mean() > 0.95
    assert results["target"].mean() == pytest.approx(2.7 / 3.4, abs=0.07)
