"""The ways through the product that `everything` times: for each feature, the same work through each interface."""

import json
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute
import pyarrow.parquet
from numpy.lib.recfunctions import unstructured_to_structured

import somfuse
from benchmarks.harness import clusters
from benchmarks.reading import as_csv, our_read, writers
from benchmarks.subject import CLIENT, Interfaces, Subject, command, upload
from somfuse import export, plots, study
from somfuse.algorithms import ALGORITHMS
from somfuse.clustering import CLUSTERERS
from somfuse.export.cod import to_cod
from somfuse.export.onnx import to_onnx
from somfuse.fusion import FUSIONS
from somfuse.prediction.projection import INCLUDES
from somfuse.reports import units
from somfuse_client import Map
from somfuse_service.inference import tensors, v2
from tests.service.harness import Api
from tests.service.tables import as_fcs, as_xls, rows_of

Features = Iterator[tuple[str, Interfaces]]
ARROW = "application/vnd.apache.arrow.stream"
ROWS_IN_A_REQUEST, ROWS_IN_XLS = 100_000, 65_535
STUDY = {"fusions": ["consensus", "euclidean"], "sizes": [2, 4], "folds": 2}
CODEBOOK = b"2 rect 2 2 gaussian\n0 0\n0 1\n1 0\n1 1\n"
MOST_CELLS = dict.fromkeys(["xlsx", "xls", "ods"], 2e6) | dict.fromkeys(
    ["JSON", "JSON Lines", "ARFF", "SOM_PAK", "aligned with spaces", "CSV, UTF-16", "CSV, gzipped"], 2e7
)
"""Larger files of these formats take minutes to write, or pass the upload limit."""


def files(subject: Subject) -> Features:
    path, client = subject.folder / "upload", subject.client
    table = subject.table.drop_columns("label") if subject.is_numeric else subject.table
    formats = writers(table, path) | {"ods": partial(_write_ods, table, path)}
    if len(table) <= ROWS_IN_XLS:
        formats["xls"] = lambda: path.write_bytes(as_xls([table.column_names, *rows_of(table.to_pydict())]))
    if subject.is_numeric:
        events = unstructured_to_structured(np.column_stack(table.columns).astype("<f4"))
        formats["FCS"] = lambda: path.write_bytes(as_fcs([{"N": name} for name in table.column_names], events))
    for name, write in formats.items():
        if len(table) * table.num_columns <= MOST_CELLS.get(name, np.inf):
            write()
            interfaces = {"library": partial(our_read, path)} | subject.served(partial(upload, path=path))
            yield f"read {name}", interfaces | ({CLIENT: partial(client.upload, table)} if name == "Arrow" else {})
    for form in ("json", "csv", "parquet"):

        def download(api: Api, form: str = form) -> None:
            api.get(f"/datasets/{subject.ids[api]}/rows", params={"format": form}).raise_for_status()

        by_client = {CLIENT: client.dataset(subject.map.dataset_id).read} if form == "parquet" else {}
        yield f"download {form}", subject.served(download) | by_client
    yield from _stacking(subject)
    yield "roles", subject.served(lambda api: api.ok("GET", f"/datasets/{subject.ids[api]}/roles"))


def _write_ods(table: pa.Table, path: Path) -> None:
    """odfpy would take minutes."""

    def cell(value: Any) -> str:
        kind = "string" if isinstance(value, str) else "float"
        held = (
            ""
            if value is None
            else f'office:value-type="{kind}" office:{"string-" * (kind == "string")}value="{value}"'
        )
        return f"<table:table-cell {held}/>"

    rows = [table.column_names, *rows_of(table.to_pydict())]
    lines = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    sheet = f'<office:spreadsheet><table:table table:name="data">{lines}</table:table></office:spreadsheet>'
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet", zipfile.ZIP_STORED)
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr(
            "content.xml", f"<office:document-content><office:body>{sheet}</office:body></office:document-content>"
        )


def _stacking(subject: Subject) -> Features:
    paths, size = [subject.folder / f"part {part}.parquet" for part in range(10)], len(subject.table) // 10
    for part, path in enumerate(paths):
        pyarrow.parquet.write_table(subject.table.slice(part * size, size), path)

    def stack(api: Api) -> None:
        api.ok("POST", "/datasets", files=[("file", (path.name, path.read_bytes())) for path in paths])

    def concat(api: Api) -> None:
        parts = [{"dataset_id": subject.ids[api], "values": {"group": group}} for group in ("ill", "well")]
        api.ok("POST", "/datasets/concat", json={"parts": parts})

    library, by_client = partial(somfuse.read_table, *paths), partial(subject.client.upload, paths)
    yield "stack 10 files", {"library": library, **subject.served(stack), CLIENT: by_client}
    by_client = partial(subject.client.concat, [subject.map.dataset_id] * 2)
    yield "concat 2 datasets", subject.served(concat) | {CLIENT: by_client}


