"""A table in model space, divided into the rows to train on and the rows to measure on."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from somfuse._util import parsing
from somfuse._util.arrays import Bools, Floats, Floats32, Ints
from somfuse._util.limits import MAX_CLASSES, MAX_HELD_OUT, MIN_ROWS
from somfuse._util.messages import format_list
from somfuse._util.parsing import Classes
from somfuse.errors import InputError
from somfuse.evaluation.metrics import Split
from somfuse.kernels.search import Search
from somfuse.maps.pca import EXTREME
from somfuse.prediction.base import LabelledRows
from somfuse.prediction.regions import FEWEST_ROWS
from somfuse.preprocessing import Encoding
from somfuse.preprocessing.options import Columns, Preprocess
from somfuse.training.row_weights import read_row_weights, repeats
from somfuse.training.timeline import Timeline

EXTREME_ROWS = "Held out, and counted in every measure but robust_msqe, for lying far beyond every training row"
_FEWEST_TO_DIVIDE, _FEWEST_TARGETS = 50, 10
_ROWS_PER_EXTREME = 10_000
_DRAWS_PER_ROW = 8
_USUAL = 0.9  # so at most a tenth of the held-out rows are ever extreme
_MOST_NUMERIC_CLASSES = 20
_USE_TARGET = "To predict a quantity, name it in columns.target instead."


@dataclass(frozen=True)
class TrainingData:
    encoding: Encoding
    train: LabelledRows
    holdout: LabelledRows | None
    """Without the extreme rows, one of which would otherwise set the threshold for anomalies."""
    classes: Classes
    notes: list[str]
    measured: Split | None
    """All the held-out rows."""
    parts: tuple[LabelledRows, ...]
    """The whole table: the training rows, and any that are held out."""
    extra_variances: dict[float, Floats]
    """For a time series: the variance to allow each dimension, as the first so much of the table shows it."""

    @property
    def held(self) -> LabelledRows:
        """The holdout, even if it has no rows."""
        return self.holdout or self.train.take(slice(0))

    @property
    def dimension_weights(self) -> Floats:
        return self.encoding.dimension_weights.astype(np.float64)

    def splits(self) -> list[Split]:
        rows, labels, weights, targets, _ = self.train
        train = Split(rows, labels, self.dimension_weights, None, weights, targets)
        return [train, *filter(None, [self.measured])]


def held_out_rows(rows: int, share: float, seed: int, timeline: Timeline | None = None) -> Ints:
    """Random rows, or the latest of a time series."""
    count = min(round(share * rows), MAX_HELD_OUT) if rows >= _FEWEST_TO_DIVIDE else 0
    if timeline:
        return timeline.latest(count)
    return np.sort(np.random.default_rng(seed).choice(rows, count, replace=False, shuffle=False))


def split_table(
    table: pa.Table,
    columns: Columns,
    preprocess: Preprocess,
    held_out: Ints,
    encoding: Encoding | None = None,
    fit_all: bool = False,
    offsets: Ints | None = None,
) -> TrainingData:
    """Encodes the table by the statistics of its training rows, unless an `encoding` is given. Roles are resolved.

    With `fit_all`, the statistics are from the held-out rows too, so that model space does not depend on the seed.
    If the table is a sample, `offsets` say where its rows were.
    """
    held = np.zeros(len(table), bool)
    held[held_out], offsets = True, np.arange(len(table)) if offsets is None else offsets
    kept, weights, notes = ~held, read_row_weights(table, columns.row_weight), []
    fitted = np.flatnonzero(kept) if held.any() and not fit_all else None
    if weights is not None:
        kept, held = kept & (weights > 0), held & (weights > 0)
        if kept.sum() < MIN_ROWS:
            raise InputError(f"A map needs at least {MIN_ROWS} training rows whose {columns.row_weight!r} is above 0.")
        # Every row counts at least once, so that no level is lost.
        counted = kept | held if fit_all else kept
        fitted = np.flatnonzero(counted).repeat(repeats(weights[counted], _DRAWS_PER_ROW * counted.sum()).clip(1))
    if encoding is None:
        encoding = Encoding.fit(table, columns, preprocess, fitted)
        notes += encoding.notes
    matrix, findings = encoding.encode(table)
    notes += findings

    timeline, extra_variances = Timeline.of(table, columns, preprocess), dict[float, Floats]()
    if timeline:
        full, extra_variances, remarks = timeline.apply(matrix, encoding)
        kept, held, notes = kept & full, held & full, notes + remarks
    if len(blank := find_blank_rows(matrix)):
        notes.append(f"Left out for having no value in any feature: {format_rows(offsets[blank])}.")
    kept[blank] = held[blank] = False

    classes: Classes = []
    labels = None
    if (label := columns.label) is not None:
        classes = _classes(table, label)
        if not (classes and ((labels := read_labels(table, label, classes))[kept] >= 0).any()):
            classes, labels = [], None
        notes += _describe_label(label, plain(table[label][:0], label).type, classes)

    targets = None if columns.target is None else _targets(table, columns.target, preprocess, kept, offsets, notes)
    whole = LabelledRows(matrix, labels, weights, targets, timeline.progress if timeline else None)

    holdout = measured = every = None
    if held.any():
        extreme = _find_extremes(matrix, held, kept)
        notes += _describe_extremes(matrix[extreme], offsets[extreme], encoding)
        holdout = whole.take(held & ~extreme)
        every = whole.take(held)
        dimension_weights = encoding.dimension_weights.astype(np.float64)
        measured = Split(every.rows, every.labels, dimension_weights, extreme[held], every.weights, every.targets)
    train = LabelledRows._make(None if each is None else _compact(each, kept) for each in whole)
    return TrainingData(
        encoding,
        train,
        holdout,
        classes,
        list(dict.fromkeys(notes)),
        measured,
        (train, every) if every else (train,),
        extra_variances,
    )


def find_blank_rows(matrix: Floats32) -> Ints:
    """Those with no value in any dimension."""
    candidates = np.flatnonzero(np.isnan(matrix[:, 0]))
    return candidates[np.isnan(matrix[candidates]).all(1)]


def read_targets(table: pa.Table, name: str, preprocess: Preprocess) -> Floats:
    values = parsing.as_floats(table[name])
    return np.where((np.abs(values) < 1e100) & ~np.isin(values, preprocess.codes_of(name)), values, np.nan)


def _targets(
    table: pa.Table, name: str, preprocess: Preprocess, kept: Bools, offsets: Ints, notes: list[str]
) -> Floats:
    values, codes = read_targets(table, name, preprocess), preprocess.codes_of(name)
    if np.isin(parsing.as_floats(table[name]), codes).any():
        notes.append(f"In the target {name!r}, {format_list(codes)} is missing, by the map's preprocess.gap_codes.")
    if np.count_nonzero(~np.isnan(values[kept])) < _FEWEST_TARGETS:
        raise InputError(f"columns.target names {name!r}, but fewer than {_FEWEST_TARGETS} training rows have a value.")
    if len(extreme := _find_extreme_targets(values)):
        notes.append(
            f"The target {name!r} is not learnt where it lies far beyond the rest: {format_rows(offsets[extreme])}."
        )
        values[extreme] = np.nan
    return values


def _find_extreme_targets(values: Floats) -> Ints:
    """Those past a wide gap, if they are too few to learn. One would swamp the variance of every local model."""
    apart = np.abs(values - np.nanmedian(values))
    others = apart[apart > 0]
    most = min(FEWEST_ROWS - 1 + len(others) // _ROWS_PER_EXTREME, len(others) // _FEWEST_TARGETS)
    farthest = np.sort(others)[-most - 1 :]
    before_gaps = farthest[:-1][farthest[1:] > EXTREME * farthest[:-1]]
    return np.flatnonzero(apart > before_gaps.min(initial=np.inf))


def _describe_label(name: str, kind: pa.DataType, classes: Classes) -> list[str]:
    if not classes:
        note = (
            f"The map gives no labels, because {name!r} does not hold classes: "
            f"from 1 to {MAX_CLASSES:,} words or whole numbers."
        )
        return [f"{note} {_USE_TARGET}" if parsing.is_number(kind) else note]
    if parsing.is_number(kind) and len(classes) > _MOST_NUMERIC_CLASSES:
        return [f"The label {name!r} is a number, and its {len(classes):,} values are unordered classes. {_USE_TARGET}"]
    return []


def _find_extremes(matrix: Floats32, held: Bools, kept: Bools) -> Bools:
    """The few held-out rows that lie far beyond all training rows. One of them can be nearly the whole error."""
    rows, centre = np.flatnonzero(held), Search(np.zeros((1, matrix.shape[1])))
    squared = centre.match(matrix, rows).squared
    far = squared > EXTREME**2 * np.quantile(squared, _USUAL, method="lower")
    if far.any():
        far &= squared > 4 * centre.match(matrix, np.flatnonzero(kept)).squared.max(initial=0)
    extreme = np.zeros(len(matrix), bool)
    extreme[rows[far]] = True
    return extreme


def _describe_extremes(matrix: Floats32, rows: Ints, encoding: Encoding) -> list[str]:
    if not len(rows):
        return []
    dimension = np.nanargmax(np.abs(matrix[0]))
    name = next(name for name in encoding.features if dimension < encoding.span(name).stop)
    return [f"{EXTREME_ROWS}: {format_rows(rows)}. Look at {name!r} there."]


def format_rows(rows: Ints) -> str:
    return f"row{'s' * (len(rows) > 1)} {format_list((rows + 1).tolist())}"


def _compact(array: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The kept rows, in place: the last of them move into the holes, so a large table is never held twice."""
    count = np.count_nonzero(kept)
    array[np.flatnonzero(~kept[:count])] = array[count:][kept[count:]]
    return array[:count]


def plain(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    """Integers, floats and booleans as they are, and all else as text."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if pa.types.is_nested(kind):
        raise InputError(f"A column of type {kind} cannot label or group rows. Name one with one value in each row.")
    is_plain = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)
    return column.cast(kind) if is_plain else parsing.as_text(column, name)


def read_labels(table: pa.Table, name: str, classes: Classes) -> Ints:
    """Each row's place among the classes, or -1."""
    places = {label: place for place, label in enumerate(classes)}
    found, rows = parsing.factorise(plain(table[name], name))
    return np.array([places.get(label, -1) for label in found], np.int64)[rows]


def _classes(table: pa.Table, name: str) -> Classes:
    if len(found := plain(table[name], name).unique().drop_null()) > MAX_CLASSES + 1:
        return []
    classes = sorted({value for value in found.to_pylist() if not isinstance(value, float) or np.isfinite(value)})
    fractional = pa.types.is_floating(found.type) and any(value % 1 for value in classes)
    return [] if len(classes) > (_MOST_NUMERIC_CLASSES if fractional else MAX_CLASSES) else classes
