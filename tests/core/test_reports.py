"""Aggregates, neighbours and examples, against pandas, scikit-learn and plain loops."""

import base64
import html
import io
import re
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics.pairwise import nan_euclidean_distances

from somfuse import InputError, aggregate, cluster, examples, neighbours, project, report, summarise
from somfuse.reports import aggregate as aggregates
from somfuse.reports import medians
from tests.core.tables import blobs, fitted

FEATURES = ["c0", "c1", "c2"]
STATS = ["mean", "median"]


def visits(count=900, seed=0):
    rows, truth = blobs([count // 2, count // 3, count // 6], 3, seed=seed)
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rows, columns=FEATURES).assign(
        spent=np.where(rng.random(count) < 0.2, np.nan, 1e9 + rng.normal(size=count)),
        people=rng.integers(0, 4, count),
        shop=pd.Categorical(rng.choice(np.array(["b", "a", None]), count)),
        left=rng.random(count) < 0.1 + 0.3 * truth,
        when=pd.Timestamp("2026-03-27", tz="Europe/Madrid") + pd.to_timedelta(rng.integers(0, 96, count), "h"),
        text=[f"My {['card, CARD', 'pin', 'tarifa-año'][topic]} is w{rng.integers(9)}." for topic in truth],
    )


def model_of(table, **columns):
    return fitted(pa.Table.from_pandas(table), columns={"features": FEATURES} | columns)


def in_parts(table):
    return (table[start:end] for start, end in [(0, 1), (1, 1), (1, 400), (400, None)])


@pytest.fixture(scope="module")
def model():
    return model_of(visits())


@pytest.mark.parametrize("per", ["cluster", "unit"])
def test_an_aggregate_is_a_projection_grouped_in_pandas(model, per):
    table = visits(seed=1)
    asked = {"by": ["shop", "when"], "every": "1d", "column": ["spent", "c0", "left"], "stat": STATS}
    found = aggregate(model, in_parts(table), per=per, **asked).to_pandas()
    table[per] = project(model, table, ["cluster"]).results[per]
    table = table.assign(shop=table["shop"].astype(object), when=table["when"].dt.floor("D"))
    assert len(found) == 3 * table["when"].nunique() * (model.map.units if per == "unit" else model.clustering.k)
    np.testing.assert_allclose(found.groupby(["shop", "when"], dropna=False)["share"].sum(), 1)
    groups, found = table.groupby(["shop", "when", per], dropna=False), found[found["rows"] > 0]
    assert found["when"].tolist() == groups.size().index.get_level_values("when").tolist()
    assert found["rows"].tolist() == groups.size().tolist()
    np.testing.assert_allclose(found["share.left.true"], groups["left"].mean())
    for name in ("spent", "c0"):
        np.testing.assert_array_equal(found[f"median.{name}"], groups[name].median())
        np.testing.assert_allclose(found[f"mean.{name}"], groups[name].mean(), rtol=1e-12)


def test_a_weight_counts_as_repeated_rows():
    table = visits()
    model, repeated = model_of(table, row_weight="people"), table.loc[table.index.repeat(table["people"])]
    pair = table, repeated.drop(columns="people")
    weighted, plain = (aggregate(model, each, column=["c1", "shop"], stat=STATS).to_pandas() for each in pair)
    pd.testing.assert_frame_equal(weighted.drop(columns="rows"), plain.drop(columns="rows"))
    assert (weighted["rows"].sum(), weighted["weight"].tolist()) == (len(table), plain["rows"].tolist())
    weighted, plain = (summarise(model, each).overall for each in pair)
    for name in ("shares", "mean_distance", "anomaly_rate"):
        assert getattr(weighted, name) == pytest.approx(getattr(plain, name))


@pytest.mark.parametrize("bins", [1, 100, 1 << 20])
def test_medians_are_exact_for_any_values(monkeypatch, bins):
    monkeypatch.setattr(medians, "_MOST_BINS", bins)
    monkeypatch.setattr(medians, "_MOST_HELD", bins // 10)
    rng = np.random.default_rng(bins)
    for count in (1, 2, 7, 60, 500):
        values = rng.choice([-1, 0, 1], count) * 10.0 ** rng.integers(-300, 300, count)
        cells, repeats = rng.integers(5, size=count), rng.integers(1, 4, count)
        (found := medians.Medians(io.BytesIO())).add(cells, repeats / 10, [values])
        wanted = pd.Series(values.repeat(repeats)).groupby(cells.repeat(repeats)).median().reindex(range(5))
        np.testing.assert_array_equal(found.find(np.bincount(cells, repeats / 10, 5)[None])[0], wanted)


def test_memory_does_not_grow_with_the_table(model, monkeypatch):
    monkeypatch.setattr(aggregates, "_BYTES_IN_MEMORY", 1000)
    monkeypatch.setattr(medians, "_MOST_HELD", 1000)
    part, peaks = pa.Table.from_pandas(visits(3000)), []
    for parts in (2, 2, 40):
        tracemalloc.start()
        aggregate(model, [part] * parts, column="spent", stat="median")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_columns_are_read_as_the_map_reads_them_and_keep_their_kind():
    table = visits().rename(columns={"shop": "cluster"})
    table.loc[::10, "c0"] = -999
    table.loc[5, FEATURES] = np.nan
    model = fitted(pa.Table.from_pandas(table), columns={"features": FEATURES}, preprocess={"gap_codes": [-999]})
    found = aggregate(model, table, by="cluster", column=["c0", "when"]).to_pandas().query("rows > 0")
    assert found["rows"].sum() == len(table) - 1
    assert found["mean.c0"].min() > -50
    assert found["mean.when"].between(table["when"].min(), table["when"].max()).all()
    assert list(found.columns[:2]) == ["input.cluster", "cluster"]


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"by": "nothing"}, "by names 'nothing'"),
        ({"column": "nothing"}, "column names 'nothing'"),
        ({"by": "shop", "every": "1d"}, "no column in by holds dates"),
        ({"by": "when", "every": "daily"}, "every"),
        ({"column": "id"}, "more than 1,000 values"),
        ({"by": "id", "per": "unit"}, "groups"),
    ],
)
def test_what_cannot_be_added_up_is_refused(model, asked, cause):
    with pytest.raises(ValueError, match=cause):
        aggregate(model, visits(18_000).assign(id=lambda table: table.index.astype(str)), **asked)


