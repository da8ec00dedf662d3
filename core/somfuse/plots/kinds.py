"""Each kind of plot of a map."""

import numpy as np

from somfuse._util import parsing
from somfuse.errors import InputError
from somfuse.model import Model
from somfuse.plots.canvas import HEAD, MARGIN, MUTED, Box, Canvas, polygon
from somfuse.plots.colours import BLANK, Legend, Paint, Scale, paint_levels, paint_numbers
from somfuse.plots.nets import Scene
from somfuse.plots.profiles import heatmap, stars
from somfuse.plots.subject import Subject
from somfuse.plots.trajectory import trajectory
from somfuse.plots.units import one_map, several_maps
from somfuse.prediction.fine import fine_positions
from somfuse.preprocessing.category import Category
from somfuse.preprocessing.number import Number
from somfuse.preprocessing.vector import Vector
from somfuse.reports.aggregate import Aggregates

_PERCENT = "{:.0%}".format


def umatrix(subject: Subject) -> Canvas:
    map = subject.model.map
    subtitle = "Mean distance to neighbouring units, after scaling. It is dark where the map is stretched."
    distances = map.umatrix()
    paint = Scale(distances, "YlGnBu", high=np.quantile(distances, 0.98, method="higher"))
    return one_map(map.topology, paint, "U-matrix", subtitle).canvas


def hits(subject: Subject) -> Canvas:
    model = subject.model
    paint = Scale(_where_hit(model, model.hits), "viridis_r", low=0, whole=True)
    return one_map(model.map.topology, paint, "Hits", "Training rows on each unit. Grey units have none.").canvas


def topographic_error(subject: Subject) -> Canvas:
    model = subject.model
    subtitle = "Share of each unit's rows whose second-nearest unit is not its neighbour. Grey units have no rows."
    return one_map(model.map.topology, error_paint(model), "Topographic error", subtitle).canvas


def error_paint(model: Model) -> Scale:
    return Scale(_where_hit(model, model.topographic_error), "YlOrBr", 0, 1, form=_PERCENT)


def agreement(subject: Subject) -> Canvas:
    model = subject.model
    if len(model.members) < 2:
        raise InputError("This map has no ensemble whose members could agree.")
    paint = Scale(model.agreement.confidence(model.map.codebook), "viridis", 0, 1, form=_PERCENT)
    return one_map(model.map.topology, paint, "Member agreement", "How well the members agree on each place.").canvas


def clusters(subject: Subject) -> Canvas:
    subtitle = "Each cluster, with its share of the rows."
    drawn = one_map(subject.model.map.topology, subject.cluster_paint(), "Clusters", subtitle)
    drawn.outline(subject.clustering.units)
    return drawn.canvas


def labels(subject: Subject) -> Canvas:
    model = subject.model
    if model.labels is None:
        raise InputError("This map has no labels to draw. Name a column in columns.label when training.")
    empty = (model.hits == 0) & model.hits.any()  # an imported codebook has labels, but no hits
    codes = np.where(empty, -1, model.labels.shares.argmax(1))
    paint = Legend(codes, [str(name) for name in model.labels.classes])
    subtitle = "The likeliest label of each unit. Pale units have no rows."
    return one_map(model.map.topology, paint, "Labels", subtitle).canvas


def target(subject: Subject) -> Canvas:
    model = subject.model
    if not (model.target and model.spec):
        raise InputError("This map has no target to draw. Name a column in columns.target when training.")
    paint = Scale(np.where(model.hits > 0, model.target.means, np.nan), "viridis")
    subtitle = f"The mean of {model.spec.columns.target} in each unit. Pale units have no rows."
    return one_map(model.map.topology, paint, "Target", subtitle).canvas


def components(subject: Subject) -> Canvas:
    model, (names, paging) = subject.model, subject.page()
    if subject.averages:
        paints = dict(_averaged(subject.averages, name) for name in names)
    else:
        paints = {column.name: _component(model, column) for column in subject.features(names)}
    panels = [(name, model.map.topology, paint) for name, paint in paints.items()]
    return several_maps(panels, "Components", f"Each column across the map, in the table's own units.{paging}")


def rows(subject: Subject) -> Canvas:
    model, dots = subject.model, subject.dots()
    places, paint = fine_positions(model.map, dots.points, dots.bmus), subject.dot_paint(dots)
    subtitle = f"{len(places):,} {dots.noun} at their places between the units."
    drawn = one_map(model.map.topology, paint, "Rows on the map", subtitle, np.full(model.map.units, BLANK))
    radius = 0.04 if len(places) < 500 else 0.025
    drawn.canvas.shapes(polygon(12, radius), drawn.place(places), paint.colours, alpha=0.85)
    return drawn.canvas


