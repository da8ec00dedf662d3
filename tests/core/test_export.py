from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pyarrow as pa
import pytest

from somfuse import InputError, Spec, fit, from_json, project, to_json
from somfuse.clustering.clusters import Clustering
from somfuse.export.cod import from_cod, to_cod
from somfuse.export.onnx import to_onnx
from somfuse.maps import Lattice
from somfuse.reports.clusterings import cluster

TRANSFORMS = {"count": "log1p", "signal": {"kind": "arcsinh", "cofactor": 5}}
CODEBOOK = """# three across, two down
2 hexa 3 2 bubble
0 0 low
1 0
2 0 high high top
0 10
1 10
2 10
"""


def table(seed=0, rows=400):
    rng = np.random.default_rng(seed)
    group = rng.integers(3, size=rows)
    columns = {
        "air temp °C": np.where(rng.random(rows) < 0.1, -99.9, rng.normal(20, 1, rows) + 4 * group),
        "amount": rng.lognormal(group, 2),
        "spiky": np.r_[1.5e7, 2.5e6, -3.5e5, rng.normal(100, 1, rows - 3)],
        "count": rng.poisson(5 + 9 * group).astype(float),
        "signal": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(40 * group, 5)),
    }
    return pa.table(columns | {"label": pa.array([f"group {g}" for g in group]).dictionary_encode()})


def trained(data=None, **spec):
    plain = {"map": {"rows": 4, "cols": 7}, "ensemble": {"size": 1}, "preprocess": {"transforms": TRANSFORMS}}
    return fit(table() if data is None else data, Spec(**plain | spec))


@pytest.fixture(scope="module")
def model():
    return trained(columns={"weights": {"amount": 3}})


def run(exported, rows):
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported)
    precision = {"tensor(float)": np.float32, "tensor(double)": np.float64}[session.get_inputs()[0].type]
    found = session.run(None, {"rows": np.asarray(rows, precision)})
    return dict(zip([output.name for output in session.get_outputs()], found, strict=True))


def assert_onnx_projects_alike(model, rows):
    found, wanted = run(to_onnx(model), rows), project(model, rows, ["cluster"]).results
    assert list(found) == ["unit", "x", "y", "distance", "cluster"]
    for name, values in found.items():
        np.testing.assert_allclose(values, np.ma.filled(wanted[name], -1), rtol=1e-4, atol=1e-4, err_msg=name)


@pytest.mark.parametrize("kind", ["lattice", "graph", "activation", "unscaled"])
def test_onnx_gives_what_projection_gives(model, kind):
    assert {transform.kind for transform in model.encoding.preprocess.transforms.values()} == {
        "log1p",
        "arcsinh",
        "tails",
    }
    if kind == "graph":
        model = trained(ensemble={"size": 3}, fusion={"method": "voronoi"})
    elif kind == "activation":
        model = replace(model, map=replace(model.map, winner="activation"))
    elif kind == "unscaled":
        model = trained(preprocess={"scale": "none"})
    rows = np.column_stack(table(seed=1).columns[:5])
    assert_onnx_projects_alike(model, np.r_[rows, [[np.nan] * 5, [np.inf, -1e9, 1, 0, np.nan]]])


def test_onnx_takes_doubles_where_singles_would_blur_a_column():
    rows = np.random.default_rng(0).normal(size=(200, 2)) + np.array([1.7e9, 0])
    assert_onnx_projects_alike(trained(pa.table({"a": rows[:, 0], "b": rows[:, 1]}), preprocess={}), rows)


def test_onnx_counts_the_same_votes_near_the_borders_of_clusters():
    rows = np.random.default_rng(0).normal(size=(3000, 3)).astype(np.float32)
    model = trained(pa.table(dict(zip("abc", rows[:1000].T, strict=True))), preprocess={})
    clustering = cluster(model, k=7, method="graph")
    wanted = project(model, rows, ["cluster"], clustering).results
    assert (wanted["cluster_probability"] < 0.6).sum() > 100
    assert run(to_onnx(model, clustering), rows)["cluster"].tolist() == wanted["cluster"].tolist()


def test_onnx_uses_a_given_clustering_and_leaves_an_impossible_row_unanswered(model):
    found = run(to_onnx(model, Clustering(np.arange(28), (None,) * 28)), [[20, 1, 100, 5, 0], [20, 1, 100, -1, 0]])
    assert found["cluster"].tolist() == found["unit"].tolist()
    assert found["unit"][0] >= 0 > found["unit"][1]


def test_a_codebook_is_read_across_then_down_with_odd_rows_to_the_right():
    model = from_cod(CODEBOOK.encode())
    assert (model.map.topology, model.encoding.features) == (Lattice(2, 3, "hex"), ["column_1", "column_2"])
    results = project(from_json(to_json(model)), [[2, 1], [0, 9], [0, 0]], ["label"]).results
    np.testing.assert_allclose([results["x"], results["y"]], [[2, 0.5, 0], [0, 0.75**0.5, 0]])
    assert (results["distance"].tolist(), results["label"].tolist()) == ([1, 1, 0], ["high", "low", "low"])


def test_a_codebook_may_be_saved_by_any_editor_and_name_its_columns():
    saved = CODEBOOK.replace("bubble", "bubble\n#n width height\n").replace(" 10", "\t1e1 ").replace("\n", "\r\n")
    model = from_cod(saved.encode("utf-8-sig"))
    assert model.encoding.features == ["width", "height"]
    np.testing.assert_array_equal(model.map.codebook, from_cod(CODEBOOK.encode()).map.codebook)