@pytest.mark.parametrize(("missing", "offset"), [(0, 0), (0.3, 0), (0, 3000)])
def test_neighbours_are_those_of_a_full_search(model, missing, offset):
    table = visits(2400, seed=2)[FEATURES] + offset
    table = table.mask(np.random.default_rng(0).random(table.shape) < missing)
    found = neighbours(model, table[:300], in_parts(table), k=4)
    matrix = model.encoding.encode(table.to_numpy()).matrix.astype(float)
    distances = nan_euclidean_distances(*np.split(np.vstack([matrix[:300], matrix]) - np.nanmean(matrix, 0), [300]))
    np.testing.assert_allclose(found.distances, np.sort(distances)[:, :4], atol=1e-6)
    own = np.take_along_axis(distances, found.row_numbers, 1)
    np.testing.assert_allclose(own, found.distances, atol=1e-6)


def test_neighbours_ignore_a_column_of_weight_0_and_may_run_out():
    table = visits()
    model = model_of(table, weights={"c2": 0})
    found = neighbours(model, table[1:2].assign(c2=1e9), table[:2], k=3)
    assert (found.row_numbers.tolist(), found.distances[0, 0]) == ([[1, 0, -1]], 0)
    with pytest.raises(InputError, match="k must"):
        neighbours(model, table, table, k=0)


