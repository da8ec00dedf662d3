"""Finds the rows that land on a unit. No row's unit is stored, so any dataset will do."""

from typing import Any

import numpy as np
import pyarrow as pa

from somfuse.model import Model
from somfuse.prediction.projection import project
from somfuse.preprocessing.series import History
from somfuse_service.datasets.downloads import as_columns
from somfuse_service.datasets.repository import StoredTable
from somfuse_service.errors import NotFound

_MOST_BYTES_SCANNED = 128 << 20


def page(model: Model, unit: int, dataset: StoredTable, start: int, limit: int) -> dict[str, Any]:
    """Up to `limit` rows from the offset `start`. Fewer, if finding them all would take long."""
    if unit >= model.map.units:
        raise NotFound(f"There is no unit {unit}: the map's units run from 0 to {model.map.units - 1}.")
    found = [dataset.schema.empty_table()]
    row_numbers: list[int] = []
    distances: list[float] = []
    # The rows before `start` fill the windows. Among several series, those that do may lie anywhere.
    scanned, history = 0, History(0 if model.series else max(start + 1 - model.encoding.preprocess.window, 0))
    for table in dataset.chunks(start=history.rows):
        earlier = start - history.rows
        results = {name: each[earlier:] for name, each in project(model, table, history=history).results.items()}
        table = table[earlier:]
        here = np.flatnonzero(np.ma.filled(results["unit"] == unit, False))[: limit - len(row_numbers)]
        found.append(table.take(here))
        row_numbers += (start + here).tolist()
        distances += results["distance"][here].tolist()
        is_full = len(row_numbers) == limit
        start, scanned = row_numbers[-1] + 1 if is_full else start + len(table), scanned + table.nbytes
        if is_full or scanned > _MOST_BYTES_SCANNED:
            break
    return {
        "columns": as_columns(pa.concat_tables(found)),
        "row_numbers": row_numbers,
        "distances": distances,
        "next": str(start) if start < dataset.rows else None,
    }
