import json
import tracemalloc
from datetime import date, datetime, time
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from scipy.spatial.distance import pdist

from somfuse.errors import InputError
from somfuse.io.records import Reader
from somfuse.preprocessing import Encoding
from somfuse.preprocessing.options import Columns, Preprocess
from somfuse.schema.values import propose


def category(values, **options):
    return pa.array(values).dictionary_encode(**options)


def fit(table, **preprocess):
    table = pa.table(table)
    columns = Columns(features=table.column_names)
    return Encoding.fit(table, columns, propose(table, columns, Preprocess(**preprocess))[0])


def random_table(rng, rows):
    makers = [
        lambda: rng.normal(rng.normal() * 1e4, 10 ** rng.uniform(-3, 3), rows),
        lambda: rng.lognormal(0, 2, rows),
        lambda: rng.standard_cauchy(rows) + 100,
        lambda: np.where(rng.random(rows) < 0.1, -999, rng.integers(50, size=rows)),
        lambda: rng.integers(rng.choice([2, 5, 200]), size=rows).astype(str),
        lambda: rng.random(rows) < 0.3,
    ]
    made = [pa.array(makers[i](), mask=rng.random(rows) < 0.1) for i in rng.integers(6, size=rng.integers(1, 7))]
    return pa.table({f"c{i}": c.dictionary_encode() if c.type == pa.string() else c for i, c in enumerate(made)})


@pytest.mark.parametrize("seed", range(25))
def test_a_row_has_the_same_bits_however_it_arrives(seed):
    rng = np.random.default_rng(seed)
    table = random_table(rng, 300)
    encoding = fit(table, scale=rng.choice(["auto", "auto", "robust", "range", "none"]))
    wanted, records = encoding.encode(table).matrix, table.to_pylist()
    lists = [list(record.values()) for record in records]
    shuffled = table.select(table.column_names[::-1]).append_column("extra", pa.array(range(300)))
    stored = Encoding.load(Reader(json.loads(json.dumps(encoding.store()))))
    for matrix in [
        *(encoding.encode(rows).matrix for rows in (records, lists, np.array(lists, object), shuffled.to_pylist())),
        encoding.encode([[None if value is None else str(value) for value in row] for row in lists]).matrix,
        np.concatenate([encoding.encode(batch).matrix for batch in shuffled.to_batches(37)]),
        np.concatenate([encoding.encode([record]).matrix for record in records]),
        stored.encode(table).matrix,
        Encoding.fit(table, Columns(features=table.column_names), stored.preprocess).encode(table).matrix,
    ]:
        np.testing.assert_array_equal(matrix, wanted, strict=True)
    assert encoding.encode([]).matrix.shape == encoding.encode(table[:0]).matrix.shape == (0, encoding.width)
    assert encoding.dimension_weights.sum() == pytest.approx(table.num_columns)
    for name, values in encoding.values(table).items():
        decoded = encoding.decode(wanted)[name]
        if values.dtype == object:
            assert decoded.tolist() == values.tolist()
        else:
            np.testing.assert_allclose(decoded, values, rtol=1e-4, atol=1e-4)
        assert not len(encoding.values(table[:0])[name])


def test_a_long_table_is_encoded_in_blocks_without_a_copy_in_doubles():
    data = np.random.default_rng(0).normal(size=(300_000, 16))
    table = pa.table({f"c{i}": data[:, i].copy() for i in range(16)})
    fit(table[:10]).encode(table[:10])
    tracemalloc.start()
    encoding = fit(table)
    matrix = encoding.encode(table).matrix
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * matrix.nbytes
    np.testing.assert_allclose(matrix, (data - data.mean(0)) / data.std(0), atol=1e-5)
    np.testing.assert_array_equal(encoding.encode(data).matrix, matrix)
    rows = data[:9000].tolist()
    rows[8500][3] = "?!"
    with pytest.raises(InputError, match="Row 8601, column 'c3'"):
        encoding.encode(rows, first_row=100)


@pytest.mark.parametrize("levels", [2, 3, 50])
def test_levels_are_equally_far_apart_and_count_as_one_column(levels):
    values = np.random.default_rng(0).choice(levels, 5000, p=np.arange(1, levels + 1) / sum(range(levels + 1)))
    encoding = fit({"c": category(values.astype(str))})
    apart = pdist(encoding.encode(np.arange(levels)[:, None]).matrix)
    np.testing.assert_allclose(apart, apart[0], rtol=1e-6)
    matrix = encoding.encode(values[:, None]).matrix.astype(float)
    np.testing.assert_allclose(matrix.mean(0), 0, atol=1e-6)
    assert matrix.var(0).sum() == pytest.approx(1)


@pytest.mark.parametrize("scale", ["range", "none"])
def test_a_category_counts_as_one_number_on_any_scale(scale):
    table = pa.table({"x": np.random.default_rng(0).normal(0, 300, 300), "c": category(["a", "b", "c"] * 100)})
    variances = fit(table, scale=scale).encode(table).matrix.var(0)
    assert variances[1:].sum() == pytest.approx(variances[0], rel=1e-4)


