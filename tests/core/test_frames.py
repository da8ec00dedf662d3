"""The library takes the tables that its users have, and reads files as the service does."""

from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import somfuse
from somfuse import plots, study
from somfuse.reports.scanning import one_series

SPEC = somfuse.Spec(map={"rows": 3, "cols": 3}, ensemble={"size": 1})
RANDOM = np.random.default_rng(0)
COLUMNS = {
    "code": [f"c{at}" for at in range(60)],
    "size": RANDOM.normal(size=60).tolist(),
    "weight": RANDOM.normal(size=60).tolist(),
    "colour": ["red", "green", None, "blue"] * 15,
    "remark": [f"this is remark number {at % 40} of very many" for at in range(60)],
}
FRAMES = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])


@pytest.fixture(scope="module")
def from_file():
    table = somfuse.read_table(pd.DataFrame(COLUMNS).to_parquet())
    return table, somfuse.fit(table, SPEC)


@FRAMES
def test_a_frame_gives_the_map_and_the_results_of_its_file(frame, from_file):
    table, wanted = from_file
    model = somfuse.fit(frame(COLUMNS), SPEC)
    assert (model.encoding.features, model.spec.columns.id) == (["size", "weight", "colour"], "code")
    np.testing.assert_array_equal(model.map.codebook, wanted.map.codebook)
    assert somfuse.project(model, frame(COLUMNS)).table() == somfuse.project(wanted, table).table()


@FRAMES
def test_studies_and_plots_take_frames(frame, from_file):
    table, model = from_file
    spec = study.StudySpec(algorithms=[{"algorithm": "som", "rows": 3, "cols": 3}], sizes=[2], folds=2)
    assert study.run(frame(COLUMNS), spec).table == study.run(table, spec).table
    pictures = [plots.render(plots.draw(model, "rows", table=rows), "svg") for rows in (frame(COLUMNS), table)]
    assert pictures[0] == pictures[1]


def test_an_estimator_stands_in_for_its_model():
    frame, estimator = pd.DataFrame(COLUMNS)[["size", "colour"]], somfuse.FusedSOM(**SPEC.model_dump())
    with pytest.raises(somfuse.InputError, match="not fitted"):
        somfuse.project(estimator, frame)
    estimator.fit(frame)
    assert somfuse.project(estimator, frame).table() == somfuse.project(estimator.model_, frame).table()
    pictures = [plots.render(plots.draw(model, "hits"), "svg") for model in (estimator, estimator.model_)]
    assert pictures[0] == pictures[1]
    assert somfuse.fit(frame, parent=estimator).encoding.features == ["size", "colour"]


def test_read_table_takes_overrides_and_tells_its_notes(tmp_path):
    (path := tmp_path / "table.csv").write_text("a;b;kind\n" + "1,5;2;x\n2,5;4;y\n3,5;9;x\n" * 4)
    with pytest.warns(UserWarning, match="decimal comma|semicolons"):
        table = somfuse.read_table(str(path), text=["kind"])
    assert table["a"].to_pylist()[:2] == [1.5, 2.5]
    assert somfuse.fit(table, SPEC).encoding.features == ["a", "b"]


def test_periods_and_uuids_in_a_frame_can_group_rows():
    months, keys = pd.period_range("2024-01", periods=2, freq="M").repeat(30), [UUID(int=1), UUID(int=2)] * 30
    frame = pd.DataFrame({"x": np.arange(60.0) % 7 / 2, "month": months, "key": keys})
    model = somfuse.fit(frame, somfuse.Spec(columns={"features": ["x"]}, ensemble={"size": 1}))
    found = somfuse.aggregate(model, frame, by=["month", "key"]).to_pandas().groupby(["month", "key"])["rows"].sum()
    assert found.to_dict() == {(month.start_time, str(key)): 15 for month in months for key in keys}
    assert "Outcomes" in somfuse.report(model, frame)
    table = pa.Table.from_pandas(frame)
    assert somfuse.fit(table[:40], SPEC).encoding.values(table)["key"].tolist() == list(map(str, keys))


@pytest.mark.parametrize("coded", [False, True])
def test_bytes_that_are_not_text_are_refused_by_their_columns_name(coded):
    raw = pa.array([b"\xff\xfe", b"ab"] * 30)
    table = pa.table({"x": np.arange(60.0) % 7, "raw": raw.dictionary_encode() if coded else raw})
    model = somfuse.fit(table, somfuse.Spec(columns={"ignore": ["raw"]}))
    uses = [
        lambda: somfuse.fit(table, somfuse.Spec(columns={"label": "raw"})),
        lambda: somfuse.fit(table, somfuse.Spec(columns={"features": ["x", "raw"]})),
        lambda: somfuse.summarise(model, table, by="raw"),
        lambda: somfuse.examples(model, table, text="raw"),
        lambda: list(one_series([table], "raw", None, {})),
    ]
    for use in [*uses, lambda: somfuse.fit(table)] if coded else uses:
        with pytest.raises(somfuse.InputError, match="'raw'"):
            use()
