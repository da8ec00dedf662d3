"""A map as an ONNX graph of standard operators, from raw rows to the same results that `project` gives."""

import json
from itertools import zip_longest
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from somfuse._util.parsing import MISSING
from somfuse.clustering.borders import CLEAR_VOTE, FIRST_SETS, Borders
from somfuse.clustering.clusters import Clustering
from somfuse.errors import InputError
from somfuse.maps.map import Map
from somfuse.model import Model
from somfuse.preprocessing import Encoding
from somfuse.preprocessing.category import Category
from somfuse.preprocessing.number import FARTHEST, Number
from somfuse.preprocessing.transforms import Curve, Curved, Log1p

_OPSET, _IR_VERSION, _ML = 13, 7, "ai.onnx.ml"
_MOST_WEIGHTS = 200_000_000  # protobuf stops at 2 GiB
_STRAIGHT = Curve(-np.inf, np.inf, 1.0, 1.0)
_SINGLE_RANGE = 1e4
"""How many of a column's deviations from zero its values may lie, for float32 to hold them to a thousandth of one."""


class _Graph:
    """Adds a node and gives the name of its output. An input is such a name, or a constant."""

    def __init__(self) -> None:
        self.nodes: list = []
        self.constants: list[TensorProto] = []

    def __call__(self, operator: str, *inputs: object, named: str = "", **attributes: object) -> str:
        output = named or f"{operator}_{len(self.nodes)}"
        names = [given if isinstance(given, str) else self.constant(given) for given in inputs]
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))  # type: ignore[arg-type]
        return output

    def constant(self, value: object) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def doubles(self, singles: np.ndarray) -> str:
        return self("Cast", singles, to=TensorProto.DOUBLE)

    def row_sums(self, matrix: str) -> str:
        return self("ReduceSum", matrix, [1], keepdims=0)


def to_onnx(model: Model, clustering: Clustering | str | None = None) -> bytes:
    """Takes numbers as `rows` and words as `categories`, and gives unit, x, y, distance and cluster."""
    encoding, graph = model.encoding, _Graph()
    if model.map.codebook.size > _MOST_WEIGHTS:
        raise InputError("An ONNX model holds at most 2 GiB, too little for this map. Export it as json.")
    numbers = [column for column in encoding.scalars if isinstance(column, Number)]
    categories = [column for column in encoding.scalars if isinstance(column, Category)]
    parts, inputs, outside = [_look_up(graph, at, category) for at, category in enumerate(categories)], [], None
    if numbers:
        precision = _precision(model)
        rows, present = _mask_missing(graph, numbers, precision)
        rows, present = _normalise(graph, encoding, rows, present)
        rows, outside = _transform(graph, numbers, rows)
        rows = graph("Mul", graph("Sub", rows, [n.centre for n in numbers]), [n.gain for n in numbers])
        parts.insert(0, (graph("Clip", rows, -FARTHEST, FARTHEST), present))
        kind = helper.np_dtype_to_tensor_dtype(precision)
        inputs.append(helper.make_tensor_value_info("rows", kind, ["count", len(numbers)]))
    if categories:
        inputs.append(helper.make_tensor_value_info("categories", TensorProto.STRING, ["count", len(categories)]))
    comes_later = [isinstance(column, Category) for column in encoding.scalars for _ in range(column.width)]
    order = np.argsort(comes_later, kind="stable").argsort()
    rows, present = (
        graph("Gather", graph("Concat", *each, axis=1), order, axis=1) for each in zip(*parts, strict=True)
    )
    present = graph("Mul", present, encoding.is_active.astype(float))
    rows = graph("Mul", rows, present)
    unit, distance = _match(graph, model.map, rows, present)

    placed = graph("Greater", graph.row_sums(present), 0.0)
    if outside:
        placed = graph("And", placed, graph("Not", outside))
    chosen = model.find_clustering(clustering)
    cluster = (
        _assign(graph, chosen.borders, rows, present, unit) if chosen.borders else graph("Gather", chosen.units, unit)
    )
    x, y = model.map.topology.positions.T
    results = {
        "unit": (unit, -1),
        "x": (graph("Gather", x, unit), np.nan),
        "y": (graph("Gather", y, unit), np.nan),
        "distance": (distance, np.nan),
        "cluster": (cluster, -1),
    }
    outputs = []
    for name, (values, blank) in results.items():
        graph("Where", placed, values, blank, named=name)
        kind = TensorProto.INT64 if blank == -1 else TensorProto.DOUBLE
        outputs.append(helper.make_tensor_value_info(name, kind, ["count"]))
    exported = helper.make_model(
        helper.make_graph(graph.nodes, "somfuse", inputs, outputs, graph.constants),
        producer_name="somfuse",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET), *[helper.make_opsetid(_ML, 2)] * bool(categories)],
    )
    names = {"features": [number.name for number in numbers], "categories": [column.name for column in categories]}
    helper.set_model_props(exported, {key: json.dumps(listed) for key, listed in names.items()})
    return exported.SerializeToString()


