import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import somfuse
from somfuse.estimator import FusedSOM

MANUAL = Path(__file__).parents[2] / "docs/reference/library.md"
SMALL = {"map": {"rows": 5, "cols": 6}, "ensemble": {"size": 2}}


@estimator_checks.parametrize_with_checks([FusedSOM(**SMALL)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def frame():
    points, truth = make_blobs([150, 100, 50], 3, cluster_std=0.5, random_state=3)
    frame = pd.DataFrame(points, columns=["a", "b", "c"], index=np.arange(300)[::-1] * 7)
    frame.iloc[::9, 1] = np.nan
    return frame.assign(
        customer=[f"C{i}" for i in range(300)],
        joined=[f"2024-01-0{1 + i % 9}" for i in range(300)],
        channel=np.array(["web", "store", "app"])[truth],
        label=truth,
    )


@pytest.fixture(scope="module")
def fitted(frame):
    with pytest.warns(UserWarning, match="made without 'customer' and 'joined'"):
        return FusedSOM(3, **SMALL).fit(frame)


def test_a_frame_gets_its_roles_and_is_matched_by_name(frame, fitted):
    assert (fitted.model_.encoding.features, fitted.model_.spec.columns.id) == (["a", "b", "c", "channel"], "customer")
    assert fitted.labels_.tolist() == frame["label"].tolist()
    new = frame[["channel", "c", "b", "a"]].assign(extra=1)
    assert fitted.predict(new).tolist() == fitted.predict(pa.table(new)).tolist() == fitted.labels_.tolist()
    assert fitted.project(new, ["label"])["label"].tolist() == frame["label"].tolist()
    with pytest.raises(somfuse.InputError, match="lack 'b'"):
        fitted.predict(new.drop(columns="b"))


def test_y_is_a_label_or_a_target_and_never_shapes_the_map():
    X, truth = make_blobs(200, 3, cluster_std=0.5, random_state=3)
    plain, words = FusedSOM(**SMALL).fit(X), np.array(["a", "b", "c"])[truth]
    labelled, measured = FusedSOM(**SMALL).fit(X, words), FusedSOM(**SMALL).fit(X, 3 * X[:, 0])
    assert labelled.project(X, ["label"])["label"].tolist() == words.tolist()
    assert measured.project(X, ["target"])["target"] == pytest.approx(3 * X[:, 0], abs=0.5)
    assert np.array_equal(labelled.transform(X), plain.transform(X))
    chosen = FusedSOM(**SMALL, columns={"target": "grade"}).fit(X, truth)
    assert chosen.project(X, ["target"], coverage=0.5)["target"] == pytest.approx(truth, abs=0.1)
    with pytest.raises(somfuse.InputError, match="y has 5"):
        FusedSOM(**SMALL).fit(X, truth[:5])


def test_what_the_service_would_note_is_a_warning(frame, fitted):
    with pytest.warns(UserWarning, match="'phone', never seen|no value in any"):
        assert fitted.predict(frame[:2].assign(channel="phone", a=[0, None], b=None, c=None))[1] == -1


def test_a_column_of_mixed_types_is_named(frame):
    with pytest.raises(somfuse.InputError, match="column c"):
        FusedSOM().fit(frame.assign(c=[1.5, "wide"] * 150))


def test_a_saved_map_answers_the_same_and_its_parameters_rebuild_it(frame, fitted, tmp_path):
    fitted.save(tmp_path / "map.json")
    loaded = FusedSOM.load(tmp_path / "map.json")
    np.testing.assert_array_equal(loaded.predict(frame), fitted.labels_)
    np.testing.assert_array_equal(loaded.transform(frame), fitted.transform(frame))
    with pytest.raises(ValueError, match="feature names should match"):
        loaded.predict(frame[["a", "b", "c", "channel"]].add_prefix("other "))
    again = clone(loaded).fit(frame)
    assert again.n_clusters == 3
    np.testing.assert_array_equal(again.model_.map.codebook, fitted.model_.map.codebook)
    np.testing.assert_array_equal(again.labels_, fitted.labels_)


def test_a_matrix_goes_by_place_in_a_pipeline_and_after_loading(tmp_path):
    points, truth = make_blobs(200, 4, random_state=1)
    pipeline = make_pipeline(StandardScaler(), FusedSOM(3, **SMALL)).set_output(transform="pandas")
    assert list(pipeline.fit_transform(points)) == ["x", "y"]
    assert adjusted_rand_score(pipeline.predict(points), truth) == 1
    numbered = np.c_[np.arange(200), points]
    som = FusedSOM(3, columns={"id": "column_1"}, **SMALL).fit(numbered)
    np.testing.assert_array_equal(som.predict(numbered), som.labels_)
    som.save(tmp_path / "map.json")
    np.testing.assert_array_equal(FusedSOM.load(tmp_path / "map.json").predict(points), som.labels_)


def test_a_matrix_uses_every_column_that_has_a_value():
    rng = np.random.default_rng(0)
    matrix = np.c_[rng.permutation(200), np.arange(200), rng.normal(size=200), np.full(200, np.nan)]
    with pytest.warns(UserWarning, match="made without 'column_4'"):
        assert FusedSOM(**SMALL).fit(matrix).model_.encoding.features == ["column_1", "column_2", "column_3"]


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
    ],
)
def test_scikit_learns_checks_of_feature_names(check):
    check("FusedSOM", FusedSOM(**SMALL))


def test_numpy_numbers_are_parameters_and_random_state_is_the_seed():
    points = make_blobs(100, random_state=0)[0]
    som = FusedSOM(np.int64(3), map={"rows": np.int32(4), "cols": np.int64(5)}, random_state=np.int64(7)).fit(points)
    assert (som.labels_.max() + 1, som.model_.map.units, som.model_.spec.seed) == (3, 20, 7)
    seeds = [FusedSOM(random_state=np.random.RandomState(n), **SMALL).fit(points).model_.spec.seed for n in (1, 1, 2)]
    assert seeds[0] == seeds[1] != seeds[2]


@pytest.mark.parametrize("kind", ["pandas.cut", "intervals", "polars"])
def test_bins_and_categories_of_string_views_are_categories(kind):
    rng = np.random.default_rng(0)
    ages = np.where(np.arange(200) % 20, rng.uniform(1, 90, 200), np.nan)
    frame = pd.DataFrame({"x": rng.normal(size=200), "age": pd.cut(ages, [0, 18, 65, 99])})
    words = frame.assign(age=frame["age"].cat.rename_categories(["(0, 18]", "(18, 65]", "(65, 99]"]))
    if kind == "intervals":
        frame["age"] = pd.arrays.IntervalArray(frame["age"].astype(object))
        words["age"] = frame["age"].map(str, na_action="ignore")
    if kind == "polars":
        coded = pa.array(words["age"])
        levels = pa.array(coded.dictionary.to_pylist(), pa.string_view())
        frame = pa.table({"x": frame["x"], "age": pa.DictionaryArray.from_arrays(coded.indices.cast("uint32"), levels)})
    som = FusedSOM(3, **SMALL).fit(frame)
    assert som.model_.encoding.features == ["x", "age"]
    np.testing.assert_array_equal(som.transform(frame), som.transform(words))


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)), names)
    assert adjusted_rand_score(names["same"].predict(names["wines"]), names["wines"]["target"]) > 0.6
    assert (tmp_path / "wines.png").exists()
