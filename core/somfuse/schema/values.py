"""Proposes how a table's values are to be prepared: every option of `Preprocess` that the user left open."""

from collections import defaultdict

import numpy as np
import pyarrow as pa

from somfuse._util import parsing
from somfuse._util.arrays import Ints
from somfuse._util.messages import format_list
from somfuse.io import hints
from somfuse.preprocessing.fitting import summarise
from somfuse.preprocessing.options import Columns, Distance, Preprocess
from somfuse.preprocessing.summary import SAMPLE
from somfuse.preprocessing.transforms import Arcsinh
from somfuse.schema.heavy_tails import choose_transform
from somfuse.schema.missing_codes import find_codes
from somfuse.schema.row_order import GLANCE
from somfuse.schema.shared_scale import HIGHEST, Extent, find_shared_scale


def propose(
    table: pa.Table, columns: Columns, preprocess: Preprocess, held_out: Ints | None = None
) -> tuple[Preprocess, list[str]]:
    """Every option filled in, and notes on what was left in doubt. Proposing from the result changes nothing.

    Codes and tick boxes are how the table is written, so all its rows show them. The rest is from the training rows.
    """
    features = columns.features or []
    numbers = [name for name in features if parsing.is_numeric(table[name].type)]
    notes: list[str] = []
    preprocess = preprocess.model_copy(update={"distance": preprocess.distance or _choose_distance(table, features)})
    has_vectors = any(parsing.is_vector(table[name].type) for name in features)
    if preprocess.normalises and preprocess.scale == "auto" and not (has_vectors and numbers):
        preprocess = preprocess.model_copy(update={"scale": "none"})
    with np.errstate(over="ignore", invalid="ignore"):
        if preprocess.gap_codes is None:
            codes, doubtful = find_codes(table, [*numbers, *filter(None, [columns.target])])
            preprocess, notes = preprocess.model_copy(update={"gap_codes": codes}), _suggest_codes(doubtful)
        if preprocess.tick_boxes is None:
            boxes = [name for name in features if _is_tick_box(table[name])]
            preprocess = preprocess.model_copy(update={"tick_boxes": boxes})

        rows = None if held_out is None or not len(held_out) else np.delete(np.arange(len(table)), held_out)
        given = {name: preprocess.transforms[name] for name in numbers if name in preprocess.transforms}
        # A column of weight 0 crowds nothing, and its units are to show plain means.
        undecided = [name for name in numbers if name not in given and columns.weights.get(name, 1)]
        extents, transforms = {}, {}
        for name in undecided if preprocess.scale == "auto" else ():
            column = summarise(table, name, rows, preprocess)
            extents[name] = Extent(column.low, column.high, not (column.sample % 1).any())
            transforms[name] = choose_transform(column)
    markers = _find_raw_markers(table, extents)
    shared = preprocess.shared_scale
    shared = ([*markers] or find_shared_scale(extents)) if shared is None else shared
    chosen = {name: transform for name, transform in transforms.items() if transform and name not in shared} | markers
    if markers:
        notes.append(
            f"The markers {format_list(markers, 20)} get the arcsinh that is usual in cytometry, with the cofactor "
            f"{format_list({each.cofactor for each in markers.values()})}. The map applies it, so send later files raw."
        )
    return preprocess.model_copy(update={"transforms": given | chosen, "shared_scale": shared}), notes


def _choose_distance(table: pa.Table, features: list[str]) -> Distance:
    """Embeddings that come with unit length are meant to be compared by angle."""
    if len(features) != 1 or not parsing.is_vector((column := table[features[0]]).type):
        return "euclidean"
    lengths = np.linalg.norm(parsing.as_matrix(column[:SAMPLE], column.type.list_size), axis=1)
    lengths = lengths[lengths > 0]
    return "cosine" if len(lengths) and np.allclose(lengths, 1, atol=0.01) else "euclidean"


def _find_raw_markers(table: pa.Table, extents: dict[str, Extent]) -> dict[str, Arcsinh]:
    """The markers of an FCS file, unless they were transformed before it was written."""
    markers = {name: Arcsinh(cofactor=cofactor) for name in extents if (cofactor := hints.cofactor(table.field(name)))}
    return markers if any(extents[name].high > HIGHEST for name in markers) else {}


def _is_tick_box(column: pa.ChunkedArray) -> bool:
    """Whether it holds blanks and one word, or blanks and the number 1."""
    if parsing.is_time(column.type) or parsing.is_vector(column.type):
        return False
    if parsing.is_number(column.type):
        if (abs(parsing.as_floats(column[:GLANCE]) - 1) > 0).any():
            return False
        values = parsing.as_floats(column)
        ticks = np.count_nonzero(values == 1)
        return bool(0 < ticks < len(values) and ticks + np.count_nonzero(np.isnan(values)) == len(values))
    distinct = column.unique()
    return len(distinct) == 2 and distinct.to_pylist().count(None) == 1


def _suggest_codes(doubtful: dict[str, list[float]]) -> list[str]:
    columns = defaultdict(list)
    for name, values in doubtful.items():
        for value in values:
            columns[value].append(name)
    return [
        f"The value {value:.15g} repeats far from the other values of {format_list(names)}, and is kept. "
        "If it is a missing-value code, list it in preprocess.gap_codes."
        for value, names in columns.items()
    ]