def _training(subject: Subject, **spec: Any) -> Interfaces:
    library = partial(somfuse.fit, subject.table, somfuse.Spec(**spec))
    return {"library": library} | subject.served(partial(subject.job, kind="train", name="trained", **spec))


def _training_every_way(subject: Subject) -> Interfaces:
    spec, output = subject.spec, subject.folder / "trained.json"
    return _training(subject, **spec) | {
        CLIENT: partial(subject.client.train, subject.map.dataset_id, name="trained", **spec),
        "command": partial(command, "train", subject.file, "--spec", json.dumps(spec), "-o", output),
    }


def training(subject: Subject) -> Features:
    table = subject.table
    streamed = {
        "library, file": partial(somfuse.fit, subject.file),
        "library, stream": lambda: somfuse.fit(table.to_reader(max_chunksize=50_000)),
    }
    yield "train, defaults", _training_every_way(subject) | streamed
    served = subject.served(partial(subject.job, kind="train", name="trained", start_from=subject.name))
    yield "train, warm start", {"library": partial(somfuse.fit, table, parent=subject.model)} | served
    weights, columns = pa.array(1 + np.arange(len(table)) % 5), {"row_weight": "weight"}
    weighted = subject.variant("weighted", table.append_column("weight", weights), columns=columns)
    yield "train, row weights", _training(weighted, columns=columns)
    library = partial(study.run, table, study.StudySpec(**STUDY))
    served = subject.served(partial(subject.job, kind="study", **STUDY))
    by_client = partial(subject.client.compare, subject.map.dataset_id, **STUDY)
    yield "study, 8 maps", {"library": library, **served, CLIENT: by_client}


def methods(subject: Subject) -> Features:
    small = {"ensemble": {"size": 3}}
    for name in (algorithm.model_fields["algorithm"].default for algorithm in ALGORITHMS):
        yield f"train 3 of {name}", _training(subject, map={"algorithm": name}, **small)
    for name in (fusion.model_fields["method"].default for fusion in FUSIONS):
        yield f"fuse 3 by {name}", _training(subject, fusion={"method": name}, **small)


def _as_arrow(table: pa.Table) -> bytes:
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as stream:
        stream.write_table(table)
    return sink.getvalue().to_pybytes()


def _online(subject: Subject, api: Api, include: list[str], body: bytes, accept: str) -> None:
    options = {"params": {"include": include}, "headers": {"Accept": accept}}
    api.post(f"/maps/{subject.name}/project", content=body, **options).raise_for_status()


def _projecting(subject: Subject, *words: str) -> Interfaces:
    table, include, output = subject.table, list(words), subject.folder / "results.parquet"
    interfaces: Interfaces = {"library": partial(somfuse.project, subject.model, table, include)}
    interfaces |= subject.served(partial(subject.job, kind="project", map=subject.name, include=include), "job")
    if len(table) <= ROWS_IN_A_REQUEST:
        online = partial(_online, subject, include=include, body=_as_arrow(table), accept=ARROW)
        interfaces |= subject.served(online, "Arrow")
    arguments = [subject.map_file, subject.file, "--include", ",".join(include), "-o", output]
    return interfaces | {
        CLIENT: partial(subject.map.project, table, include),
        "command": partial(command, "project", *arguments),
    }


def projection(subject: Subject) -> Features:
    interfaces = _projecting(subject)
    if len(subject.table) <= ROWS_IN_A_REQUEST:
        table = subject.table.select(subject.model.encoding.features)
        as_json = orjson.dumps({"rows": list(zip(*table.to_pydict().values(), strict=True))})
        for how, body in {"JSON": as_json, "CSV": as_csv(table)}.items():
            interfaces |= subject.served(partial(_online, subject, include=[], body=body, accept="*/*"), how)
        interfaces |= _inference(subject)
    yield "project", interfaces
    for name in INCLUDES:
        if name != "target":
            yield f"project with {name}", _projecting(subject, name)