def test_many_levels_keep_a_bounded_width_and_stay_apart():
    levels = [f"town {i}" for i in range(800)]
    encoding = fit({"c": category(levels * 3)})
    matrix, notes = encoding.encode([[level] for level in levels])
    apart = pdist(matrix) / 2**0.5
    assert (encoding.width, notes) == (64, [])
    assert apart.min() > 0.3
    assert np.mean(abs(apart - 1) < 0.2) > 0.95
    assert encoding.decode(matrix)["c"].tolist() == levels
    mixture = matrix.mean(0, keepdims=True)
    assert encoding.decode(mixture)["c"].tolist() == ["(other)"]
    assert encoding.shares(mixture)["c"]["(other)"] == pytest.approx(768 / 800, abs=1e-4)


def test_the_mean_of_some_rows_decodes_to_their_shares():
    chunks = pa.chunked_array([category(["a", "a", "b"]), category(["c", None, "a"])])
    encoding = fit({"c": chunks})
    mean = encoding.encode([["b"], ["b"], ["b"], ["c"]]).matrix.mean(0, keepdims=True)
    shares = {level: share[0] for level, share in encoding.shares(mean)["c"].items()}
    assert shares == pytest.approx({"a": 0, "b": 0.75, "c": 0.25}, abs=1e-6)
    assert encoding.decode(mean)["c"].tolist() == ["b"]
    assert encoding.values(pa.table({"c": chunks}))["c"].tolist() == chunks.to_pylist()


@pytest.mark.parametrize("form", [list, pa.Table.from_pylist])
def test_an_unseen_level_is_missing_and_is_reported(form):
    matrix, notes = fit({"c": category(["a", "b"])}).encode(form([{"c": level} for level in ["A", None, "NA", " b "]]))
    assert np.isnan(matrix).all(1).tolist() == [True, True, True, False]
    assert notes == ["Column 'c' holds 'A', never seen in training and so treated as a missing value."]


@pytest.mark.parametrize(
    ("column", "sent", "read"),
    [
        ([True, False], [True, "TRUE", "Yes", 1, "0", "no", "maybe"], ["true"] * 4 + ["false"] * 2 + [None]),
        (category(["Yes", "No"]), [True, "no"], ["Yes", "No"]),
        (category(["1", "2.5", "x"]), [1, 1.0, "1", 2.5, 3], ["1", "1", "1", "2.5", None]),
        (category(["07", "007"]), ["07", 7], ["07", None]),
        (category([str(2**62), str(2**62 + 1)]), [2**62 + 1], [str(2**62 + 1)]),
        (category(["a", "b", None], null_encoding="encode"), ["a", None], ["a", None]),
        (category(["a", None], null_encoding="encode"), ["a", None], ["a", "(blank)"]),
        (category(["NA", "EU"]), ["NA", ""], ["NA", None]),
        ([0.0, 2.0], [" 1.5 ", True, "false", Decimal("0.5"), "", "N/A", None], [1.5, 1, 0, 0.5, *[np.nan] * 3]),
        ([date(1970, 1, 1), date(1970, 1, 5)], ["1970-01-02", date(1970, 1, 2), 86_400], [86_400] * 3),
        ([datetime(2020, 1, 1), datetime(2021, 1, 1)], ["1970-01-01T02:00:00+01:00"], [3600]),
        ([time(1), time(2)], ["01:30", time(1, 30)], [5400] * 2),
    ],
)
def test_values_are_read_as_their_sender_means_them(column, sent, read):
    np.testing.assert_equal(fit({"c": column}).values([[value] for value in sent])["c"].tolist(), read)


@pytest.mark.parametrize("kind", [pa.date32(), pa.date64(), pa.timestamp("ns"), pa.timestamp("s", "Europe/Paris")])
def test_a_date_named_as_a_feature_counts_in_seconds(kind):
    table = pa.table({"day": pa.array([86_400, None, 172_800], pa.timestamp("s")).cast(kind)})
    np.testing.assert_array_equal(fit(table).values(table)["day"], [86_400, np.nan, 172_800])


@pytest.mark.parametrize("column", [pa.nulls(2), pa.array([None, None], pa.string()), pa.array([np.nan] * 2)])
def test_an_empty_column_of_any_type_is_missing(column):
    matrix, notes = fit({"x": [1, 2], "c": category(["a", "b"])}).encode(pa.table({"x": column, "c": column}))
    assert (np.isnan(matrix).all(), notes) == (True, [])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"x": 1, "c": "a"}, {"c": "a"}], "Row 2 lacks 'x'"),
        ([[1, "a"], ["wide", "a"]], "Row 2, column 'x': 'wide' is not a number"),
        ([[[1], "a"]], r"Row 1, column 'x': \[1\] is not a number"),
        ([[10**400, "a"]], "Row 1, column 'x'"),
        ([[1, {"a": 1}]], "Row 1, column 'c'"),
        ([[1, "a"], [1, "a", 3], [1]], "Row 2 has 3 values, but needs 2 values, in the order 'x' and 'c'"),
        ([1, 2], "Row 1 must be an object"),
        (["ab"], "Row 1 must be an object"),
        (np.zeros((3, 5)), r"shape \(3, 5\), but each needs 2 values"),
        (pa.table({"x": [1]}), "lack 'c'"),
        (pa.table({"x": ["1", "1", "1,5", "1,5"], "c": ["a"] * 4}), "Row 3, column 'x': '1,5'"),
        (pa.table({"x": [[1]], "c": ["a"]}), "Column 'x' is of type list"),
    ],
)
def test_bad_rows_are_refused_by_row_and_column(rows, message):
    with pytest.raises(InputError, match=message):
        fit({"x": [1, 2], "c": category(["a", "b"])}).encode(rows)
