"""A column of numbers in model space: missing-value codes out, then a transform, then a scale."""

import math
from typing import ClassVar, Literal, Self

import numpy as np

from somfuse._util import parsing
from somfuse._util.arrays import Floats
from somfuse.errors import InputError
from somfuse.preprocessing.bulk import winsorise
from somfuse.preprocessing.category import LEAST_IMPURITY
from somfuse.preprocessing.feature import Feature
from somfuse.preprocessing.options import Scale
from somfuse.preprocessing.summary import Summary
from somfuse.preprocessing.transforms import Transform

FARTHEST = 1e15
"""The largest size of a value in model space: squared and summed over every column, it still fits a float32."""
_LEAST_SCALE = 1e-290


class Number(Feature):
    kind: Literal["number"] = "number"
    centre: float
    transform: Transform | None = None
    gap_codes: list[float] = []
    is_time: bool = False
    is_tick_box: bool = False
    """Whether a missing value means 0."""

    width: ClassVar[int] = 1
    stored_as = Feature.stored_as | {"centre": "centre", "transform": "transform", "gap_codes": "missing_codes"}
    stored_as |= {"is_time": "time", "is_tick_box": "tick_box"}

    @classmethod
    def fit(cls, column: Summary, scaling: Scale, **fields: object) -> Self:
        """The encoding of a column whose values are already transformed."""
        centre, scale = column.mean, column.deviation
        if scaling == "auto" and not column.constant:
            bulk = winsorise(column) if fields.get("transform") else column
            # A number that is nearly always the same counts for as little as a rare flag does.
            centre, scale = bulk.mean, bulk.deviation * math.sqrt(max(LEAST_IMPURITY / column.impurity, 1))
        elif scaling == "robust":
            lower, centre, upper = np.percentile(column.values, [25, 50, 75])
            scale = upper - lower or scale
        elif scaling == "range":
            scale = column.high - column.low
        elif scaling == "none":
            scale = 1.0
            # Around a mean that a few values have dragged far off, float32 could not tell the others apart.
            lower, upper = column.sample[[len(column.sample) // 4, len(column.sample) * 3 // 4]]
            if abs(centre - column.median) > 100 * (upper - lower) > 0:
                centre = column.median
        if column.constant:
            centre, scale = column.median, 1.0
        if scale < _LEAST_SCALE:
            raise InputError(
                f"The values of {fields['name']!r} are too small to compute with. Give them in larger numbers."
            )
        if not (math.isfinite(scale) and max(column.high - centre, centre - column.low) / scale <= FARTHEST):
            raise InputError(
                f"Column {fields['name']!r} runs from {column.low:g} to {column.high:g}, too wide for scale "
                f"{scaling!r}. Give it an arcsinh transform, or name the extreme values in preprocess.gap_codes."
            )
        return cls.model_validate({"centre": centre, "scale": scale, **fields})

    def read(self, value: object) -> float:
        return parsing.seconds(value) if self.is_time else parsing.number(value)

    def decode(self, part: Floats) -> Floats:
        values = part[:, 0] / self.gain + self.centre
        return self.transform.undo(values) if self.transform else values
