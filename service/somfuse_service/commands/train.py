"""`somfuse train`."""

import argparse
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import orjson

from somfuse import kernels, plots
from somfuse.errors import InputError
from somfuse.export import document
from somfuse.export.cod import to_cod
from somfuse.model import Model
from somfuse.plots.options import Format
from somfuse.reports.clusterings import ClusterProfile, describe
from somfuse.reports.scanning import Tables
from somfuse.reports.wording import tell_traits
from somfuse.spec import Spec
from somfuse.training import fitting
from somfuse_service.commands import files, terminal

_IMAGES: dict[str, Format] = {".png": "png", ".svg": "svg"}
_MOST_CLUSTERS = 24


@terminal.running()
def run(arguments: argparse.Namespace) -> None:
    first = arguments.files[0]
    stem = "stdin" if first == Path("-") else Path(first.name.removesuffix(".gz")).stem
    path = arguments.output or Path(f"{stem}.map.json")
    if not arguments.output and path.exists():
        raise InputError(f"{path} already exists. Name the output with -o, which may replace a file.")
    write = files.by_ending(path, {".json": document.to_json, ".cod": to_cod, ".onnx": _to_onnx})
    image_format = arguments.plot and files.by_ending(arguments.plot, _IMAGES)
    write_page = arguments.report and files.by_ending(arguments.report, {".html": _report})
    spec, parent = _spec(arguments), arguments.start_from and files.read_map(arguments.start_from)
    with ExitStack() as stack:
        output = stack.enter_context(files.writing(path, *arguments.files))
        image = arguments.plot and stack.enter_context(files.writing(arguments.plot, *arguments.files))
        page = arguments.report and stack.enter_context(files.writing(arguments.report, *arguments.files))
        reading = stack.enter_context(files.read_table(arguments))
        with terminal.progress_bar("Compiling, for this first run only", delay=0.1) as progress:
            kernels.warm(progress)
        model = fitting.fit(reading, spec, parent, stack.enter_context(terminal.progress_bar("Training")))
        output.write(write(model))
        shown = model.find_clustering()
        if image:
            image.write(plots.render(plots.draw(model, "clusters", shown), image_format))
        if page:
            page.write(write_page(model, reading.tables(), stem))
    terminal.tell([*reading.notes, *model.notes])
    print(
        f"Wrote {path}. Rows: {reading.rows:,}; features: {len(model.encoding.features):,}; "
        f"units: {model.map.units:,}; clusters: {shown.k}."
    )
    if shown.k > 1:
        terminal.show(_line(model, cluster) for cluster in describe(model, shown).clusters[:_MOST_CLUSTERS])
    assert model.metrics
    print(model.metrics.verdict, flush=True)


def _line(model: Model, cluster: ClusterProfile) -> str:
    """Its size, and what sets it apart."""
    return f"{cluster.id:>3} {cluster.share:>6.1%}  {'; '.join(tell_traits(model, cluster.traits, 3))}"


def _spec(arguments: argparse.Namespace) -> Spec:
    given = _given_spec(arguments.spec) if arguments.spec else {}
    for path, value in vars(arguments).items():
        if value is None:
            continue
        match path.split("."):
            case ["spec", name]:
                given[name] = value
            case ["spec", group, name] if isinstance(options := given.get(group) or {}, dict):
                given[group] = options | {name: value}
    return Spec.model_validate(given)


def _given_spec(text: str) -> dict[str, Any]:
    try:
        given = orjson.loads(text if text.lstrip().startswith("{") else Path(text).read_text("utf-8-sig", "replace"))
    except orjson.JSONDecodeError as error:
        raise InputError(f"--spec is not valid JSON: {error}.") from None
    if not isinstance(given, dict):
        raise InputError('--spec must be a JSON object, such as {"ensemble": {"size": 10}}.')
    return given


def _report(model: Model, tables: Tables, title: str) -> bytes:
    from somfuse.export.report import report  # it imports Matplotlib, which takes a fifth of a second

    return report(model, tables, title=title).encode()


def _to_onnx(model: Model) -> bytes:
    from somfuse.export.onnx import to_onnx

    return to_onnx(model)