def _precision(model: Model) -> np.dtype:
    """Float32 rows, as is usual in ONNX, unless that would blur a column such as a timestamp."""
    decoded = model.encoding.decode(model.map.codebook).values()
    weights = np.column_stack([values for values in decoded if values.dtype != object]).T
    sizes, deviations = np.abs(weights).max(1), weights.std(1)
    blurred = (np.ptp(weights, axis=1) > 0) & (sizes > _SINGLE_RANGE * deviations)
    return np.dtype(np.float64 if blurred.any() or sizes.max() > 1e30 else np.float32)


def _mask_missing(graph: _Graph, numbers: list[Number], precision: np.dtype) -> tuple[str, str]:
    """The rows in doubles with 0 for each missing value, and a mask of 1 for each value present."""
    rows = graph("Cast", "rows", to=TensorProto.DOUBLE)
    if any(boxes := [number.is_tick_box for number in numbers]):
        rows = graph("Where", graph("And", boxes, graph("Not", graph("Equal", rows, rows))), 0.0, rows)
    present = graph("Less", graph("Abs", rows), np.inf)
    for codes in zip_longest(*(number.gap_codes for number in numbers), fillvalue=np.nan):
        as_sent = np.array(codes).astype(precision).astype(np.float64)
        present = graph("And", present, graph("Not", graph("Equal", rows, as_sent)))
    return graph("Where", present, rows, 0.0), graph("Cast", present, to=TensorProto.DOUBLE)


def _look_up(graph: _Graph, at: int, category: Category) -> tuple[str, str]:
    """Each row's level in model space, and its mask. A word that training never saw is missing."""
    words = dict.fromkeys(sorted(MISSING), category.places[None]) | category.places
    places = {word: int(np.fmin(place, len(category.levels))) for word, place in words.items() if isinstance(word, str)}
    table: dict[str, Any] = {
        "keys_strings": [*places],
        "values_int64s": [*places.values()],
        "default_int64": len(category.levels),
    }
    found = graph("LabelEncoder", graph("Gather", "categories", at, axis=1), domain=_ML, **table)
    points, known = np.nan_to_num(category.points), np.isfinite(category.points)
    return graph("Gather", graph.doubles(points), found), graph("Gather", graph.doubles(known), found)


def _normalise(graph: _Graph, encoding: Encoding, rows: str, present: str) -> tuple[str, str]:
    """As `preprocessing.normalising` does."""
    places = np.flatnonzero([isinstance(column, Number) for column in encoding.scalars])
    for run in encoding.normalised:
        within = np.isin(places, np.arange(len(encoding.scalars))[run])
        known = graph("Mul", present, within.astype(float))
        count, own = graph("Max", graph("ReduceSum", known, [1]), 1.0), graph("Mul", rows, known)
        if encoding.preprocess.distance == "correlation":
            own = graph("Mul", graph("Sub", own, graph("Div", graph("ReduceSum", own, [1]), count)), known)
        squared = graph(
            "Div", graph("Mul", graph("ReduceSum", graph("Mul", own, own), [1]), float(within.sum())), count
        )
        rows = graph("Where", within, graph("Div", own, graph("Max", graph("Sqrt", squared), 1e-300)), rows)
        present = graph("Where", graph("And", within, graph("Equal", squared, 0.0)), 0.0, present)
    return rows, present