def test_a_cod_file_gives_any_program_the_same_bmus_and_imports_as_the_same_map():
    model = trained(table().drop_columns("air temp °C"), preprocess={"scale": "none"})
    exported = to_cod(model)
    header, *units = [line.split() for line in exported.decode().splitlines() if not line.startswith("#")]
    assert header == ["4", "hexa", "7", "4", "gaussian"]
    rows, weights = np.column_stack(table(seed=1).columns[1:5]), np.array([unit[:4] for unit in units], float)
    nearest = np.nansum((rows[:, None] - weights) ** 2, axis=2).argmin(1)
    assert project(model, rows[3:]).results["unit"].tolist() == nearest[3:].tolist()
    assert {label for unit in units for label in unit[4:]} == {"group_0", "group_1", "group_2"}
    found, wanted = (project(one, table(seed=1)).results for one in (from_cod(exported), model))
    for name in wanted:
        np.testing.assert_allclose(found[name], wanted[name], rtol=1e-5)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (CODEBOOK, "", "not a SOM_PAK codebook"),
        ("2 hexa 3 2 bubble", "2", "not a SOM_PAK codebook"),
        ("hexa 3 2", "hexa 99999 99999", "from 2 to 10,000 units"),
        ("2 10\n", "", "promises 6 units, but it has 5"),
        ("1 10", "1", "line 7 should start with 2 finite numbers"),
        ("1 10", "1 x", "line 7"),
        ("1 10", "1 nan", "line 7"),
        ("1 10", "1 1e300", "too large"),
    ],
)
def test_a_damaged_codebook_is_refused(old, new, message):
    with pytest.raises(InputError, match=message):
        from_cod(CODEBOOK.replace(old, new).encode())


def test_a_format_that_cannot_hold_a_map_says_why(model):
    mixed = trained(columns={"features": ["amount", "label"]})
    for export, unfit, reason in [
        (to_cod, trained(preprocess={}), "scaling"),
        (to_cod, trained(preprocess={"scale": "none", "transforms": TRANSFORMS}), "transforms"),
        (to_cod, trained(preprocess={"scale": "none"}, columns={"weights": {"amount": 3}}), "weights"),
        (to_cod, mixed, "categories: 'label'"),
        (to_cod, trained(ensemble={"size": 3}, fusion={"method": "voronoi"}), "graph"),
        (to_cod, trained(map={"rows": 4, "cols": 4, "wrap": True}), "wrapped"),
        (to_cod, replace(model, map=replace(model.map, winner="activation")), "most active"),
    ]:
        with pytest.raises(InputError, match=reason):
            export(unfit)


def test_onnx_reads_a_tick_box_and_ignores_a_column_of_weight_zero():
    rows = np.random.default_rng(0).normal(size=(200, 3))
    rows[:, 1] = [1, np.nan] * 100
    data = pa.table(dict(zip("abc", rows.T, strict=True)))
    model = trained(data, preprocess={}, columns={"weights": {"c": 0}})
    assert model.encoding.preprocess.tick_boxes == ["b"]
    assert_onnx_projects_alike(model, np.r_[rows, [[np.nan] * 3, [0, 1, 1e20]]])


@pytest.mark.parametrize("distance", ["euclidean", "cosine", "correlation"])
@pytest.mark.parametrize("others", [["a", "b", "c"], ["v", "a"], []])
def test_onnx_takes_categories_and_any_distance(distance, others):
    rng = np.random.default_rng(0)
    group = rng.integers(3, size=400)
    numbers = rng.normal(size=(400, 35)) + 4 * rng.normal(size=(3, 35))[group]
    numbers = np.where(rng.random(numbers.shape) < 0.05, np.nan, numbers).astype(np.float32)
    words = {
        "shop": np.array(["north", "süd", "east"], object)[group],
        "ticked": np.where(group == 1, "x", None),
        "town": np.array([f"t{town}" for town in rng.integers(70, size=400)], object),
    }
    vectors = pa.FixedSizeListArray.from_arrays(numbers[:, 3:].ravel(), 32)
    scalars = {"v": vectors, **dict(zip("abc", numbers.T, strict=False))}
    columns = {"features": ["shop", *others, "ticked", "town"], "weights": {"town": 0 if "v" in others else 2}}
    preprocess = {"distance": distance if others else None}
    model = fit(pa.table(words | scalars), Spec(columns=columns, preprocess=preprocess, ensemble={"size": 2}))
    words["shop"][:3] = "never seen", None, "NA"
    inputs = {"categories": np.array([[word or "" for word in own] for own in words.values()], object).T}
    if others:
        inputs["rows"] = numbers[:, :3] if "b" in others else np.c_[numbers[:, 3:], numbers[:, 0]]
    onnx.checker.check_model(exported := to_onnx(model), full_check=True)
    names, wanted = ["unit", "distance", "cluster"], project(model, pa.table(words | scalars), ["cluster"]).results
    for name, found in zip(names, onnxruntime.InferenceSession(exported).run(names, inputs), strict=True):
        np.testing.assert_allclose(found, wanted[name], rtol=1e-4, atol=1e-4, err_msg=name)
