import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.signal import lfilter

from somfuse import InputError, Spec, project, study
from somfuse._util import threads
from somfuse.preprocessing.series import History, effective_counts
from somfuse.training.fitting import prepare
from somfuse.training.streaming import Source
from tests.core.tables import as_table, fitted

QUICK = {"map": {"rows": 5, "cols": 6}, "ensemble": {"size": 1}}


def sensors(count, memory, seed=0, **more):
    """c0 follows its last value; c1 and c2 are noise."""
    rows = np.random.default_rng(seed).normal(size=(count, 3))
    rows[:, 0] = lfilter([1], [1, -memory], rows[:, 0])
    return as_table(rows, at=np.datetime64("2024-01-01T00:00:00") + np.arange(count), **more)


@pytest.mark.parametrize("window", [2, 7, 16, 500])
def test_a_window_is_the_rolling_mean_of_each_series_however_the_rows_are_cut(window):
    rng = np.random.default_rng(window)
    rows, series = rng.normal(size=(300, 2)).astype(np.float32), rng.integers(3, size=300)
    rows[rng.random(300) < 0.2, 0] = np.nan
    rolling = pd.DataFrame(rows).groupby(series).transform(lambda values: values.rolling(window, 1).mean())
    whole, history = History().average(rows, series, window)[0], History()
    np.testing.assert_allclose(whole, rolling.mask(np.isnan(rows)), atol=1e-6)
    parts = [history.average(rows[part], series[part], window)[0] for part in np.split(np.arange(300), [0, 1, 5, 140])]
    np.testing.assert_array_equal(np.vstack(parts), whole)


def test_a_series_is_named_by_its_number_however_that_is_sent_and_text_stays_text():
    rows = [{"series": name} for name in (3, 3.0, "3", "v1", "v1.0")]
    assert History().number_series(rows, "series").tolist() == [0, 0, 0, 1, 2]


def test_an_extreme_value_leaves_no_trace_once_it_has_left_the_window():
    rows = np.array([[1e15], *[[0.001]] * 9], np.float32)
    assert History().average(rows, np.zeros(10, int), 3)[0][3:] == pytest.approx(0.001)


def test_effective_counts_are_those_of_an_autoregression():
    values = np.column_stack([sensors(50_000, memory)["c0"] for memory in (0, 0.5, 0.9)])
    assert effective_counts(values - values.mean(0)) == pytest.approx(50_000 / np.array([1, 3, 19]), rel=0.15)


def test_a_table_is_a_series_by_default_only_if_its_date_rises_and_its_rows_are_correlated():
    def time_of(table, **columns):
        return prepare(Source.of(table), Spec(columns=columns, **QUICK)).spec.columns.time

    slow = sensors(300, 0.9)
    assert time_of(slow) == "at"
    assert time_of(slow, ignore=["at"]) is time_of(sensors(300, 0)) is time_of(slow.sort_by("c0")) is None


def test_the_latest_rows_of_each_series_are_held_out_whatever_the_tables_order():
    steps, machines = np.tile(np.arange(100), 2), np.repeat(["a", "b"], 100)
    table = as_table(np.column_stack([steps, machines == "a"]), step=steps, machine=machines).take(np.arange(200)[::-1])
    data = prepare(
        Source.of(table), Spec(columns={"time": "step", "series": "machine", "features": ["c0", "c1"]}, **QUICK)
    ).data
    assert sorted(data.encoding.decode(data.holdout.rows)["c0"].round()) == np.repeat(np.arange(80, 100), 2).tolist()


@pytest.mark.parametrize("time", ["step", None])
@pytest.mark.parametrize(("spans", "held"), [([40, 60] * 5, {8, 9}), ([50] * 10, set(range(10)))])
def test_whole_series_are_held_out_if_they_end_at_different_times(spans, held, time):
    steps, machines = np.concatenate([np.arange(span) for span in spans]), np.arange(10).repeat(spans)
    table = as_table(np.column_stack([steps, machines]), step=steps, machine=machines)
    data = prepare(
        Source.of(table), Spec(columns={"time": time, "series": "machine", "features": ["c0", "c1"]}, **QUICK)
    ).data
    assert set(data.encoding.decode(data.holdout.rows)["c1"].round()) == held