def _inference(subject: Subject) -> Interfaces:
    """Numbers go as one tensor of rows, and a mixed table as a tensor for each column."""
    table = subject.table.select(subject.model.encoding.features)
    arrays = {name: table[name].to_numpy() for name in table.column_names}
    arrays = {"rows": np.column_stack(list(arrays.values()))} if subject.is_numeric else arrays
    outputs = [{"name": name} for name in ("unit", "x", "y", "distance")]
    as_json, as_binary, data = [], [], []
    for name, array in arrays.items():
        described, binary = tensors.output(name, array, as_binary=True)
        as_binary.append(described | {"shape": array.shape})
        as_json.append(as_binary[-1] | {"parameters": {}, "data": array.ravel().tolist()})
        data.append(binary)
    header = orjson.dumps({"inputs": as_binary, "outputs": outputs, "parameters": {"binary_data_output": True}})

    def infer(api: Api, **request: Any) -> None:
        api.post(f"{api.root}/v2/models/timed/infer", **request).raise_for_status()

    in_binary = partial(infer, content=b"".join([header, *data]), headers={v2.JSON_LENGTH: str(len(header))})
    in_json = partial(infer, content=orjson.dumps({"inputs": as_json, "outputs": outputs}))
    return subject.served(in_binary, "/v2") | subject.served(in_json, "/v2 JSON")


