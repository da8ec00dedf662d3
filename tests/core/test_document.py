import random
import subprocess
import sys
from dataclasses import replace

import numpy as np
import orjson
import pytest

from somfuse import InputError, Model, from_json, project, to_json
from somfuse.io.records import Reader, join_arrays, split_arrays
from somfuse.maps.map import Map
from somfuse.prediction.projection import INCLUDES
from somfuse.reports.clusterings import Choice, choose, describe
from somfuse.reports.summary import summarise
from tests.core.tables import as_table, blobs, fitted

ROWS, TRUTH = blobs([25, 15], width=2)
ROWS[3, 1] = np.nan
TABLE = as_table(ROWS, kind=np.array(["a", "b"])[TRUTH], label=TRUTH, amount=ROWS[:, 0] ** 2)


@pytest.fixture(scope="module", params=["consensus", "voronoi"])
def model(request):
    small = {"map": {"rows": 3, "cols": 4}, "ensemble": {"size": 2}, "columns": {"target": "amount"}}
    model = fitted(TABLE, fusion={"method": request.param}, **small)
    return replace(model, clusterings={"named": choose(model, Choice(k=2, names=["x", None]))}, default="named")


def predictions(model):
    return project(model, TABLE, INCLUDES, model.clusterings.get("named"), 0.1).table()


def test_a_stored_or_exported_model_is_whole(model):
    document, arrays = split_arrays(model.store())
    stored = Model.load(Reader(join_arrays(orjson.loads(orjson.dumps(document)), arrays)))
    for restored in (stored, from_json(to_json(model))):
        assert to_json(restored) == to_json(model)
        assert predictions(restored).equals(predictions(model))
    assert np.array_equal(Map.load(Reader(model.map.store())).topology.edges, model.map.topology.edges)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{"format": "somfuse", "vers', "not whole JSON"),
        (b"[1]", "not an exported map"),
        (b'{"format": "somfuse", "version": 4}', "version 4"),
        (b'{"format": "somfuse", "version": 2}', "model"),
    ],
)
def test_other_files_are_refused(data, cause):
    with pytest.raises(InputError, match=cause):
        from_json(data)


def places(node, path=()):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(min(len(node), 2)):
            yield (*path, key)
            yield from places(node[key], (*path, key))


def changed(document, path, value):
    node = document = orjson.loads(orjson.dumps(document))
    for key in path[:-1]:
        node = node[key]
    if value is ...:
        del node[path[-1]]
    else:
        node[path[-1]] = value
    return orjson.dumps(document)


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        (("map", "codebook", "values", 0), None, "map.codebook"),
        (("map", "codebook", "values", 0), ..., "map.codebook"),
        (("members", 0, "map", "lattice", "rows"), 10**12, "members.0"),
        (("clustering", "units", "values", 0), 99, "clustering.units"),
        (("clustering", "units", "values", 0), 0.5, "clustering.units"),
        (("encoding", "columns", 0), ..., "shape"),
        (("heads", "anomaly", "calibration", "scores", "values", 0), 1e9, "order"),
    ],
)
def test_damage_is_named(model, path, value, cause):
    with pytest.raises(InputError, match=cause):
        from_json(changed(orjson.loads(to_json(model)), ("model", *path), value))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_any_damage_is_refused_or_harmless(model):
    document, rng, refused = orjson.loads(to_json(model)), random.Random(0), 0
    heads = document["model"]["heads"]
    for models in (heads["label"]["classifier"], heads["target"], heads["anomaly"]["density"]):
        del models["members"][1:]  # they are all read alike
    paths = [path for path in places(document) if "metrics" not in path]
    if model.spec.fusion.method != "consensus":  # only its topology is read differently
        paths = [path for path in paths if "graph" in path]
    for path in paths:
        for value in rng.sample([..., None, -1, 0, 10**6, 1e300, "x", [], {}], 2):
            try:
                imported = from_json(changed(document, path, value))
                predictions(imported)
                describe(imported, imported.clustering)
                summarise(imported, [TABLE])
            except InputError:
                refused += 1
    assert refused > len(paths)


def test_importing_the_package_loads_nothing_heavy():
    code = "import somfuse, sys; print({'numpy', 'numba', 'somfuse_service'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