def net(subject: Subject) -> Canvas:
    model, dots = subject.model, subject.dots()
    scene, paint, width = Scene(dots.points, model.map), subject.dot_paint(dots), 7.3
    box = Box(MARGIN, HEAD, width, scene.height_for(width))
    key = Box(MARGIN, box.bottom + 0.38, width, paint.key_height(width))
    subtitle = f"The map over {dots.noun}, in two principal components ({scene.explained:.0%} of the variance)."
    canvas = Canvas(width + 2 * MARGIN, key.bottom + 0.15, "Net", subtitle)
    scene.draw(canvas, box, model.map, paint.colours)
    caption = "First component" + f" (rows too far out to show: {scene.hidden:,})" * (scene.hidden > 0)
    canvas.text(box.left + width / 2, box.bottom + 0.14, caption, size=8, color=MUTED, ha="center")
    canvas.text(
        box.left - 0.13, box.top + box.height / 2, "Second component", size=8, color=MUTED, ha="center", rotation=90
    )
    paint.draw_key(canvas, key)
    return canvas


def members(subject: Subject) -> Canvas:
    model = subject.model
    if not model.members:
        raise InputError("This map came without members, so there are none to draw.")
    numbers, paging = subject.options.of(range(len(model.members)), 20, "members")
    dots = subject.dots()
    scene, paint = Scene(dots.points, model.map), subject.dot_paint(dots)
    across = int(np.ceil(len(numbers) ** 0.5))
    step, down = 5.6 / across, -(-len(numbers) // across)
    cell = Box(0, 0, step - 0.1, scene.height_for(step - 0.1))
    fused = Box(MARGIN, HEAD + 0.22, 5.2, scene.height_for(5.2))
    key = Box(MARGIN, fused.bottom + 0.12, fused.width, paint.key_height(fused.width))
    height = max(key.bottom, HEAD + down * (cell.height + 0.3)) + 0.2
    subtitle = f"The fused map beside its members, as nets over {dots.noun} in two principal components.{paging}"
    canvas = Canvas(fused.right + 5.75 + MARGIN, height, "Members", subtitle)
    canvas.text(fused.left, fused.top - 0.1, "Fused map", size=8, weight="bold")
    scene.draw(canvas, fused, model.map, paint.colours)
    paint.draw_key(canvas, key)
    for place, number in enumerate(numbers):
        line, column = divmod(place, across)
        box = cell._replace(left=fused.right + 0.25 + column * step, top=fused.top + line * (cell.height + 0.3))
        canvas.text(box.left, box.top - 0.1, f"Member {number}", size=8, color=MUTED)
        scene.draw(canvas, box, model.members[number])
    return canvas


_OF_UNITS = umatrix, hits, components, clusters, labels, target, topographic_error, agreement
KINDS = {draw.__name__: draw for draw in (*_OF_UNITS, heatmap, stars, rows, net, members, trajectory)}


def _where_hit(model: Model, values: np.ndarray) -> np.ndarray:
    if not model.hits.any():
        raise InputError("This map came without its training rows, so there are none to count.")
    return np.where(model.hits > 0, values, np.nan)


def _component(model: Model, column: Number | Category | Vector) -> Paint:
    part = model.map.codebook[:, model.encoding.span(column.name)].astype(np.float64)
    if isinstance(column, Category):
        return paint_levels(column.decode(part).tolist())
    values = column.decode(part)
    if isinstance(column, Vector):
        return Scale(np.linalg.norm(values - column.centre, axis=1), "viridis")
    return Scale(values, "viridis", warped=part[:, 0]) if column.transform else paint_numbers(values, column.is_time)


def _averaged(found: Aggregates, name: str) -> tuple[str, Paint]:
    """A number's mean on each unit, the share of the rarer of two levels, or the commonest of more."""
    if name in found.means:
        return name, paint_numbers(found.means[name], parsing.is_time(found.schema.field(name).type))
    shares = found.shares[name]
    if len(shares) == 2:
        level = min(shares, key=lambda level: np.nansum(shares[level] * found.weights))
        return f"{name}: {level}", Scale(shares[level], "viridis", 0, form=_PERCENT)
    commonest = np.nan_to_num([np.zeros(len(found.rows)), *shares.values()]).argmax(0)
    return name, paint_levels(np.array([None, *shares])[commonest].tolist())