def test_a_wandering_column_raises_few_false_alarms_and_hides_no_fault_in_the_others():
    rates = []
    for seed in range(4):
        table = sensors(2000, 1, seed)
        model, later = fitted(table[:1000], **QUICK), np.column_stack(table[1000:].columns[:3])
        assert "of 'c0' wander" in str(model.notes)
        rates.append(
            [project(model, later + step, ["anomaly"]).results["is_anomaly"].mean() for step in (0, [0, 7, 0])]
        )
    normal, faulty = np.mean(rates, 0)
    assert normal < 0.03
    assert faulty > 0.9


def test_series_at_different_levels_do_not_count_as_wandering():
    machines = np.repeat(["a", "b", "c"], 300)
    rows = np.random.default_rng(0).normal(size=(900, 2)) + 20 * np.repeat([0, 1, 2], 300)[:, None]
    model = fitted(as_table(rows, machine=machines), columns={"series": "machine"}, **QUICK)
    assert "wander" not in str(model.notes)
    assert project(model, [[10, 10], [20, 20]], ["anomaly"]).results["is_anomaly"].tolist() == [True, False]


@pytest.fixture(scope="module")
def windowed():
    table = sensors(1500, 0, machine=np.tile(["a", "b"], 750))
    return fitted(table, columns={"series": "machine"}, preprocess={"window": 20}, **QUICK)


def test_a_window_finds_a_small_shift_in_its_own_series_and_is_calm_while_it_fills(windowed):
    machines = np.tile(["a", "b"], 200)
    rows = np.random.default_rng(1).normal(size=(400, 3)) + np.outer(machines == "b", [0, 2, 0])
    results = project(windowed, as_table(rows, machine=machines), ["anomaly", "residuals"]).results
    assert results["is_anomaly"][::2].mean() < 0.02
    assert results["is_anomaly"][41::2].mean() > 0.95
    assert set(results["cause"][41::2]) == {"c1"}
    assert "one series" in project(windowed, rows).notes[0]


def test_rows_sent_newest_first_are_averaged_in_order_of_time(monkeypatch):
    table = sensors(400, 0.5)
    model = fitted(table, columns={"time": "at"}, preprocess={"window": 5}, **QUICK)
    expected, backwards = project(model, table).results["distance"][::-1], table.take(np.arange(400)[::-1])
    as_text = backwards.set_column(3, "at", backwards["at"].cast(pa.string()))
    for rows in (backwards, as_text, as_text.to_pylist()):
        np.testing.assert_array_equal(project(model, rows).results["distance"], expected)
    monkeypatch.setattr(threads, "_VALUES_AT_ONCE", 0)
    monkeypatch.setattr(threads, "_FEWEST_ROWS_AT_ONCE", 100)
    with pytest.raises(InputError, match="go back in time"):
        project(model, backwards)


def test_a_live_caller_and_a_long_table_get_the_same_windows(windowed, monkeypatch):
    table = sensors(300, 0, 1, machine=np.tile(["a", "b"], 150))
    whole = project(windowed, table, ["anomaly"]).table()
    assert project(windowed, table.to_pylist()[-39::2], ["anomaly"]).table()[-1:].equals(whole[-1:])
    monkeypatch.setattr(threads, "_VALUES_AT_ONCE", 1)
    monkeypatch.setattr(threads, "_FEWEST_ROWS_AT_ONCE", 7)
    assert project(windowed, table, ["anomaly"]).table().equals(whole)


def test_a_study_of_a_series_measures_each_fold_on_later_rows():
    table, options = as_table(np.arange(300)[:, None] * [0.1, 0.3], at=np.arange(300)), {"sizes": [1], "folds": 2}
    errors = [
        study.run(table, study.StudySpec(columns=columns, **options)).table[-1].msqe.mean
        for columns in ({"ignore": ["at"]}, {"time": "at"})
    ]
    assert errors[1] > 100 * errors[0]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"columns": {"time": "word"}}, "neither a date"),
        ({"columns": {"time": "gappy"}}, "row 2"),
        ({"columns": {"series": "nothing"}}, "does not have"),
        ({"preprocess": {"window": 50}}, "window is 50"),
    ],
)
def test_a_series_that_cannot_be_ordered_or_averaged_is_refused(spec, cause):
    with pytest.raises(InputError, match=cause):
        fitted(sensors(60, 0, word=["a"] * 60, gappy=pa.array([1, None] * 30)), **spec)