def clusterings(subject: Subject) -> Features:
    model, k = subject.model, min(30, len(subject.table) // 30)

    def chosen(**choice: Any) -> Interfaces:
        library = partial(somfuse.cluster, model, subject.table, "suggested", **choice)
        source = {} if "k" in choice else {"from": "suggested"}
        body = {"method": "PUT", "json": choice | source}
        return subject.asked(
            "/clusterings/own", library, lambda map: map.cluster("own", *source.values(), **choice), **body
        )

    yield (
        "clusters",
        subject.asked("/clusterings/suggested", partial(somfuse.describe, model), lambda map: map.clustering()),
    )
    for method in CLUSTERERS:
        yield f"a chosen k, by {method}", chosen(k=k, method=method)
    yield "merge clusters", chosen(merge=[[0, 1]])
    yield "split a cluster", chosen(split=0)
    yield "name clusters", chosen(names={"0": "largest"})


def reports(subject: Subject) -> Features:
    model, table, asked = subject.model, subject.table, subject.asked
    yield "units", asked("/units", partial(units.describe, model), lambda map: map.units())
    for path in ("metrics", "features", "components", "anomalies"):
        yield path, asked(f"/{path}")
    yield "rows of a unit", asked(f"/units/{model.hits.argmax()}/rows")
    yield "profile of units", asked("/profile", method="POST", json={"units": list(range(model.map.units // 2))})
    for form in ("csv", "parquet"):
        yield f"rows with results, {form}", asked(f"/rows?include=cluster,anomaly&format={form}")
    library = partial(somfuse.summarise, model, table, "label")
    yield "summary", asked("/summary?by=label", library, lambda map: map.summary(by="label"))
    for stat in ("mean", "median"):
        options = {"by": "label", "column": ["x0", "x1", "x2", "x3"], "stat": stat}
        library, client = partial(somfuse.aggregate, model, table, **options), partial(Map.aggregate, **options)
        yield f"aggregate, {stat}", asked("/aggregate", library, client, params=options)
    yield "neighbours of 100 rows", _neighbours(subject)
    yield "examples", _examples(subject)
    by_command = ["train", subject.file, "-o", subject.folder / "trained.json", "--report", subject.folder / "a.html"]
    yield "report", asked("/report", partial(somfuse.report, model, table), Map.report)
    yield "train and report", {"command": partial(command, *by_command)}


def _neighbours(subject: Subject) -> Interfaces:
    rows = subject.table.slice(0, 100)
    library, client = (
        partial(somfuse.neighbours, subject.model, rows, subject.table),
        partial(Map.neighbours, rows=rows),
    )
    return subject.asked("/neighbours", library, client, "POST", content=_as_arrow(rows))


def _examples(subject: Subject, **options: str) -> Interfaces:
    library, client = (
        partial(somfuse.examples, subject.model, subject.table, **options),
        partial(Map.examples, **options),
    )
    return subject.asked("/clusterings/suggested/examples", library, client, params=options)


def exports(subject: Subject) -> Features:
    model = subject.model
    yield "export json", subject.asked("/export?format=json", partial(somfuse.to_json, model), Map.export)
    yield "import json", _importing(subject, subject.map_file.read_bytes())
    yield "export onnx", subject.asked("/export?format=onnx", partial(to_onnx, model))
    if subject.is_numeric:  # and unscaled: all that a codebook can hold
        unscaled = subject.variant("unscaled", subject.table, preprocess={"scale": "none"}, ensemble={"size": 1})
        yield "export cod", unscaled.asked("/export?format=cod", partial(to_cod, unscaled.model))
        yield "import cod", _importing(subject, to_cod(unscaled.model))


def _plot(subject: Subject, kind: Any, form: Any = "png") -> Interfaces:
    table = subject.table if kind in ("rows", "net", "members", "trajectory") else None
    return subject.asked(
        f"/plots/{kind}.{form}", lambda: plots.render(plots.draw(subject.model, kind, table=table), form)
    )


def pictures(subject: Subject) -> Features:
    for kind in get_args(plots.Kind):
        for form in get_args(plots.Format) if kind not in ("target", "trajectory") else ():
            yield f"plot {kind}.{form}", _plot(subject, kind, form)


def targets(subject: Subject) -> Features:
    subject = subject.variant("targeted", subject.table.drop_columns("label"), columns={"target": "x1"})
    yield "train with a target", _training_every_way(subject)
    yield "project with target", _projecting(subject, "target")
    yield "plot target.png", _plot(subject, "target")


def series(subject: Subject) -> Features:
    """Three machines that report in turn, averaged over five rows."""
    steps = np.arange(len(subject.table))
    table = subject.table.append_column("machine", pa.array(steps % 3))
    table = table.append_column("time", pa.array(np.datetime64("2024-01-01", "s") + 60 * steps))
    subject = subject.variant("series", table, columns={"time": "time", "series": "machine"}, preprocess={"window": 5})
    yield "train on series", _training_every_way(subject)
    yield "project series with anomaly", _projecting(subject, "anomaly")
    yield "timeline", subject.asked("/timeline", client=Map.timeline)
    options = {"by": "time", "every": "1w", "column": "x1"}
    library, client = partial(somfuse.aggregate, subject.model, table, **options), partial(Map.aggregate, **options)
    yield "aggregate by week", subject.asked("/aggregate", library, client, params=options)
    yield "plot trajectory.png", _plot(subject, "trajectory")


def texts(subject: Subject) -> Features:
    """Twelve words and a vector of 128 numbers for each row, whatever the subject's width."""
    rows, rng = len(subject.table), np.random.default_rng(7)
    words = pa.array([f"word{number}" for number in range(20_000)]).take(rng.zipf(1.2, 12 * rows) % 20_000)
    text = pa.compute.binary_join(pa.ListArray.from_arrays(np.arange(rows + 1, dtype=np.int32) * 12, words), " ")
    table = pa.table({"text": text, "vector": pa.FixedSizeListArray.from_arrays(clusters(rows, 128).ravel(), 128)})
    subject = subject.variant("texts", table, preprocess={"distance": "cosine"})
    yield (
        "read vectors",
        {"library": partial(our_read, subject.file)} | subject.served(partial(upload, path=subject.file)),
    )
    yield "train on vectors", _training_every_way(subject)
    yield "project vectors with cluster", _projecting(subject, "cluster")
    yield "neighbours of 100 vectors", _neighbours(subject)
    yield "examples with words", _examples(subject, text="text")


def _importing(subject: Subject, file: bytes) -> Interfaces:
    served = subject.served(lambda api: api.ok("POST", "/maps/import?name=copy", content=file))
    return {"library": partial(export.from_file, file)} | served


def among_many_maps(subject: Subject, api: Api) -> Interfaces:
    def read(path: str) -> None:
        api.get(path).raise_for_status()

    subject.job(api, "study", **STUDY)
    studied = f"/studies/{api.ok('GET', '/studies')['items'][0]['id']}"
    lists = ["/maps", "/maps?limit=1000", "/maps?name=timed", "/maps/timed@1", "/datasets", "/jobs", "/studies"]
    works: Interfaces = {f"GET {path}": partial(read, path) for path in [*lists, "/maps/timed/summary?by=label"]}
    return works | {
        "a study's table": partial(read, studied),
        "a study's plot": partial(read, f"{studied}/plots/curves.png"),
        "study, 8 maps": partial(subject.job, api, "study", **STUDY),
    }


def import_late_modules(subject: Subject) -> None:
    """Or the first plot and the first ONNX export would be charged for it."""
    onnx = subject.asked("/export?format=onnx", partial(to_onnx, subject.model))
    for work in [*_plot(subject, "hits").values(), *onnx.values()]:
        work()


GROUPS = {
    group.__name__: group
    for group in (files, training, methods, projection, clusterings, reports, exports, pictures, targets, series, texts)
}


def of(subject: Subject, groups: list[str]) -> Features:
    for name, group in GROUPS.items():
        yield from group(subject) if name in groups else ()
