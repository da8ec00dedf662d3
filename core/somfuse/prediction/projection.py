"""The one way from rows to row results."""

from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from somfuse._util import threads
from somfuse._util.arrays import Bools
from somfuse._util.estimators import model_of
from somfuse._util.messages import format_list
from somfuse.clustering.clusters import Clustering
from somfuse.errors import InputError
from somfuse.io.frames import Frame, is_frame, to_arrow
from somfuse.prediction import HEADS
from somfuse.prediction.base import Results
from somfuse.prediction.placement import COVERAGE, FALSE_ALARM_RATE, Placement, place
from somfuse.preprocessing.reading import Rows
from somfuse.preprocessing.series import History

if TYPE_CHECKING:
    from somfuse.model import Model

INCLUDES = tuple(HEADS)
_NATIVE = {list, np.ndarray, pa.Table, pa.RecordBatch}


class Projection(NamedTuple):
    results: Results
    notes: list[str]

    def table(self) -> pa.Table:
        """With true nulls, and types that do not depend on the rows."""
        return pa.table({name: _column(values) for name, values in self.results.items()})


def project(
    model: "Model",
    rows: Rows | Frame,
    include: Collection[str] = (),
    clustering: Clustering | str | None = None,
    false_alarm_rate: float = FALSE_ALARM_RATE,
    history: History | None = None,
    coverage: float = COVERAGE,
) -> Projection:
    """Each row's unit, position and distance, and the predictions named in `include`.

    `rows` is a data frame, an Arrow table, a list of dicts, or a 2-D array or list of lists in the order of the
    features. `model` may be a fitted estimator. The consecutive parts of one table share a `history`.
    """
    model = model_of(model)
    if type(rows) not in _NATIVE and is_frame(rows):
        rows = to_arrow(rows)
    if include and (unknown := [name for name in include if name not in HEADS]):
        raise InputError(f"include names {format_list(unknown)}, but the choices are {', '.join(INCLUDES)}.")
    history, slices = history or History(), threads.row_slices(len(rows), model.encoding.width)
    if len(slices) <= 1:
        return _predict(place(model, rows, clustering, false_alarm_rate, history, coverage), include)
    placements = (place(model, rows[part], clustering, false_alarm_rate, history, coverage) for part in slices)
    return concatenate([_predict(placement, include) for placement in placements])


def concatenate(parts: list[Projection]) -> Projection:
    """The projection of consecutive parts' rows. The parts give up their results, to save memory."""
    if len(parts) == 1:
        return parts[0]
    results = {name: _concatenate([part.results.pop(name) for part in parts]) for name in list(parts[0].results)}
    return Projection(results, list(dict.fromkeys(note for part in parts for note in part.notes)))


def _concatenate(parts: list[np.ndarray]) -> np.ndarray:
    return np.ma.concatenate(parts) if any(map(np.ma.isMaskedArray, parts)) else np.concatenate(parts)


def _predict(placement: Placement, include: Collection[str]) -> Projection:
    (x, y), (units, _, squared) = placement.model.axes, placement.match
    results = {"unit": units, "x": x[units], "y": y[units], "distance": np.sqrt(squared)}
    for name in HEADS:
        if name in include:
            results |= placement.model.head(name).predict(placement)
    if placement.answered is not None:
        results = {name: _with_blanks(values, placement.answered) for name, values in results.items()}
    return Projection(results, placement.notes)


def _with_blanks(values: np.ndarray, answered: Bools) -> np.ndarray:
    blank = {"f": np.nan, "O": None}
    kind, count = values.dtype.kind, len(answered)
    spread = np.full(count, blank[kind], values.dtype) if kind in blank else np.ma.masked_all(count, values.dtype)
    spread[answered] = values
    return spread


def _column(values: np.ndarray) -> pa.Array:
    if values.dtype == object:
        return pa.array(values, pa.string()).dictionary_encode()
    return pa.array(values, from_pandas=True)