def _transform(graph: _Graph, numbers: list[Number], rows: str) -> tuple[str, str | None]:
    """The rows after their transforms, and which of them log1p cannot take."""
    transforms, outside = [number.transform for number in numbers], None
    if any(isinstance(transform, Curved) for transform in transforms):
        low, high, cofactors, sizes = np.array([t.curve if isinstance(t, Curved) else _STRAIGHT for t in transforms]).T
        within = graph("Min", graph("Max", rows, low), high)
        beyond = graph("Clip", graph("Div", graph("Sub", rows, within), cofactors), -1e150, 1e150)
        # Runtimes have Asinh for float32 only.
        hypotenuse = graph("Sqrt", graph("Add", graph("Mul", beyond, beyond), 1.0))
        bent = graph("Mul", graph("Sign", beyond), graph("Log", graph("Add", graph("Abs", beyond), hypotenuse)))
        rows = graph("Add", within, graph("Mul", bent, sizes))
    if any(logged := [isinstance(transform, Log1p) for transform in transforms]):
        faults = graph("Cast", graph("And", logged, graph("LessOrEqual", rows, -1.0)), to=TensorProto.DOUBLE)
        outside = graph("Greater", graph.row_sums(faults), 0.0)
        rows = graph("Where", logged, graph("Log", graph("Max", graph("Add", rows, 1.0), 1e-300)), rows)
    return rows, outside


def _nearest(graph: _Graph, prototypes: str, rows: str, present: str, by_distance: bool = True) -> str:
    scores = graph("Gemm", rows, prototypes, transB=1)
    if by_distance:
        scores = graph("Gemm", present, graph("Mul", prototypes, prototypes), scores, alpha=-0.5, transB=1)
    return graph("ArgMax", scores, axis=1, keepdims=0)


def _assign(graph: _Graph, borders: Borders, rows: str, present: str, unit: str) -> str:
    """Each row's cluster, as `Borders.assign` gives it."""
    node, first = graph("Mul", unit, 0), 1
    for parents, rule, _ in borders.splits:
        points, known = graph("Mul", rows, graph.doubles(rule.space.scales)), present
        if rule.space.axes is not None:
            share = graph("Max", graph("ReduceMean", present, axes=[1]), 1e-9)
            points = graph("Div", graph("MatMul", points, graph.doubles(rule.space.axes)), share)
            known = graph("Expand", 1.0, graph("Shape", points))
        votes = [
            graph("Gather", shares, _nearest(graph, graph.doubles(prototypes), points, known))
            for prototypes, shares in zip(rule.prototypes, rule.shares, strict=True)
        ]
        early = graph("Sum", *votes[:FIRST_SETS])
        is_unclear = graph("Less", graph("ReduceMax", early, axes=[1]), np.float32(CLEAR_VOTE))
        vote = graph("Where", is_unclear, graph("Sum", *votes), early)
        part = graph("Add", graph("ArgMax", vote, axis=1, keepdims=0), first)
        node = graph("Where", graph("Gather", np.isin(range(first), parents), node), part, node)
        first += rule.k
    return graph("Gather", borders.clusters, node)


def _match(graph: _Graph, map: Map, rows: str, present: str) -> tuple[str, str]:
    """Each row's unit, and its distance over the values present, stretched as if it had them all."""
    codebook = graph.doubles(map.codebook)
    unit = _nearest(graph, codebook, rows, present, map.winner == "distance")
    errors = graph("Mul", graph("Sub", rows, graph("Gather", codebook, unit)), present)
    weights = np.ones(map.codebook.shape[1]) if map.dimension_weights is None else map.dimension_weights
    share = graph.row_sums(graph("Mul", present, weights / weights.sum()))
    return unit, graph("Sqrt", graph("Div", graph.row_sums(graph("Mul", errors, errors)), share))