def test_examples_are_near_their_clusters_mean_and_words_tell_clusters_apart(model):
    table = visits(seed=3)
    table.loc[:20, ["c0", "text"]] = None
    clusters = project(model, table, ["cluster"]).results["cluster"]
    found = examples(model, in_parts(table), text="text", limit=3)
    assert found == examples(model, table, text="text", limit=3)
    for one, words in zip(found.clusters, [{"card"}, {"pin"}, {"tarifa", "año"}], strict=True):
        own = (table[FEATURES] / table[FEATURES].std())[clusters == one.id]
        distances = np.linalg.norm(own - own.mean(), axis=1)
        assert len(one.row_numbers) == 3
        assert distances[own.index.get_indexer(one.row_numbers)].max() < np.nanquantile(distances, 0.1)
        assert set(one.words[: len(words)]) == words


def test_a_word_that_all_topics_use_is_left_out_though_one_uses_it_most(model):
    table, rng = visits(), np.random.default_rng(0)
    clusters = np.asarray(project(model, table, ["cluster"]).results["cluster"])
    subjects, is_mine = np.array(["card", "pin", "fee"])[clusters], rng.random(900) < np.where(clusters, 0.4, 0.7)
    table["text"] = [f"my {subject}" if mine else subject for subject, mine in zip(subjects, is_mine, strict=True)]
    assert [one.words for one in examples(model, table, text="text").clusters] == [["card"], ["pin"], ["fee"]]


def test_a_report_on_embeddings_gives_the_words_of_each_topic(model):
    table = visits().assign(embedding=lambda table: list(np.tile(table[FEATURES], 11)))
    embedded = fitted(pa.Table.from_pandas(table), columns={"features": ["embedding"]})
    page = report(embedded, in_parts(table))
    assert re.findall("Words: ([^<]*)", page) == ["card", "pin", "año, tarifa"]
    assert "Words" not in report(embedded, table.drop(columns="text")) + report(embedded) + report(model, table)


def test_a_report_describes_each_cluster_by_its_own_level():
    rows, truth = blobs([300, 200, 100], 3)
    table = pd.DataFrame(rows, columns=FEATURES).assign(line=np.array(["fibre", "DSL", "none"])[truth])
    page = report(fitted(pa.Table.from_pandas(table)))
    assert re.findall(r"line is (\w+) in 100%", page) == ["fibre", "DSL", "none"]


def test_cluster_refuses_a_default_that_it_could_not_set():
    with pytest.raises(InputError, match="takes no default"):
        cluster(model_of(visits()), k=2, default=True)


def test_a_report_tells_sizes_and_outcomes_and_keeps_text_as_text():
    table = visits().rename(columns={"left": "<i>left", "shop": "<script>"})
    model = model_of(table)
    clustering = cluster(model, k=2, names=["<b>loyal", None])
    page = report(model, in_parts(table), clustering, title="<u>mine")
    assert not re.search(r"<(i|b|u|script|link)\b", page)
    assert {source[:5] for source in re.findall('(?:src|href)="([^"]*)', page)} == {"data:"}
    words = " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())
    for number, rows in table.groupby(project(model, table, ["cluster"], clustering).results["cluster"]):
        assert f"{len(rows) / len(table):.1%} {len(rows)} rows {clustering.stability[number]:.2f}" in words
        assert f"{rows['<i>left'].mean():.1%}" in words
    for wanted in ("0: <b>loyal", "Cluster 1", "<i>left: true", "Mean spent", model.metrics.verdict):
        assert wanted in words
    assert "Mean spent" not in report(model, table, columns=["people"])
    assert "Outcomes" not in report(model)


def test_a_notebook_shows_the_map_and_its_verdict(model):
    shown = model._repr_html_()
    assert model.metrics.verdict in html.unescape(shown)
    assert b">Clusters<" in base64.b64decode(re.search('base64,([^"]*)', shown)[1])


def test_a_window_holds_across_the_parts_of_a_table():
    table = visits()
    model = fitted(
        pa.Table.from_pandas(table), columns={"features": FEATURES, "series": "shop"}, preprocess={"window": 4}
    )
    hits = np.bincount(project(model, table).results["unit"], minlength=model.map.units)
    assert aggregate(model, in_parts(table), per="unit")["rows"].to_pylist() == hits.tolist()
