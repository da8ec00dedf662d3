"""A map as one self-contained HTML page, for someone who will act on its clusters."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from itertools import chain

import jinja2
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from somfuse import plots
from somfuse._util import parsing
from somfuse._util.estimators import model_of
from somfuse.clustering.clusters import Clustering
from somfuse.model import Model
from somfuse.plots.colours import cluster_colours
from somfuse.preprocessing.vector import Vector
from somfuse.reports.aggregate import Aggregates, Aggregation
from somfuse.reports.clusterings import describe
from somfuse.reports.scanning import Tables, parts_of
from somfuse.reports.wording import cluster_title, number_format, tell_traits, time_format
from somfuse.reports.words import WordCounts

_MOST_OUTCOMES, _MOST_LEVELS = 8, 50
_FEWEST_WORDS = 3
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("somfuse.export"), autoescape=True, undefined=jinja2.StrictUndefined
)


def report(
    model: Model,
    tables: Tables | None = None,
    clustering: Clustering | str | None = None,
    columns: Sequence[str] = (),
    title: str = "Map",
) -> str:
    """Sizes and outcomes are those of a table, or of an iterable of its parts. Without one there are no outcomes.

    `columns` are the outcomes. By default they are the table's numbers and categories that are not features.
    """
    model = model_of(model)
    clustering, found, words = model.find_clustering(clustering), None, None
    if tables is not None:
        parts = (table for _, table in parts_of(model, tables))
        first = next(parts, pa.table({}))
        asked = Aggregation(column=list(columns or _find_outcomes(model, first)))
        words = WordCounts(_find_text(model, first), clustering.k)
        found = Aggregates(model, chain([first], parts), clustering, asked, words)
    description = describe(model, clustering)
    return _TEMPLATES.get_template("report.html").render(
        title=title,
        model=model,
        clustering=description,
        borders=clustering.borders,
        table=found,
        outcomes=dict(_tell_outcomes(found)) if found else {},
        names=[cluster_title(cluster.id, cluster.name) for cluster in description.clusters],
        traits=[tell_traits(model, cluster.traits, 4) for cluster in description.clusters],
        words=words.telling() if words else [[]] * clustering.k,
        colours=cluster_colours(clustering.units, clustering.k, model.map.topology.edges),
        picture=lambda kind: _picture(model, kind, clustering),
    )


def preview(model: Model) -> str:
    """The map and its verdict, for a notebook."""
    return _TEMPLATES.get_template("preview.html").render(model=model, picture=_picture(model, "clusters", None))


def _picture(model: Model, kind: plots.Kind, clustering: Clustering | None) -> str:
    return "data:image/svg+xml;base64," + b64encode(plots.render(plots.draw(model, kind, clustering), "svg")).decode()


def _find_outcomes(model: Model, table: pa.Table) -> list[str]:
    """The label and the target come first."""
    roles = model.spec.columns.roles if model.spec else {}
    taken = {*model.encoding.inputs(table.column_names), *map(roles.get, ("id", "row_weight", "time", "series"))}

    def adds_up(column: pa.ChunkedArray) -> bool:
        if parsing.is_numeric(column.type) or pa.types.is_nested(column.type):
            return parsing.is_number(column.type)
        levels, may_be_text = len(column.unique()), column.type in (pa.string(), pa.large_string())
        return levels <= _MOST_LEVELS and not (may_be_text and levels > len(column) / 2)

    names = [name for name in table.column_names if name not in taken and adds_up(table[name])]
    return sorted(names, key=lambda name: name not in (roles.get("label"), roles.get("target")))[:_MOST_OUTCOMES]


def _find_text(model: Model, table: pa.Table) -> str | None:
    """The likeliest source of a map's embeddings: the column with the most words in a row."""
    if not any(isinstance(column, Vector) for column in model.encoding.columns):
        return None
    lengths = {
        name: pc.mean(pc.count_substring_regex(table[name].cast(pa.string()), r"\S+")).as_py() or 0
        for name, kind in zip(table.column_names, table.schema.types, strict=True)
        if getattr(kind, "value_type", kind) in (pa.string(), pa.large_string()) and not pa.types.is_nested(kind)
    }
    return max((name for name in lengths if lengths[name] >= _FEWEST_WORDS), key=lengths.__getitem__, default=None)


def _tell_outcomes(found: Aggregates) -> Iterator[tuple[str, list[str]]]:
    """Each outcome's heading, with its value in each cluster and then in all rows."""
    for name, column in found.columns.items():
        results = column.results(np.vstack([column.totals, column.totals.sum(0)]))
        if name in found.means:
            form = (time_format if parsing.is_time(found.schema.field(name).type) else number_format)(results[name])
            yield f"Mean {name}", ["" if np.isnan(mean) else form(mean) for mean in results[name]]
        elif len(results) == 2:
            level = min(results, key=lambda level: results[level][-1])
            yield f"{name}: {level}", ["" if np.isnan(share) else f"{share:.1%}" for share in results[level]]
        elif len(results) > 2:
            tops = [max(zip(shares, results, strict=True)) for shares in zip(*results.values(), strict=True)]
            yield f"Commonest {name}", ["" if np.isnan(share) else f"{level} ({share:.0%})" for share, level in tops]
