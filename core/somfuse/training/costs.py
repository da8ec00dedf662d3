"""What a training will take, from its spec and the table's first rows, so that a job can be queued or refused.

The factors are fitted to measurements. `benchmarks/scale.py` prints each estimate beside what it measures.
"""

import pyarrow as pa

from somfuse.fusion.consensus.schedule import SCHEDULE
from somfuse.schema import roles
from somfuse.spec import Spec
from somfuse.training.bagging import guide_units
from somfuse.training.streaming import HEAD_BYTES, codebook_shape, sample_size

_HEADS_IN_FLIGHT = 4


def memory(spec: Spec, head: pa.Table, rows: int, is_study: bool = False) -> int:
    """About the most bytes that a training needs. A study holds the whole table, and trains full members."""
    (units, width), size = codebook_shape(spec, head, rows), spec.ensemble.size
    fitted = rows if is_study else sample_size(spec, head, rows)
    kept = head if is_study else head.select(roles.candidates(head.schema, spec.columns))
    reading = min(rows * head.nbytes / len(head) * 2, _HEADS_IN_FLIGHT * HEAD_BYTES)
    table = fitted * (kept.nbytes / len(head) + 4 * width + 100)
    samples = 4 * (12 * width * min(fitted, 20_000) + 2 * _pool_values(units, width))
    maps = width * (12 * size * _member_units(spec, units, is_study) + 150 * units) + 5_000 * units
    return int(40e6 + reading + table + samples + maps + spec.fusion.memory(units, size))


def seconds(spec: Spec, head: pa.Table, rows: int, is_study: bool = False) -> float:
    """About the time that a training takes on one core."""
    (units, width), size = codebook_shape(spec, head, rows), spec.ensemble.size
    fitted, member = rows if is_study else sample_size(spec, head, rows), _member_units(spec, units, is_study)
    pruned = min(units, 300 + units / 8)
    if getattr(spec.map, "mode", None) == "batch":
        learning = size * member * min(member, pruned) * 150 + 200 * units * pruned
    else:
        learning = (size * member**2 + units**2) * 1000
    measuring = 30_000 * (2 * units + size * member * (member == units))
    searching = (learning + 500 * units * pruned + rows * units + measuring) * (width + 8) * 7e-12
    reading = rows * head.nbytes / len(head) * 2e-9 + (2 * fitted + rows) * (width + 30) * 1.5e-8
    clustering, pooling = 0.06 + min(fitted, 3_000) * 1e-4, _pool_values(units, width) * 6e-8
    heads = bool(roles.label_of(head.schema, spec.columns)) + bool(spec.columns.target)
    predicting = 0 if is_study else heads * (0.1 + min(fitted, 2_000) * 3e-4 + rows * (min(width, 64) + 10) * 4e-8)
    return reading + searching + clustering + pooling + predicting


def _pool_values(units: int, width: int) -> int:
    """Of the rows that consensus fits a map to."""
    rows = min(SCHEDULE.pool_rows_per_unit * units, SCHEDULE.ample_augmented_rows)
    return min(rows * width, SCHEDULE.max_pool_values)


def _member_units(spec: Spec, units: int, is_study: bool) -> int:
    return min(guide_units(units), units) if spec.fusion.needs_only_guides(spec.map) and not is_study else units
